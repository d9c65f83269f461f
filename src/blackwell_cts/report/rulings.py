"""The rows of the table in docs/running.md: what the evidence points at, and what an operator should do."""

from enum import Enum


class Status(Enum):
    """The word that opens a verdict's line, and the run's exit code. `Ruling` says which status prevails."""

    FAIL = "FAIL", 1
    UNUSABLE = "UNUSABLE", 11
    INTERRUPTED = "INCOMPLETE", 2
    UNMET = "FAIL", 13
    INCOMPLETE = "INCOMPLETE", 12
    EMPTY = "NOTHING TESTED", 5
    INCONCLUSIVE = "INCONCLUSIVE", 10
    PASS = "PASS", 0
    MODEL_ONLY = "MODEL ONLY", 0

    def __init__(self, word: str, exit_code: int) -> None:
        self.word = word
        self.exit_code = exit_code


class Ruling(Enum):
    """A status with its cause and action. The gravest comes first, and a run gets the first that applies."""

    REPLACE = Status.FAIL, "hardware", "replace"
    RESET = Status.FAIL, "hardware", "reset"
    INSPECT = Status.FAIL, "hardware", "inspect"
    RETEST = Status.FAIL, "unknown", "retest"
    SOFTWARE = Status.FAIL, "software", "report"
    UNUSABLE = Status.UNUSABLE, "host", "fix-host"
    INTERRUPTED = Status.INTERRUPTED, "unknown", "retest"
    UNMET = Status.UNMET, "host", "fix-host"
    INCOMPLETE = Status.INCOMPLETE, "unknown", "retest"
    EMPTY = Status.EMPTY, "unknown", "retest"
    SUITE = Status.INCONCLUSIVE, "suite", "report"
    PASS = Status.PASS, "none", "none"
    MODEL_ONLY = Status.MODEL_ONLY, "none", "none"

    def __new__(cls, *_: object) -> "Ruling":
        """A ruling's value is its rank, which JSON can hold."""
        ruling = object.__new__(cls)
        ruling._value_ = len(cls.__members__)
        return ruling

    def __init__(self, status: Status, cause: str, action: str) -> None:
        self.status = status
        self.cause = cause
        self.action = action
        self.rank = len(type(self).__members__)
