"""Plain pytest's verdict, exit code and report. Under the `blackwell-cts` command, the supervisor gives them."""

import contextlib
import signal
from collections.abc import Generator

import pytest

from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.session import Session
from blackwell_cts.plugin.traits import TRAITS
from blackwell_cts.report import terminal
from blackwell_cts.report.results import Run
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.verdict import Verdict
from blackwell_cts.report.wording import printable
from blackwell_cts.run.report_files import ReportFiles
from blackwell_cts.run.stopping import stop_on_signals
from blackwell_cts.run.tally import Tally
from blackwell_cts.run.watch import Watch

_STOPPED = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
_SAY_MORE_THAN_A_VERDICT = (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR)


class Gate:
    def __init__(self, config: pytest.Config, cts: Session) -> None:
        self._config = config
        self._cts = cts
        self._ending: tuple[Run, Verdict] | None = None
        self._files = ReportFiles(config.option, cts.cleanup, is_listing=undocumented.only_lists(config))
        self._tally = Tally(config, cts, self._files)
        if problem := self._files.problem:
            pytest.exit(
                f"{Status.UNUSABLE.word}: the report could not be written: {problem}", Status.UNUSABLE.exit_code
            )
        self._is_gate = bool(config.option.require or config.option.expect_gpus or self._files.folder)
        if self._is_gate or cts.is_command:
            self._files.empty_named_xml()
        if self._files.folder or cts.is_command:
            stop_on_signals(signal.default_int_handler, cts.cleanup)

    def pytest_report_header(self) -> str:
        return terminal.header(self._cts.choice.devices, self._config.option.plant)

    @pytest.hookimpl(tryfirst=True)  # before any case begins
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        may_have_cases = undocumented.has_workers(self._config) or any(TRAITS in item.stash for item in session.items)
        if may_have_cases and not self._config.option.collectonly:
            self._tally.watches = [watch := Watch(self._cts.choice.devices, self._config.option.soak)]
            watch.begin(self._cts.shared)
            self._tally.save_progress(even_without_failure=True)  # which now names the devices

    def pytest_runtest_logfinish(self) -> None:
        if self._files.folder:
            self._tally.catch_up()
            self._tally.save_progress()

    @pytest.hookimpl(wrapper=True, trylast=True)  # innermost, to end before the terminal's summary
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None, object, object]:
        gives_verdict = exitstatus != pytest.ExitCode.USAGE_ERROR and self._gives_verdict()
        ours = undocumented.without_junit_file(self._config, self._files.named_xml)  # pytest's would lack the verdict
        with ours if gives_verdict else contextlib.nullcontext():
            result = yield  # in which xdist ends its workers
        for watch in self._tally.watches:
            watch.end(self._cts.shared)
        if gives_verdict:
            _, verdict = self._ending = self._tally.conclude(interrupted=exitstatus in _STOPPED)
            if verdict.status.exit_code and session.exitstatus not in _SAY_MORE_THAN_A_VERDICT:
                session.exitstatus = verdict.status.exit_code
        return result

    def _gives_verdict(self) -> bool:
        """A run of ordinary tests, or a listing, is pytest's own affair unless it was asked to be a gate."""
        if undocumented.lists_fixtures(self._config):  # which always exits 0
            return False
        if self._is_gate or self._cts.shared.problem:
            return True
        plan = self._tally.plan
        if self._config.option.collectonly:
            return bool(plan.cases) and self._cts.cannot_pass
        return bool(plan.cases) or (bool(plan.held_back or self._cts.is_command) and not plan.other_tests)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, to come after the list of failures
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None, object, object]:
        result = yield
        if self._ending:
            terminalreporter.section("blackwell-cts")
            for line in terminal.summary(self._ending[0], self._files.folder):
                terminalreporter.line(printable(line))
        return result

    @pytest.hookimpl(trylast=True)  # after all that pytest prints
    def pytest_unconfigure(self) -> None:
        if self._ending and (reporter := self._config.pluginmanager.get_plugin("terminalreporter")):
            *others, last = terminal.verdict_lines(verdict := self._ending[1])
            for line in others:
                reporter.line(printable(line))
            reporter.line(printable(last), bold=True, **{terminal.colour(verdict.status): True})
