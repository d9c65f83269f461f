"""In a checkout, each of the suite's cases that runs on the model is also held to its grade and to the ledger."""

import pytest

from blackwell_cts.plugin.traits import TRAITS


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    traits = item.stash.get(TRAITS, None)
    if not traits or not traits.in_suite or traits.device.is_hardware:
        return (yield)

    from tools.grades import claims, trace  # late, because a run on a GPU has no need of the model
    from tools.ledger import executed

    with trace.tracing(item.funcargs["device"]) as traced:
        result = yield
    claims.check(item, traits, traced.graded)
    executed.check(item, traced.ledger)
    return result
