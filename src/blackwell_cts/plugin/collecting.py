"""Makes the suite's collection quick, and uses its time. Another project's run is left as it is."""

import gc
from collections.abc import Generator

import pytest

from blackwell_cts.plugin import workers
from blackwell_cts.plugin.session import SESSION

_GC_THRESHOLDS = (100_000, 50, 100)  # cases make many objects but few cycles


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """Collection makes many objects that last the whole run, so the garbage collector is told to pass them over."""
    if not session.config.stash[SESSION].is_suite:
        return (yield)
    _start_opening_own_gpu(session.config)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(*_GC_THRESHOLDS)
        gc.enable()


def _start_opening_own_gpu(config: pytest.Config) -> None:
    """A context takes about as long to make as the cases to collect. Only a process that is sure to need one starts."""
    cts = config.stash[SESSION]
    is_broad = config.args_source == pytest.Config.ArgsSource.TESTPATHS and not config.option.keyword
    runs_cases = not (config.pluginmanager.has_plugin("dsession") or workers.only_lists(config))
    if not (cts.is_command and is_broad and runs_cases) or cts.cannot_pass:
        return
    gpus, own = ([info for info in some if info.is_hardware] for some in (cts.choice.devices, cts.own_devices))
    processes = getattr(config, "workerinput", {}).get("workercount", 1)
    if len(own) == 1 and processes <= len(gpus) * workers.most_on(own[0], config):
        cts.start_opening(own[0])
