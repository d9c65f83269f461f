"""What the processes that run cases tell the one that judges: the plan, and each test's result."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from blackwell_cts.report.junit import Entry
from blackwell_cts.report.results import Case, Outcome

COLLECTION_FAILURE = "collection failure"  # the message of its entry, as pytest words it


class Planned(NamedTuple):
    device: str
    family: str
    grade: str
    in_suite: bool
    applies: bool  # the target has the features that it needs


@dataclass(frozen=True)
class Plan:
    """What one session selected. The verdict is against this list."""

    cases: dict[str, Planned] = field(default_factory=dict)  # by pytest's id
    other_tests: int = 0  # which use no device
    held_back: dict[str, int] = field(default_factory=dict)  # by the options that would add them
    deselected: int = 0

    @classmethod
    def of_all(cls, plans: list["Plan"]) -> "Plan":
        return cls(
            {node_id: case for plan in plans for node_id, case in plan.cases.items()},
            sum(plan.other_tests for plan in plans),
            dict(sum((Counter(plan.held_back) for plan in plans), Counter())),
            sum(plan.deselected for plan in plans),
        )


@dataclass(frozen=True)
class Result:
    node_id: str
    entry: Entry  # what pytest saw
    case: Case | None = None  # None for an ordinary test, for an error in collection, and if the worker crashed


def merged(earlier: Case, later: Case) -> Case:
    """Joins the facts of a case's body and its teardown. The worse counts, and a second failure adds to the first."""
    if earlier.is_interim:
        return later
    if earlier.outcome == later.outcome == Outcome.FAILED:
        fault = earlier.hardware_fault or later.hardware_fault
        return replace(earlier, hardware_fault=fault, attempts=earlier.attempts + later.attempts)
    return max(later, earlier, key=lambda case: list(Outcome).index(case.outcome))
