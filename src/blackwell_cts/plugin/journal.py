"""Adds each test's result to the run's journal, straight from the process that ran it."""

import pytest

from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.session import Session
from blackwell_cts.report.junit import Entry
from blackwell_cts.run.facts import COLLECTION_FAILURE, Result

CASE = "blackwell_cts_case"  # an attribute of a report, until it is logged


class Journal:
    def __init__(self, config: pytest.Config, cts: Session) -> None:
        self._config = config
        self._cts = cts
        self._keeps_output = config.pluginmanager.has_plugin("junitxml") and config.getini("junit_logging") != "no"
        self._running: dict[str, Entry] = {}

    def _add(self, node_id: str, entry: Entry) -> None:
        self._cts.shared.add_result(Result(node_id, entry))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            tag, message = ("error", COLLECTION_FAILURE) if report.failed else ("skipped", "collection skipped")
            self._add(report.nodeid, Entry(tag, message, report.longreprtext))

    @pytest.hookimpl(tryfirst=True)  # before xdist sends the report on
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if undocumented.has_workers(self._config):
            return
        if self._cts.is_supervised:
            undocumented.lighten(report)
        entry = self._running.setdefault(report.nodeid, Entry())
        entry.seconds += report.duration
        entry.properties = [(str(name), str(value)) for name, value in report.user_properties]
        if self._keeps_output:
            entry.output = "\n".join(f"{title}\n{text}" for title, text in report.sections)
        if report.failed:
            entry.details += str(report.longrepr) + "\n"
        if not report.passed and not entry.has_failed:
            entry.tag = "skipped" if report.skipped else "failure" if report.when == "call" else "error"
            entry.message = _message(report)
        has_more_to_say = report.when == "teardown" and (entry.output or entry.properties)
        if report.when == "call" or not report.passed or has_more_to_say:
            self._cts.shared.add_result(Result(report.nodeid, entry, vars(report).pop(CASE, None)))
        if report.when == "teardown":
            del self._running[report.nodeid]

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        self._add(crashitem, Entry("error", report.longreprtext))


def _message(report: pytest.TestReport) -> str:
    if (reason := undocumented.xfail_reason(report)) is not None:
        return f"xfail: {reason}"
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return undocumented.error_message(report)
