"""What goes wrong is run again: to learn which of the SMs' results is right, and on a GPU whether a failure repeats."""

import contextlib
from collections.abc import Generator
from dataclasses import replace

import pytest

from blackwell_cts import compare
from blackwell_cts.arrays import Array
from blackwell_cts.errors import DeviceLost, Incomplete, KnownIssue
from blackwell_cts.every_sm import OddSms, SmsDisagree
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.plugin.fixtures import CASE_LOG
from blackwell_cts.plugin.outcomes import attempt, failed, host_trouble
from blackwell_cts.plugin.session import SESSION
from blackwell_cts.plugin.traits import TRAITS
from blackwell_cts.report.junit import Entry
from blackwell_cts.report.results import Attempt
from blackwell_cts.run.facts import Result
from blackwell_cts.run.fault_limit import KernelQuarantined

# SMs that disagree have had their launch repeated already.
_NEED_NO_RERUN = (OddSms, KnownIssue, DeviceLost, Incomplete, KernelQuarantined)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if CASE_LOG in item.stash:
        item.stash[CASE_LOG].note_failure = lambda error: _note_failure(item, error)
    try:
        result = yield
    except (Exception, pytest.fail.Exception) as error:
        if CASE_LOG in item.stash and isinstance(error, SmsDisagree) and not error.is_judged:
            _find_the_right_result(item, error)
        if CASE_LOG in item.stash and _is_worth_repeating(item, error):
            _note_failure(item, error)
            item.stash[CASE_LOG].rerun = _rerun(item)
        raise
    if CASE_LOG in item.stash and (shortfall := item.stash[CASE_LOG].sms.shortfall):
        raise Incomplete(shortfall)
    return result


def _note_failure(item: pytest.Item, error: BaseException) -> None:
    """Puts the failure of a case that has not ended in the journal, in case the run is stopped meanwhile."""
    so_far = replace(failed(item, error), is_interim=True)
    item.config.stash[SESSION].shared.add_result(Result(item.nodeid, Entry("failure", so_far.reason), so_far))


def _find_the_right_result(item: pytest.Item, disagreement: SmsDisagree) -> None:
    """Runs the case's own checks on each of the results that the SMs gave."""
    log = item.stash[CASE_LOG]

    def check(outputs: list[Array]) -> None:
        log.device.release()
        with sm_log.recording(SmLog(substitute_outputs=(log.sms.launches, outputs))):
            try:
                item.runtest()
            except pytest.fail.Exception as failure:
                raise AssertionError(failure.msg) from None

    # Whatever else goes wrong now, the disagreement stands.
    with contextlib.suppress(Exception, pytest.skip.Exception):
        disagreement.judge(check)
    log.observations.clear()  # they are of no one result


def _is_worth_repeating(item: pytest.Item, error: BaseException) -> bool:
    traits, log = item.stash[TRAITS], item.stash[CASE_LOG]
    is_settled = isinstance(error, _NEED_NO_RERUN) or log.record.repeat_failed or log.met_ecc_fault
    return traits.in_suite and traits.device.is_hardware and log.launched and not (is_settled or host_trouble(error))


def _rerun(item: pytest.Item) -> Attempt | None:
    """Runs the case once more. Trouble on the host then blocks it, unless an SM has already stood out."""
    first = item.stash[CASE_LOG]
    sms = SmLog(first.sms.one_copy, first.sms.few_copies, first.sms.reruns)
    with compare.recording_apart() as record, sm_log.recording(sms):
        try:
            first.device.release()
            item.runtest()
        except DeviceLost:
            raise
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            if not host_trouble(error):
                return attempt(error, first, record, sms)
            if first.sms.fault_is_local:
                return None
            raise
    return Attempt("")
