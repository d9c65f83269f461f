"""What no case can see alone: a device that changes its reading, SMs that are wrong again, and identical GPUs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report.results import Case, DeviceResults, Outcome
from blackwell_cts.report.wording import counted
from blackwell_cts.sm_ids import from_ranges

_FEW_SMS = 1 / 6  # of a GPU's: a little more than a GPC
_MOST_STRIKES = 3 / 4  # strikes that fall at random meet some SMs twice, but those never get this share of them


def likeness(info: DeviceInfo) -> Hashable:
    """Identical GPUs have the same."""
    return info.target, info.product, info.sm_count, info.driver


def held_to_one_reading(device: DeviceResults) -> DeviceResults:
    """A case fails if it answers an open question unlike most of the device's cases."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for case in device.having(Outcome.PASSED):
        for question, answers in case.readings.items():
            votes[question].update(answers)

    def held(case: Case) -> Case:
        for question, answers in case.readings.items() if case.outcome == Outcome.PASSED else ():
            ((usual, count),) = votes[question].most_common(1)
            if usual not in answers:
                reason = f"{question}: {' or '.join(answers)} here, but {usual} in {counted(count, 'other case')}"
                return replace(case, outcome=Outcome.FAILED, reason=reason, fits_a_wrong_guess=True)
        return case

    return replace(device, cases=[held(case) if case.readings else case for case in device.cases])


def bad_sms(cases: Iterable[Case], sm_count: int) -> set[int]:
    """The SMs that were singled out more than once, if they are few and explain most of such events."""
    strikes = [from_ranges(team) for case in cases if case.attempts for team in case.strikes]
    counts = Counter(sm for team in strikes for sm in team)
    again = {sm for sm, count in counts.items() if count > 1}
    are_few = len(again) <= max(2, _FEW_SMS * sm_count)
    return again if are_few and sum(bool(team & again) for team in strikes) >= _MOST_STRIKES * len(strikes) else set()


@dataclass(frozen=True)
class Peers:
    """One case's runs on the identical GPUs of a node, its own included."""

    passed: list[Case]
    failed: list[Case]
    are_alike: bool  # they all gave one result, as is usual

    @classmethod
    def of(cls, cases: Iterable[Case]) -> "Peers":
        """A GPU that was lost or had an ECC fault says nothing of the others."""
        sound = [case for case in cases if not case.hardware_fault]
        return cls(
            [case for case in sound if case.outcome in (Outcome.PASSED, Outcome.OBSERVED)],
            [case for case in sound if case.outcome == Outcome.FAILED],
            len({case.result for case in sound}) == 1,
        )

    @property
    def all_unsteady(self) -> bool:
        return len(self.failed) > 1 and not self.passed and not any(case.is_steady for case in self.failed)

    @property
    def all_differ(self) -> bool:
        """Whether three or more failed, and no two alike."""
        return len({case.result for case in self.failed}) == len(self.failed) > 2

    @property
    def mostly_passed(self) -> bool:
        return len(self.passed) >= max(len(self.failed), 1)

    def differing_from(self, case: Case) -> list[Case]:
        """Those that ended as it did but with another result, unless most of them have its result."""
        if self.are_alike:
            return []
        rivals = self._rivals(case)
        others = [other for other in rivals if other.result != case.result]
        return others if case in rivals and 2 * len(others) >= len(rivals) else []

    def outvote(self, case: Case) -> bool:
        """Whether most of those that ended as it did share one result, which is not its own."""
        if self.are_alike:
            return False
        rivals = self._rivals(case)
        votes = Counter(other.result for other in rivals if other.result != case.result)
        return 2 * max(votes.values(), default=0) > len(rivals)

    def _rivals(self, case: Case) -> list[Case]:
        """Another project's test may use random inputs or atomics, and an observation is of what is left open."""
        return [
            other
            for other in (self.failed if case.outcome == Outcome.FAILED else self.passed)
            if other.result and other.in_suite and other.outcome != Outcome.OBSERVED and other.is_steady
        ]
