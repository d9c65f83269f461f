"""The one answer that a run gives, and its exit code. It is judged against the cases that should have run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report import sms
from blackwell_cts.report.results import FAMILIES, Case, DeviceResults, Outcome, Run
from blackwell_cts.report.rulings import Ruling, Status
from blackwell_cts.report.wording import counted, listed, planted_note, totals
from blackwell_cts.sm_ids import named


@dataclass(frozen=True)
class Verdict:
    ruling: Ruling
    summary: str
    reasons: list[str] = field(default_factory=list)  # whatever else stands in the way of a pass

    @property
    def status(self) -> Status:
        return self.ruling.status

    @property
    def cause(self) -> str:
        return self.ruling.cause

    @property
    def action(self) -> str:
        return self.ruling.action

    def __str__(self) -> str:
        advice = f" (cause: {self.cause}, action: {self.action})" if self.status.exit_code else ""
        return f"{self.status.word}: {self.summary}{advice}"


_Objection = tuple[Ruling, str]


def judge(run: Run) -> Verdict:
    """The verdict on a whole run, which must have been through `judge.ruled`."""
    objections = list(_objections_to_run(run))
    has_begun = not (run.problem or cannot_meet(run.required_targets, run.expected_gpus, [d.info for d in run.devices]))
    for device in run.devices:
        objections += _objections_to_health(device)
        if has_begun and run.cases:
            objections += _objections_to_cases(device, was_stopped=run.interrupted or device.was_stopped)
        else:
            objections += _failures(device)
    return _marked(_verdict(objections, run.devices, run.deselected, run.selection.jit), run.selection.plant)


def judge_device(device: DeviceResults) -> Verdict:
    objections = [*_objections_to_health(device), *_objections_to_cases(device, device.was_stopped)]
    if device.was_stopped:
        objections.append((Ruling.INCOMPLETE, f"{device.info.name} was stopped {_how_early([device])}"))
    return _marked(_verdict(objections, [device]), device.planted)


def _marked(verdict: Verdict, planted: str) -> Verdict:
    return replace(verdict, summary=f"{verdict.summary}; {planted_note(planted)}") if planted else verdict


def cannot_meet(targets: Sequence[str], expected_gpus: int | None, devices: Sequence[DeviceInfo]) -> bool:
    """Whether --require or --expect-gpus is sure to fail on these devices, so that no case need run."""
    present = {info.target for info in devices if info.is_hardware}
    return not present.issuperset(targets) or bool(expected_gpus and not present)


def _verdict(
    objections: list[_Objection], devices: Sequence[DeviceResults], deselected: int = 0, jit: bool = False
) -> Verdict:
    if not objections:
        return _approval(devices, deselected, jit)
    objections.sort(key=lambda objection: objection[0].rank)
    (ruling, summary), *others = objections
    if waived := sum(len(device.having(Outcome.WAIVED)) for device in devices):
        summary += f"; {waived:,} waived"
    if differed := sum(len(device.having(Outcome.DIFFERED)) for device in devices):
        summary += f"; {differed:,} differed from a conjecture"
    return Verdict(ruling, summary, [reason for _, reason in others])


def _approval(devices: Sequence[DeviceResults], deselected: int, jit: bool) -> Verdict:
    gpus = [device for device in devices if device.info.is_hardware]
    judged = gpus or devices  # what the model passed beside a GPU says nothing of the GPU
    targets = listed(device.info.target for device in judged)
    if gpus:
        hopper = ", not Blackwell" if targets == "sm_90a" else ""
        summary = f"{targets} ({counted(len(gpus), 'GPU')}{hopper})"
    else:
        summary = f"no hardware was tested; the CPU model of {targets}"
    summary += f": {totals(case for device in judged for case in device.cases)}"
    if gpus and (waived := sum(len(d.having(Outcome.WAIVED)) for d in devices if not d.info.is_hardware)):
        summary += f"; {waived:,} waived on the model"
    if jit:
        summary += "; compiled by the driver"
    if deselected:
        summary += f"; {deselected:,} deselected"
    if untested := _untested(judged):
        summary += f"; untested: {', '.join(untested)}"
    return Verdict(Ruling.PASS if gpus else Ruling.MODEL_ONLY, summary)


def _untested(devices: Sequence[DeviceResults]) -> list[str]:
    """The families in which some device passed nothing. Another project's tests have no families to miss."""
    if not any(case.family in FAMILIES for device in devices for case in device.cases):
        return []
    passed = [{case.family for case in device.having(Outcome.PASSED)} for device in devices]
    of_the_gpu = (family for family in FAMILIES if family != "codegen")
    return [family for family in of_the_gpu if any(family not in families for families in passed)]


def _objections_to_run(run: Run) -> Iterator[_Objection]:
    if run.other_failures:
        yield Ruling.SOFTWARE, f"{counted(run.other_failures, 'failure')} in collection or in tests that use no device"
    if run.unwritten:
        yield Ruling.UNUSABLE, f"the report could not be written: {run.unwritten}"
        if not run.cases:
            return
    if run.problem:
        yield Ruling.UNUSABLE, run.problem
        return
    if run.interrupted:
        yield Ruling.INTERRUPTED, f"the run was stopped {_how_early(run.devices)}"
        return
    if run.time_limit:
        yield Ruling.INCOMPLETE, f"the time limit of {run.time_limit:g} s ended the run {_how_early(run.devices)}"
        if not run.devices:  # the driver had not yet listed them
            return
    elif not run.cases and not cannot_meet(run.required_targets, run.expected_gpus, [d.info for d in run.devices]):
        yield Ruling.EMPTY, "no case was selected"
    gpus = [d.info for d in run.devices if d.info.is_hardware and (d.was_stopped or d.problem or _ran_a_kernel(d))]
    for target in run.required_targets:
        if target not in {gpu.target for gpu in gpus}:
            chosen = listed(f"{device.info.name} ({device.info.product})" for device in run.devices)
            yield Ruling.UNMET, f"--require {target}: no real GPU of that target ran a kernel; the devices are {chosen}"
    others = [gpu for gpu in gpus if run.required_targets and gpu.target not in run.required_targets]
    if run.expected_gpus is not None and (len(gpus) != run.expected_gpus or others):
        but = "".join(f", but {gpu.name} is {gpu.target}" for gpu in others)
        yield Ruling.UNMET, f"--expect-gpus {run.expected_gpus}: {counted(len(gpus), 'real GPU')} ran{but}"
    soaks = [case for case in run.cases if case.family == "soak" and case.outcome != Outcome.SKIPPED]
    if run.selection.soak and run.cases and not soaks:
        yield Ruling.UNMET, "--soak was given, but the selection has no soak case that these devices can run"


def _how_early(devices: Sequence[DeviceResults]) -> str:
    left = sum(len(device.having(Outcome.NOT_RUN)) for device in devices)
    return f"with {counted(left, 'case')} not run" if left else "early"


def _objections_to_health(device: DeviceResults) -> Iterator[_Objection]:
    if device.problem:
        yield Ruling.UNUSABLE, f"{device.info.name}: {device.problem}"
    if device.lost:
        yield Ruling.RESET, device.lost
    if device.health:
        for trouble in device.health.troubles:
            yield Ruling[trouble.action.upper()], f"{device.info.name}: {trouble.what}"
        if device.health.is_end_unknown:
            yield Ruling.UNUSABLE, f"the health of {device.info.name} could not be read at the end of the run"


def _failures(device: DeviceResults) -> Iterator[_Objection]:
    if not (failed := device.having(Outcome.FAILED)):
        return
    ruling = min((case.ruling or Ruling.RETEST for case in failed), key=lambda ruling: ruling.rank)
    summary = f"{counted(len(failed), 'case')} failed on {device.info.name}"
    if odd := {sm for suspect in sms.suspects(device) for sm in suspect.sms}:
        summary += f" ({named(odd)})"
    yield ruling, summary + (": the suite may be at fault, and no GPU is blamed" if ruling == Ruling.SUITE else "")


def _objections_to_cases(device: DeviceResults, was_stopped: bool = False) -> Iterator[_Objection]:
    name = device.info.name
    yield from _failures(device)
    # If the suite is suspected of a kernel's faults, the cases that this kept from running are not counted again.
    in_doubt = {case.faulting_kernel for case in device.cases if case.ruling == Ruling.SUITE} - {""}
    for ruling, outcome, verb in [
        (Ruling.UNUSABLE, Outcome.BLOCKED, "could not run"),
        (Ruling.INCOMPLETE, Outcome.INCOMPLETE, "could not finish"),
        (Ruling.INCOMPLETE, Outcome.NOT_RUN, "did not run"),
    ]:
        cases = [case for case in device.having(outcome) if not (_is_excused(case) or case.faulting_kernel in in_doubt)]
        if cases and not (was_stopped and outcome == Outcome.NOT_RUN):
            yield ruling, f"{counted(len(cases), 'case')} {verb} on {name}: {cases[0].reason}"
    if _checked_nothing(device) and not device.was_stopped:
        yield Ruling.EMPTY, f"nothing was checked on {name} ({totals(device.cases)})"


def _is_excused(case: Case) -> bool:
    return case.is_barred and case.grade == "conjecture"


def _checked_nothing(device: DeviceResults) -> bool:
    """Whether no case gave a result that counts. If kernels were waived, passes that launch none do not count."""
    if any(not case.in_suite and not case.failure for case in device.having(Outcome.WAIVED)):
        return False  # another project's xfail, which is a result to pytest
    has_waived_kernels = not all(case.is_host_only for case in device.having(Outcome.WAIVED))
    return all(
        case.outcome in (Outcome.SKIPPED, Outcome.OBSERVED, Outcome.DIFFERED, Outcome.WAIVED)
        or _is_excused(case)
        or (has_waived_kernels and case.is_host_only and case.outcome == Outcome.PASSED)
        for case in device.cases
    )


def _ran_a_kernel(device: DeviceResults) -> bool:
    judged = device.having(Outcome.PASSED, Outcome.WAIVED, Outcome.INCOMPLETE, Outcome.FAILED)
    return not all(case.is_host_only for case in judged)
