"""Everything that we use of pytest and xdist beyond their manuals. Look here first when an upgrade breaks a run."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import pytest

Worker: TypeAlias = Any  # xdist's WorkerController

_USAGE_ERROR = "blackwell_cts_usage_error"
_LISTINGS = ("help", "version", "markers", "cacheshow", "collectonly", "setupplan")


def worker_input(holder: pytest.Config | Worker) -> dict[str, Any]:
    """What the controller tells a worker. A config's is empty unless its process is a worker."""
    return getattr(holder, "workerinput", {})


def has_workers(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin("dsession")


def limit_workers(config: pytest.Config, most: int) -> None:
    """Lowers -n, before xdist's session starts."""
    if config.option.numprocesses:
        del config.option.tx[most:]


def lighten(report: pytest.TestReport) -> None:
    """A report's keywords are most of what xdist would encode for its controller, which has no use for them."""
    report.keywords = {}


def lists_fixtures(config: pytest.Config) -> bool:
    return bool(config.option.showfixtures or config.option.show_fixtures_per_test)


def only_lists(config: pytest.Config) -> bool:
    return lists_fixtures(config) or any(map(vars(config.option).get, _LISTINGS))


def become_the_command(config: pytest.Config, parser: pytest.Parser, name: str, folder: Path) -> None:
    """Has pytest call itself `name`, and read and show test paths as if it had been started in `folder`."""
    parser.prog = name
    config.invocation_params = dataclasses.replace(config.invocation_params, dir=folder)


@contextlib.contextmanager
def without_junit_file(config: pytest.Config, file: Path | None) -> Iterator[None]:
    """Keeps pytest from writing the file that --junitxml names."""
    with pytest.MonkeyPatch.context() as patch:
        for plugin in config.pluginmanager.get_plugins():
            if file and getattr(plugin, "logfile", None) == str(file):
                patch.setattr(plugin, "logfile", os.devnull)
        yield


def uncaptured(config: pytest.Config) -> contextlib.AbstractContextManager[object]:
    capture = config.pluginmanager.get_plugin("capturemanager")
    return capture.global_and_fixture_disabled() if capture else contextlib.nullcontext()


def list_among_warnings(item: pytest.Item, text: str) -> None:
    """Adds a line to pytest's summary of warnings, where no filter can turn it into an error."""
    path, line, _ = item.location
    message = warnings.WarningMessage(UserWarning(text), UserWarning, path, (line or 0) + 1)
    item.config.hook.pytest_warning_recorded.call_historic(
        kwargs={"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
    )


def parameters_of(item: pytest.Item) -> tuple[dict[str, object], list[pytest.Mark]]:
    """The values that parametrization gave a test, and the marks of those values."""
    callspec = getattr(item, "callspec", None)
    return (callspec.params, callspec.marks) if callspec else ({}, [])


def hide_frames(excinfo: pytest.ExceptionInfo[BaseException], is_hidden: Callable[[Path], bool]) -> None:
    for entry in excinfo.traceback:
        if is_hidden(Path(entry.path)):
            entry.frame.f_locals["__tracebackhide__"] = True


def xfail_reason(report: pytest.TestReport) -> str | None:
    return getattr(report, "wasxfail", None)


def fail_despite_xfail(report: pytest.TestReport) -> None:
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)


def add_section(report: pytest.TestReport, title: str, text: str) -> None:
    """Adds text below the traceback, whatever --show-capture says."""
    if add := getattr(report.longrepr, "addsection", None):
        add(title, text)


def error_message(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr)


def pytest_sessionstart(session: pytest.Session) -> None:
    """--lf would leave cases uncollected, and so uncounted. Without this helper it deselects them."""
    session.config.pluginmanager.unregister(name="lfplugin-collwrapper")


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """An older xdist drops a usage error, such as that for a mistyped path, and may wait for the worker for ever."""
    try:
        return (yield)
    except pytest.UsageError as error:
        getattr(session.config, "workeroutput", {})[_USAGE_ERROR] = list(map(str, error.args))
        raise


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Worker) -> None:
    if messages := getattr(node, "workeroutput", {}).get(_USAGE_ERROR):
        raise pytest.UsageError(*messages)
