"""The facts of each case, from what its fixtures recorded and how it ended."""

import errno
import hashlib
from collections.abc import Collection, Generator, Iterable
from dataclasses import replace
from pathlib import Path

import pytest

from blackwell_cts import compare, paths
from blackwell_cts.errors import DeviceLost, Incomplete, KernelFault, KnownIssue, TensorMapError, UnusableEnvironment
from blackwell_cts.every_sm import OddSms
from blackwell_cts.every_sm.disagreement import UnmeasuredMargin
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.plugin import advice, undocumented
from blackwell_cts.plugin.fixtures import CASE_LOG, STOPPED, CaseLog
from blackwell_cts.plugin.journal import CASE
from blackwell_cts.plugin.session import SESSION
from blackwell_cts.plugin.traits import TRAITS, marker_arguments
from blackwell_cts.report import picture
from blackwell_cts.report.judge import ruled
from blackwell_cts.report.results import Attempt, Case, DeviceResults, Failure, Outcome, Run, SmRecord
from blackwell_cts.run.fault_limit import KernelQuarantined
from blackwell_cts.run.shared_state import DeviceStopped
from blackwell_cts.sm_ids import to_ranges

_SHOWN = "blackwell_cts_shown"  # an attribute of a report: the outcome to show before the other cases are known
_SHORTAGES = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EAGAIN)
_LONGEST_RESULT = 200
_LONGEST_MESSAGE = 4000
_LONGEST_REASON = 500
_PACKAGE = Path(paths.__file__).parent
_LETTERS = {
    Outcome.OBSERVED: "o",
    Outcome.DIFFERED: "d",
    Outcome.WAIVED: "w",
    Outcome.INCOMPLETE: "I",
    Outcome.NOT_RUN: "-",
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    result = yield
    if CASE_LOG in item.stash and item.stash[CASE_LOG].met_ecc_fault:
        pytest.fail("this case caught an uncorrectable ECC fault, which no kernel causes", False)
    if CASE_LOG in item.stash and item.stash[TRAITS].in_suite:
        log = item.stash[CASE_LOG]
        if not (log.launched or log.encoded):
            pytest.fail("this case neither launched a kernel nor encoded a tensor map, so it tested nothing", False)
        has_compared = log.record.checks or log.sms.checked or log.observations
        if log.launched and not (has_compared or "fault" in item.stash[TRAITS].markers):
            pytest.fail("this case launched a kernel but compared no result, so it tested nothing", False)
    return result


@pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, to see what skip and xfail made of the report
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    if TRAITS not in item.stash:
        return (yield)
    error = call.excinfo.value if call.excinfo else None
    # An error that a device raises on purpose says all in its message. --full-trace still shows the rest.
    if call.excinfo and type(error).__module__.startswith("blackwell_cts."):
        undocumented.hide_frames(call.excinfo, _is_ours)
    report = yield
    if call.when == "call" or not report.passed:
        setattr(report, CASE, case := _ending(item, error, report))
        if case.outcome != Outcome.PASSED:
            _show(item, report, case)
    return report


def _show(item: pytest.Item, report: pytest.TestReport, case: Case) -> None:
    """Makes pytest's report say what the judge makes of this case alone."""
    traits, cts = item.stash[TRAITS], item.config.stash[SESSION]
    if case.outcome == Outcome.FAILED or case.is_barred:
        (case,) = ruled(Run(devices=[DeviceResults(traits.device, [case])]), cts.waivers).cases
    if case.outcome in _LETTERS and undocumented.xfail_reason(report) is None:
        setattr(report, _SHOWN, case.outcome.value)
        report.outcome = "skipped"  # to pytest, neither a pass nor a failure
        report.longrepr = (str(item.path), item.location[1] or 0, f"{case.outcome}: {case.reason}")
    elif case.failure:
        facts = [("specification", url) for url in case.failure.specs]
        facts += [
            ("evidence", traits.grade),
            ("GPU", cts.shared.noted(case.device, "identity")),
            ("SMs", advice.where(case.sms)),
            ("run again", case.failure.rerun),
        ]
        lines = (f"{name + ':':<15}{text}" for name, text in facts if text)
        undocumented.add_section(report, case.device, "\n".join(lines))


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    outcome = getattr(report, _SHOWN, None)
    return outcome and (outcome, _LETTERS[outcome], outcome.upper())


def _is_ours(path: Path) -> bool:
    return path.is_relative_to(_PACKAGE) and not path.is_relative_to(paths.CONFORMANCE)


def _case(item: pytest.Item, error: BaseException | None, outcome: Outcome, reason: str = "") -> Case:
    traits = item.stash[TRAITS]
    case = Case(item.nodeid, traits.device.name, traits.family, traits.grade, outcome, _first_line(reason))
    case.in_suite, case.has_passed_here = traits.in_suite, traits.has_passed_here
    if log := item.stash.get(CASE_LOG, None):
        case.sources, case.is_host_only = sorted(log.device.launched_sources), not log.launched
        case.digest = None if log.soak_seconds else log.record.digest  # how much a soak checks depends on the clock
        case.exact, case.readings = log.record.exact, log.record.readings
        case.observations, case.rates, case.sms = log.observations, log.rates, _sm_record(log.sms, error)
    return case


def _sm_record(log: SmLog, error: BaseException | None) -> SmRecord | None:
    if not log.launches:
        return None
    suspects: Iterable[Collection[int]] = []
    singled_out = False
    if isinstance(error, OddSms):
        suspects, singled_out = error.suspects, True
    elif isinstance(error, KernelFault) and log.faulted:
        suspects, singled_out = log.faulted_groups, log.fault_is_local
    elif isinstance(error, AssertionError):
        suspects = [log.reached]
    failed = sorted(map(to_ranges, suspects))
    units = [] if log.checked else sorted(log.units)
    where = to_ranges(log.reached), log.is_copied, log.cluster
    return SmRecord(*where, units, failed, singled_out, log.checked, log.wrong_results)


def _ending(item: pytest.Item, error: BaseException | None, report: pytest.TestReport) -> Case:
    traits, cts = item.stash[TRAITS], item.config.stash[SESSION]
    if report.passed and "observed" in traits.markers:
        return _case(item, None, Outcome.OBSERVED, "it asserts nothing")
    if report.passed:
        return _case(item, None, Outcome.PASSED)
    hardware_fault = _hardware_fault(item, error)
    if not hardware_fault and (unfinished := _unfinished(item, error)):
        return unfinished

    stop = None
    if isinstance(error, DeviceLost):
        cts.shared.stop(traits.device.name, stop := DeviceStopped(True, str(error)))
    elif isinstance(error, KernelFault | UnusableEnvironment) and traits.device.is_hardware:
        stop = cts.stop_if_broken(traits.device)
    if stop and stop.is_lost:
        hardware_fault = "it no longer runs even a trivial kernel"

    if (reason := host_trouble(error)) and not hardware_fault:
        report.outcome, report.longrepr = "failed", reason  # even if it was expected to fail
        return _case(item, error, Outcome.BLOCKED, reason)
    case = failed(item, error or pytest.fail.Exception(report.longreprtext), is_teardown=report.when == "teardown")
    if hardware_fault or not case.is_steady:
        undocumented.fail_despite_xfail(report)
    if report.skipped:
        outcome = Outcome.WAIVED if report.when == "call" else Outcome.SKIPPED
        return _case(item, error, outcome, f"xfail: {undocumented.xfail_reason(report)}")
    if isinstance(error, KernelFault) and CASE_LOG in item.stash and (limit := item.stash[CASE_LOG].fault_limit):
        case.faulting_kernel = limit.note_fault(error.kind)
    return replace(case, hardware_fault=hardware_fault)


def _unfinished(item: pytest.Item, error: BaseException | None) -> Case | None:
    if STOPPED in item.stash:
        return _case(item, error, Outcome.NOT_RUN, str(error))
    if isinstance(error, KernelQuarantined):
        return replace(_case(item, error, Outcome.NOT_RUN, str(error)), is_barred=True, faulting_kernel=error.kernel)
    if isinstance(error, Incomplete):
        return _case(item, error, Outcome.INCOMPLETE, str(error))
    if isinstance(error, pytest.skip.Exception):
        return _case(item, error, Outcome.SKIPPED, str(error))
    return None


def host_trouble(error: BaseException | None) -> str:
    if isinstance(error, MemoryError):
        return f"the host is out of memory: {error}"
    if isinstance(error, OSError) and error.errno in _SHORTAGES:
        return f"the host has run short: {error}"
    return str(error) if isinstance(error, UnusableEnvironment) else ""


def _hardware_fault(item: pytest.Item, error: BaseException | None) -> str:
    log = item.stash.get(CASE_LOG, None)
    had_ecc_fault = (isinstance(error, KernelFault) and error.kind == "ecc") or (log and log.met_ecc_fault)
    return "it had an uncorrectable ECC error" if had_ecc_fault and item.stash[TRAITS].device.is_hardware else ""


def failed(item: pytest.Item, error: BaseException, *, is_teardown: bool = False) -> Case:
    case = _case(item, error, Outcome.FAILED, message := _message(error))
    case.failure = Failure(
        message[:_LONGEST_MESSAGE],
        advice.planted(item) or advice.suspect(item.stash[TRAITS], error, case.sms),
        advice.rerun_command(item),
        marker_arguments(item, "spec"),
        picture.draw(error.wrong) if isinstance(error, compare.Mismatch) and error.wrong.size else None,
    )
    case.fits_a_wrong_guess = _fits_a_wrong_guess(error)
    case.is_known_issue = isinstance(error, KnownIssue)
    case.has_unmeasured_margin = isinstance(error, UnmeasuredMargin)
    if log := item.stash.get(CASE_LOG, None):
        was_right = log.record.repeat_failed or (is_teardown and isinstance(error, KernelFault))  # in its earlier work
        first = attempt(error, log, log.record, log.sms)
        case.attempts = [*[Attempt("")] * was_right, first, *filter(None, [log.rerun])]
        if isinstance(error, KernelFault):  # a result like any other, for `compare`
            case.digest = hashlib.sha256(case.attempts[0].result.encode()).hexdigest()[:16]
    return case


def attempt(error: BaseException, log: CaseLog, record: compare.Record, sms: SmLog) -> Attempt:
    if isinstance(error, OddSms):
        return Attempt("SMs disagree", sorted(map(to_ranges, error.odd_sm_groups)))
    if isinstance(error, KernelFault):
        result = error.kind if log.soak_seconds else f"{error.kind} in launch {sms.launches}"  # the clock orders a soak
        if sms.fault_is_local:
            return Attempt(result, sorted(map(to_ranges, sms.faulted_groups)))
        return Attempt(result, [] if sms.fault_is_partial else None)
    said = "" if isinstance(error, compare.Mismatch) else str(error).partition("\n")[0][:_LONGEST_RESULT]
    return Attempt(" ".join(filter(None, [type(error).__name__, record.digest, said])))


def _fits_a_wrong_guess(error: BaseException | None) -> bool:
    if isinstance(error, KernelFault):
        return error.kind not in ("crash", "driver-error")
    return isinstance(error, AssertionError | TensorMapError | pytest.fail.Exception)


def _message(error: BaseException) -> str:
    is_ours = isinstance(error, compare.Mismatch | pytest.fail.Exception)
    return str(error) if is_ours else f"{type(error).__name__}: {error}"


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].removesuffix(", first at")[:_LONGEST_REASON]
