"""Decides each case's outcome from its facts, by the table in docs/running.md. `verdict.py` sums the outcomes up."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from blackwell_cts.report.cross_checks import Peers, bad_sms, held_to_one_reading, identical_gpu
from blackwell_cts.report.results import Case, DeviceResults, Outcome, Run
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.report.waivers import Waiver
from blackwell_cts.report.wording import listed
from blackwell_cts.sm_ids import from_ranges, named

_ONCE_OR_MOVING = "It happened once, or moves between SMs: marginal hardware, a race or a miscompile."
_UNPROVEN = "This kernel has never passed on a GPU of this target, so a race in it may hit some SMs more than others."
_NO_MAJORITY = "A race or stale memory in the kernel or the compiler's code: no majority of SMs agreed on a result."
_ON_ALL_GPUS = "A race or stale memory in the suite's kernel: results vary on every GPU, and it has passed on none."
_RETEST = "Run it again. If the same SMs fail, have the GPU replaced."
_ONLY_IN_CODEGEN = (
    "This GPU, or miscompiled code that reads a stale register. To tell which, use the default run's fixed kernels."
)


def ruled(run: Run, waivers: Sequence[Waiver] = ()) -> Run:
    """The run with each case's final outcome, and with a ruling on each failure."""
    devices = list(map(held_to_one_reading, run.devices))
    runs_of_case: dict[Hashable, list[Case]] = defaultdict(list)
    for device in devices:
        for case in device.cases:
            runs_of_case[_peer_group(device), case.id].append(case)
    peers = {key: Peers.of(cases) for key, cases in runs_of_case.items()}
    judges = (_Judge(d, [peers[_peer_group(d), case.id] for case in d.cases], waivers) for d in devices)
    return replace(run, devices=[judge.ruled() for judge in judges])


def _peer_group(device: DeviceResults) -> Hashable:
    return identical_gpu(device.info) if device.info.is_hardware else device.info.name


class _Judge:
    """Rules on the cases of one device."""

    def __init__(self, device: DeviceResults, peers: list[Peers], waivers: Sequence[Waiver]) -> None:
        self._device = device
        self._waivers = waivers
        self._cases = list(zip(device.cases, peers, strict=True))
        proven = (case for case, its_peers in self._cases if _is_proven(case, its_peers))
        self._bad_sms = bad_sms(proven, device.info.sm_count)
        self._outvoted_passes = sum(
            case.outcome == Outcome.PASSED and len(its_peers.passed) > 1 and its_peers.outvote(case)
            for case, its_peers in self._cases
        )

    def ruled(self) -> DeviceResults:
        return replace(self._device, cases=[self._ruled(case, peers) for case, peers in self._cases])

    def _ruled(self, case: Case, peers: Peers) -> Case:
        if case.outcome == Outcome.FAILED:
            return self._failure(case, peers)
        if case.outcome == Outcome.PASSED and (others := peers.differing_from(case)):
            # A pass is not run again, so only a second case shows that the difference repeats.
            repeats = peers.outvote(case) and self._outvoted_passes > 1
            return self._differing(case, repeats, f"its bits differ from those of {_devices(others)}")
        if case.outcome == Outcome.WAIVED and peers.passed:  # an xfail
            return self._differing(case, False, f"{case.reason}; it passed on {_devices(peers.passed)}")
        if case.is_barred and (waived := self._waived(case)):
            return waived
        return case

    def _failure(self, case: Case, peers: Peers) -> Case:
        if case.hardware_fault:
            return self._failed(case, Ruling.RESET, f"This GPU: {case.hardware_fault}. Look for Xids in `dmesg`.")
        if case.is_known_issue:
            culprit = "The compiler" if _tests_the_compiler(case) else "The driver"
            return self._waived(case) or self._failed(case, Ruling.SOFTWARE, f"{culprit}. The GPU is not to blame.")
        if not case.is_steady:
            return self._failed(case, *self._unsteady(case, peers))
        was_repeated = len(case.attempts) > 1
        if peers.passed:
            is_odd = was_repeated and peers.mostly_passed
            return self._differing(case, is_odd, f"{case.reason}; it passed on {_devices(peers.passed)}")
        if others := peers.differing_from(case):
            if peers.all_differ and not case.has_passed_here:
                return self._failed(case, Ruling.SUITE, _ON_ALL_GPUS)
            is_odd = was_repeated and case.has_passed_here and peers.outvote(case)
            return self._differing(case, is_odd, f"{case.reason}; it went wrong in another way on {_devices(others)}")
        return self._wrong_everywhere(case)

    def _unsteady(self, case: Case, peers: Peers) -> tuple[Ruling, str]:
        """The ruling and the suspect when SMs or launches gave different results. No grade or waiver excuses that."""
        odd, is_proven = from_ranges(",".join(case.odd_sm_groups)), _is_proven(case, peers)
        if not self._device.info.is_hardware:
            return Ruling.SOFTWARE, "The kernel or the model: SMs or launches differed. No hardware was involved."
        if case.has_unmeasured_margin and not peers.mostly_passed:
            return Ruling.SUITE, "The suite: SM timing has never been measured on a healthy GPU of this target."
        if is_proven and (bad := odd & self._bad_sms):
            return Ruling.REPLACE, f"This GPU: {named(bad)} failed more than once where other SMs did the same work."
        if case.in_suite and peers.all_unsteady and not case.has_passed_here:
            return Ruling.SUITE, _ON_ALL_GPUS
        if all(attempt.odd_sms == [] for attempt in case.attempts):
            return (Ruling.SUITE if case.in_suite and not is_proven else Ruling.RETEST), _NO_MAJORITY
        if not odd:
            return Ruling.RETEST, "Marginal hardware, or a race: the result changed when the work was repeated."
        doubt = _ONCE_OR_MOVING if is_proven else _UNPROVEN
        return Ruling.RETEST, f"Not known: {named(odd)} stood out. {doubt} {_RETEST}"

    def _wrong_everywhere(self, case: Case) -> Case:
        """Rule on a case in which every SM gave the same wrong result each time, as most identical GPUs did."""
        is_on_gpu = self._device.info.is_hardware
        if is_on_gpu and case.in_suite and case.grade == "conjecture" and case.fits_a_wrong_guess:
            return replace(case, outcome=Outcome.DIFFERED)
        is_untried = is_on_gpu and case.in_suite and not case.has_passed_here
        return self._waived(case) or replace(case, ruling=Ruling.SUITE if is_untried else Ruling.SOFTWARE)

    def _waived(self, case: Case) -> Case | None:
        for waiver in self._waivers:
            if waiver.covers(case.node_id, self._device.info):
                reason = f"{waiver.reason} {waiver.link}".strip().partition("\n")[0]
                return replace(case, outcome=Outcome.WAIVED, reason=reason, is_barred=False)
        return None

    def _differing(self, case: Case, is_repeatably_odd: bool, reason: str) -> Case:
        case = replace(case, reason=reason, differs_from_peers=True)
        if is_repeatably_odd:
            return self._failed(case, Ruling.REPLACE, "This GPU: it repeatably differs from identical GPUs of the run.")
        return self._failed(case, Ruling.RETEST, "Not known: identical GPUs of the run gave different results.")

    def _failed(self, case: Case, ruling: Ruling, suspect: str) -> Case:
        if ruling == Ruling.REPLACE and _tests_the_compiler(case):
            ruling, suspect = Ruling.RETEST, _ONLY_IN_CODEGEN
        if case.failure and not self._device.planted:
            case = replace(case, failure=replace(case.failure, suspect=suspect))
        return replace(case, outcome=Outcome.FAILED, ruling=ruling)


def _tests_the_compiler(case: Case) -> bool:
    """Whether a case is in codegen's folder. Its family would not tell, as codegen's soak has the family `soak`."""
    return case.in_suite and "/codegen/" in case.node_id.partition("::")[0]


def _is_proven(case: Case, peers: Peers) -> bool:
    """Whether the case is known to pass on a healthy GPU of this target."""
    return peers.mostly_passed or (case.has_passed_here and not case.has_unmeasured_margin)


def _devices(cases: list[Case]) -> str:
    return listed(case.device for case in cases)
