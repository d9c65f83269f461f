"""The pytest plugin. Load it with `pytest_plugins = ["blackwell_cts.plugin"]`.

PYTEST_DONT_REWRITE
"""

import pytest

from blackwell_cts.plugin import fixtures, markers, outcomes, selection
from blackwell_cts.plugin.bench import BENCH, Bench
from blackwell_cts.plugin.gate import Gate
from blackwell_cts.plugin.options import pytest_addoption

__all__ = ["pytest_addoption", "pytest_configure"]


@pytest.hookimpl(tryfirst=True)  # before pytest reads where junit.xml goes
def pytest_configure(config: pytest.Config) -> None:
    markers.register(config)
    bench = config.stash[BENCH] = Bench(config)
    config.add_cleanup(bench.cleanup.close)
    for part in (fixtures, selection, outcomes):
        config.pluginmanager.register(part)
    if not bench.is_worker:
        config.pluginmanager.register(Gate(config, bench), "blackwell-cts-gate")
