"""Everything that we use of pytest and xdist beyond their manuals. Look here first when an upgrade breaks a run."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pytest

from blackwell_cts.run.dealer import Dealer

Worker: TypeAlias = Any  # xdist's WorkerController

_USAGE_ERROR = "blackwell_cts_usage_error"
_LISTINGS = ("help", "version", "markers", "cacheshow", "collectonly", "setupplan")


def worker_input(holder: pytest.Config | Worker) -> dict[str, Any]:
    """What the controller tells a worker. A config's is empty unless its process is a worker."""
    return getattr(holder, "workerinput", {})


def has_workers(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin("dsession")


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
    """No filter can turn such a warning into an error."""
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
    """Below the traceback, whatever --show-capture says."""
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


class Scheduler:
    """xdist's `Scheduling` protocol, round a `Dealer`."""

    def __init__(self, workers: int, dealer_of: Callable[[Sequence[str]], Dealer]) -> None:
        self.nodes: list[Worker] = []
        self._workers = workers
        self._dealer_of = dealer_of
        self._dealer: Dealer | None = None
        self._collection: Sequence[str] = ()
        self._queues: dict[Worker, list[int]] = {}  # what each worker that has collected was sent, and has not ended

    @property
    def collection_is_completed(self) -> bool:
        return self._dealer is not None or len(self._queues) >= self._workers

    @property
    def tests_finished(self) -> bool:
        """Whether every test has been sent, and the workers need only be told so."""
        return self._dealer is not None and self._dealer.is_empty

    @property
    def has_pending(self) -> bool:
        return self._dealer is not None and not self._dealer.is_empty

    def add_node(self, node: Worker) -> None:
        self.nodes.append(node)

    def add_node_collection(self, node: Worker, collection: Sequence[str], *_: object) -> None:
        if self._queues and collection != self._collection:
            raise pytest.UsageError("xdist's workers collected different tests, or the same in another order")
        self._collection, self._queues[node] = collection, []

    def schedule(self) -> None:
        """Is called once all the workers have collected, and again for each replacement."""
        self._dealer = self._dealer or self._dealer_of(self._collection)
        for most in (1, None):  # in two rounds, so that a few tests spread over the workers
            for worker in self._queues:
                self._top_up(worker, most=most)

    def mark_test_complete(self, node: Worker, item_index: int, duration: float = 0) -> None:
        self._queues[node].remove(item_index)
        self._top_up(node, duration)

    def mark_test_pending(self, item: str) -> None:
        assert self._dealer
        self._dealer.add([self._collection.index(item)])

    def remove_node(self, node: Worker) -> str | None:
        """Returns the test that it crashed on, if any. Its other tests go back."""
        self.nodes = [each for each in self.nodes if each is not node]
        queue = self._queues.pop(node, [])
        if self._dealer:
            self._dealer.leave(node)
            self._dealer.add(queue[1:])
        return self._collection[queue[0]] if queue else None

    def _top_up(self, worker: Worker, last_seconds: float | None = None, most: int | None = None) -> None:
        if self._dealer and not worker.shutting_down:
            with contextlib.suppress(OSError):  # it has died, which xdist will soon say
                if tests := self._dealer.deal(worker, len(self._queues[worker]), last_seconds, most):
                    self._queues[worker] += tests
                    worker.send_runtest_some(tests)
                if not self._dealer.has_more_for(worker):
                    worker.shutdown()
