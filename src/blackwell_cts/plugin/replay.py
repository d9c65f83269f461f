"""When SMs disagree, the case's own body says which of their results is right: it is run again on each."""

import contextlib
from collections.abc import Generator

import pytest

from blackwell_cts.arrays import Array
from blackwell_cts.errors import Incomplete
from blackwell_cts.every_sm import SmsDisagree
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.plugin.fixtures import CASE_LOG


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    try:
        result = yield
    except SmsDisagree as disagreement:
        if CASE_LOG in item.stash and not disagreement.is_judged:
            _judge(item, disagreement)
        raise
    if CASE_LOG in item.stash and (shortfall := item.stash[CASE_LOG].sms.shortfall):
        raise Incomplete(shortfall)
    return result


def _judge(item: pytest.Item, disagreement: SmsDisagree) -> None:
    log = item.stash[CASE_LOG]

    def check(outputs: list[Array]) -> None:
        log.device.release()
        with sm_log.recording(SmLog(stand_in=(log.sms.launches, outputs))):
            try:
                item.runtest()
            except pytest.fail.Exception as failure:
                raise AssertionError(failure.msg) from None

    # Whatever else goes wrong now, the disagreement stands.
    with contextlib.suppress(Exception, pytest.skip.Exception):
        disagreement.judge(check)
    log.observations.clear()  # they are of no one result
