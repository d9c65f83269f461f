from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.log import SmLog


@pytest.fixture
def screen():
    """In place of the plugin's fixture, for one pass on the model's 8 SMs. It keeps what the case records."""

    def record(checked, wrong_results, failure=None):
        screen.checked, screen.wrong_results = checked, wrong_results

    screen = SimpleNamespace(seed=7, is_brief=False, passes=1, sm_count=8, one_at_a_time=nullcontext, record=record)
    with sm_log.recording(SmLog(reruns=False)):
        yield screen
