"""What the processes that run cases tell the one that judges: the plan, and each test's result."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from blackwell_cts.report.junit import Entry
from blackwell_cts.report.results import Case, Outcome


class Planned(NamedTuple):
    device: str = ""
    family: str = ""
    grade: str = ""
    in_suite: bool = True
    applies: bool = True  # the target has the features that it needs
    exclusive: bool = False
    heavy: bool = False  # it is marked so, or repeats its launches
    smoke: bool = False

    @property
    def stage(self) -> tuple[bool, ...]:
        """Provisional cases go late and conjectures last, so that our mistake cannot cost a GPU its firmer results."""
        return self.grade == "conjecture", self.grade == "provisional", self.family == "soak"

    @property
    def run_order(self) -> tuple[bool, ...]:
        """Within a stage, what finds the most goes first: the screen, and then a case for every unit."""
        return *self.stage, self.family != "screen", not self.smoke


@dataclass(frozen=True)
class Plan:
    """What one session selected. The verdict is against this list."""

    cases: dict[str, Planned] = field(default_factory=dict)  # by pytest's id
    other_tests: int = 0  # which use no device
    held_back: dict[str, int] = field(default_factory=dict)  # by the options that would add them
    deselected: int = 0

    def __add__(self, other: "Plan") -> "Plan":
        return Plan(
            self.cases | other.cases,
            self.other_tests + other.other_tests,
            dict(Counter(self.held_back) + Counter(other.held_back)),
            self.deselected + other.deselected,
        )


@dataclass(frozen=True)
class Result:
    node_id: str
    entry: Entry  # what pytest saw
    case: Case | None = None  # None for an ordinary test, for an error in collection, and if the worker crashed


def merged(earlier: Case, later: Case) -> Case:
    """Joins the facts of a case's body and its teardown. The worse counts, and a second failure adds to the first."""
    if earlier.awaits_rerun:
        return later
    if earlier.outcome == later.outcome == Outcome.FAILED:
        fault = earlier.hardware_fault or later.hardware_fault
        return replace(earlier, hardware_fault=fault, attempts=earlier.attempts + later.attempts)
    return max(later, earlier, key=lambda case: list(Outcome).index(case.outcome))
