"""Checks across cases and GPUs: inconsistent readings of the ISA, SMs that fail repeatedly, and GPUs that disagree."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report.results import Case, DeviceResults, Outcome
from blackwell_cts.report.wording import counted
from blackwell_cts.sm_ids import from_ranges

_FEW_SMS = 1 / 6  # as a share of a GPU's SMs: a little more than one GPC
_MOST_ERRORS = 3 / 4  # errors on random SMs hit some SMs twice, but those SMs never get this share of the errors


def identical_gpu(info: DeviceInfo) -> Hashable:
    """A key that is equal for GPUs which must give the same results."""
    return info.target, info.product, info.sm_count, info.driver


def held_to_one_reading(device: DeviceResults) -> DeviceResults:
    """Where the ISA allows several readings, fail each case that does not fit the one that the device mostly takes."""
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
    """The SMs that disagreed with the others more than once, if they are few and explain most disagreements."""
    groups = [from_ranges(group) for case in cases if case.attempts for group in case.odd_sm_groups]
    counts = Counter(sm for group in groups for sm in group)
    again = {sm for sm, count in counts.items() if count > 1}
    are_few = len(again) <= max(2, _FEW_SMS * sm_count)
    return again if are_few and sum(bool(group & again) for group in groups) >= _MOST_ERRORS * len(groups) else set()


@dataclass(frozen=True)
class Peers:
    """The results of one case on all the identical GPUs of a node, including the GPU that is being judged."""

    passed: list[Case]
    failed: list[Case]
    all_agree: bool  # they all gave the same result, as is usual

    @classmethod
    def of(cls, cases: Iterable[Case]) -> "Peers":
        """Leaves out a GPU that was lost or had an ECC fault, since its result says nothing about the others."""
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
        """Whether three or more GPUs failed, each with a different result."""
        return len({case.result for case in self.failed}) == len(self.failed) > 2

    @property
    def mostly_passed(self) -> bool:
        return len(self.passed) >= max(len(self.failed), 1)

    def differing_from(self, case: Case) -> list[Case]:
        """The peers with the same outcome as `case` but another result. Empty if most peers agree with `case`."""
        if self.all_agree:
            return []
        comparable = self._comparable(case)
        others = [other for other in comparable if other.result != case.result]
        return others if case in comparable and 2 * len(others) >= len(comparable) else []

    def outvote(self, case: Case) -> bool:
        """Whether most peers with the same outcome as `case` agree on a result that differs from its result."""
        if self.all_agree:
            return False
        comparable = self._comparable(case)
        votes = Counter(other.result for other in comparable if other.result != case.result)
        return 2 * max(votes.values(), default=0) > len(comparable)

    def _comparable(self, case: Case) -> list[Case]:
        """The peers whose results must equal that of `case`.

        Observations and other projects' tests are left out: such a test may use random inputs or atomics.
        """
        return [
            other
            for other in (self.failed if case.outcome == Outcome.FAILED else self.passed)
            if other.result and other.in_suite and other.outcome != Outcome.OBSERVED and other.is_steady
        ]
