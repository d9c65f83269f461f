"""A pytest plugin that runs the cases on an `IdleGpu`, for the sake of what they compile. No case passes.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pytest

from blackwell_cts import backends, compare, gpu
from blackwell_cts.device import cache
from blackwell_cts.errors import CompileError, UnusableEnvironment
from blackwell_cts.precompile.idle_gpu import IdleGpu, info_for

_REAL_ERRORS = (CompileError, UnusableEnvironment, OSError, MemoryError)  # any other comes of the missing results


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--precompile-for", metavar="TARGET")


@pytest.hookimpl(tryfirst=True)  # before the suite's plugin looks for GPUs
def pytest_configure(config: pytest.Config) -> None:
    target, undo = config.option.precompile_for, ExitStack()
    config.add_cleanup(undo.close)
    undo.enter_context(cache.filling())
    patch = undo.enter_context(pytest.MonkeyPatch.context())
    patch.setattr(gpu, "find_gpus", lambda: [info_for(target)])
    patch.setattr(backends, "open_device", lambda name, **options: IdleGpu(target))


@pytest.hookimpl(wrapper=True, trylast=True)  # innermost, so that no other hook takes an error for a failure
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    fixtures: dict[str, Any] = pyfuncitem.funcargs
    if "soak" in fixtures:
        fixtures["soak"] = replace(fixtures["soak"], progress=lambda text: None)
    with compare.recording() as record:
        record.tracer = lambda got, expected: None  # a case may compile more after a comparison
        try:
            yield
        except _REAL_ERRORS:
            raise
        except (Exception, pytest.fail.Exception):
            pass
    pytest.skip("compiled only")
