"""Compares the reports at some paths, and concludes with a verdict and an exit code."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from blackwell_cts.fleet import node_counts
from blackwell_cts.fleet.changes import Pairing, Side, cases_in_common, changes, pair_up
from blackwell_cts.fleet.differences import Difference
from blackwell_cts.fleet.matrices import RAN, Fleet, read_fleet
from blackwell_cts.fleet.members import distinct
from blackwell_cts.fleet.outliers import outliers
from blackwell_cts.fleet.rates import SERIOUS_MARGIN
from blackwell_cts.report.schema import SavedVerdict
from blackwell_cts.report.wording import counted, listed

SAME, DIFFERENT, UNREADABLE, NOTHING_IN_COMMON = 0, 1, 4, 5
_FEW_NAMES = 4


@dataclass(frozen=True)
class Comparison:
    fleet: Fleet
    pairing: Pairing | None  # None: each device was compared with the rest
    present: Side  # the fleet as it is now: everything, or the later of two sides
    differences: list[Difference]
    cases: int  # how many were compared
    rate_margin: float

    @property
    def noun(self) -> str:
        return "regression" if self.pairing else "outlier"

    @property
    def title(self) -> str:
        counts = f"{counted(len(self.fleet.sources), 'report')}, {counted(distinct(self.fleet.members), 'device')}"
        return f"{counts}, {'before and after' if self.pairing else 'each compared with the rest'}"

    def groups(self, *, is_serious: bool) -> list[list[Difference]]:
        """The differences, grouped so that devices which differ in the same way are reported together."""
        groups = defaultdict(list)
        for difference in self.differences:
            if difference.is_serious == is_serious:
                groups[difference.what, difference.cases].append(difference)
        return list(groups.values())

    @cached_property
    def verdict(self) -> SavedVerdict:
        sources, unreadable = self.fleet.sources, self.fleet.unreadable
        unread = f"{counted(len(unreadable), 'report')} could not be read"
        unhappy = sum(bool(source.report.verdict.exit_code) for source in sources)
        if serious := [difference for difference in self.differences if difference.is_serious]:
            word = "NO RUN PASSED" if not self.pairing and 0 < unhappy == len(sources) else self.noun.upper()
            if all(difference.is_old for difference in serious):
                word = "STILL NOT PASSING"
            culprits = listed((difference.name for difference in serious), _FEW_NAMES)
            return SavedVerdict(word, DIFFERENT, culprits + (f"; {unread}" if unreadable else ""))
        if unreadable:
            return SavedVerdict("UNREADABLE", UNREADABLE, unread)
        if not self.cases:
            return SavedVerdict("NOTHING COMPARED", NOTHING_IN_COMMON, "no case ran on two devices, or twice")
        summary = f"in {counted(self.cases, 'case')}"
        if unhappy:
            summary += f"; {counted(unhappy, 'earlier run')} did not pass"
        if not any(member.info.is_hardware for member in self.fleet.members):
            summary += "; no hardware was tested"
        return SavedVerdict(f"NO {self.noun.upper()}", SAME, summary)


def compare(
    arguments: Sequence[Sequence[Path]], *, expected_nodes: int | None = None, rate_margin: float = SERIOUS_MARGIN
) -> Comparison:
    """Compare reports. Each argument is those of one path. An unreadable report is named, and the rest are compared."""
    fleet = read_fleet(arguments)
    if len(arguments) == 2 and (pairing := pair_up(fleet)):
        present, cases = pairing.after, cases_in_common(fleet, pairing)
        found = changes(fleet, pairing, rate_margin)
    else:
        pairing, present = None, Side(fleet.sources, fleet.members)
        cases = int((fleet.having(slice(None), *RAN).sum(axis=0) > 1).sum())
        found = list(outliers(fleet, rate_margin))
    if expected_nodes is not None:
        found = [*node_counts.unexpected(present, expected_nodes), *found]
    elif not pairing:
        found += node_counts.unusual(present)
    return Comparison(fleet, pairing, present, found, cases, rate_margin)
