"""Makes the suite's collection quick. Another project's run is left as it is."""

import gc
from collections.abc import Generator

import pytest

from blackwell_cts.plugin.session import SESSION


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """Collection makes many objects that last the whole run, so the garbage collector is told to pass them over."""
    if not session.config.stash[SESSION].is_suite:
        return (yield)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
