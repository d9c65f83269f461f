"""The pytest plugin. Load it with `pytest_plugins = ["blackwell_cts.plugin"]`.

PYTEST_DONT_REWRITE
"""

import pytest

from blackwell_cts.plugin import fixtures, outcomes, rerun, selection, traits, undocumented
from blackwell_cts.plugin.controller import Controller
from blackwell_cts.plugin.gate import Gate
from blackwell_cts.plugin.journal import Journal
from blackwell_cts.plugin.options import pytest_addoption
from blackwell_cts.plugin.session import SESSION, Session

__all__ = ["pytest_addoption", "pytest_configure"]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    traits.register_markers(config)
    cts = config.stash[SESSION] = Session(config)
    for part in (fixtures, selection, rerun, outcomes, undocumented, Journal(config, cts)):
        config.pluginmanager.register(part)
    if not undocumented.worker_input(config):
        config.pluginmanager.register(Controller(config, cts), "blackwell-cts-controller")
    if not cts.briefing:
        config.pluginmanager.register(Gate(config, cts), "blackwell-cts-gate")
        cts.read_waivers()  # once the last run's report has gone
