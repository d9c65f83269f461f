"""What makes pytest the `blackwell-cts` command. Its sessions and their workers load it too.

PYTEST_DONT_REWRITE
"""

import pytest

from blackwell_cts import paths
from blackwell_cts.node.info import cache_warnings
from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.options import duration, path
from blackwell_cts.plugin.session import SESSION


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("blackwell-cts").addoption
    add("--time-limit", type=duration, metavar="DURATION", help="End the whole run by then, whatever hangs: 45s, 10m.")
    add(
        "--format",
        choices=("text", "line", "json", "pytest"),
        help="text (the default) is for a person, line and json are for a program, and pytest is pytest's own view.",
    )
    add("--metrics", type=path, metavar="FILE", help="Write the result to this file, for Prometheus's node_exporter.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    """Test paths are read and shown from the suite's root, and the working folder's conftest.py is never met."""
    undocumented.become_the_command(early_config, parser, "blackwell-cts", paths.SUITE_ROOT)


def pytest_configure(config: pytest.Config) -> None:
    for name in ("ignore", "ignore_glob"):
        setattr(config.option, name, [str(paths.SUITE_ROOT / each) for each in config.getoption(name) or ()])


def pytest_collection(session: pytest.Session) -> None:
    """A context takes about as long to make as the cases to collect. Only a process that is sure to need one starts."""
    config, cts = session.config, session.config.stash[SESSION]
    is_broad = config.args_source == pytest.Config.ArgsSource.TESTPATHS and not config.option.keyword
    if cts.is_supervised and is_broad and len(cts.gpus) == 1 and not undocumented.has_workers(config):
        cts.start_opening(cts.gpus[0])


def pytest_report_header() -> list[str]:
    return cache_warnings()
