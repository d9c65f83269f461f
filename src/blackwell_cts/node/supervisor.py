"""The supervisor: it starts a pytest session for each device, keeps the time limit, and has their facts judged.

Its main thread never waits for the driver, so nothing that a GPU does can keep it from ending with a report.
"""

import contextlib
import functools
import gc
import math
import queue
import signal
import sys
import threading
import time
from collections.abc import Sequence

import pytest

from blackwell_cts.device import DeviceInfo, cache
from blackwell_cts.node import output, workers
from blackwell_cts.node.session import SessionProcess
from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.options import check_combinations, check_plant
from blackwell_cts.plugin.session import RunSuite
from blackwell_cts.processes import FEW_COLLECTIONS
from blackwell_cts.report.rulings import Status
from blackwell_cts.run.report_files import ReportFiles
from blackwell_cts.run.setup import Setup
from blackwell_cts.run.stopping import stop_on_signals
from blackwell_cts.run.tally import Tally
from blackwell_cts.run.watch import Watch

_VIEW_SECONDS = 0.25
_LAST_SNAPSHOT_SECONDS = 0.75  # for NVML, once a run has been stopped
# Kept back from the time limit: for the last snapshots and the report.
_RESERVE_SECONDS, _RESERVE_SECONDS_EACH = 1.75, 0.25
_UNCAPTURED = ("no", "tee-sys")
_ExitCode = pytest.ExitCode


class Takeover:
    """A plugin that lets pytest read the options, and then has the supervisor run in its place."""

    def __init__(self, arguments: list[str], run_suite: RunSuite, started: float) -> None:
        self._arguments = arguments
        self._run_suite = run_suite
        self._started = started

    def pytest_cmdline_main(self, config: pytest.Config) -> int | None:
        option = config.option
        has_the_terminal = any(map(vars(option).get, ("usepdb", "trace"))) or vars(option).get("capture") in _UNCAPTURED
        has_the_terminal |= not all(map(config.pluginmanager.has_plugin, ("terminal", "xdist.plugin")))  # by -p no:
        if not (has_the_terminal or undocumented.only_lists(config)):
            return _Supervisor(config, self._arguments, self._run_suite, self._started).run()
        if option.format in ("line", "json") or (has_the_terminal and (option.time_limit or option.metrics)):
            raise pytest.UsageError("--time-limit, --metrics and --format go with neither -s, --pdb nor a listing")
        return None  # pytest goes on, in this process


class _Supervisor:
    def __init__(self, config: pytest.Config, arguments: list[str], run_suite: RunSuite, started: float) -> None:
        self._config = config
        self._option = config.option
        self._arguments = arguments
        self._run_suite = run_suite
        self._started = started
        self._was_signalled = False
        self._sessions: list[SessionProcess] = []
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()  # an Event is not safe in a signal's handler
        self._setup = Setup(config, is_command=True)
        stop_on_signals(self._note_signal, self._setup.cleanup)
        self._shared = self._setup.shared
        self._finder = threading.Thread(target=lambda: self._setup.choice, daemon=True)
        self._finder.start()  # now, since the driver takes longer than the first report
        self._tally = Tally(config, self._setup, ReportFiles(config.option, self._setup.cleanup))
        self._view = output.view_for(config, self._setup, self._tally)

    def _note_signal(self, *_: object) -> None:
        self._was_signalled = True
        self._wakeups.put(None)

    def run(self) -> int:
        gc.set_threshold(*FEW_COLLECTIONS)
        self._tally.files.empty_named_xml()
        self._setup.read_waivers()  # once the last run's report has gone
        check_combinations(self._option)
        while self._finder.is_alive() and not self._must_stop:
            self._finder.join(_VIEW_SECONDS)
        has_devices = not self._finder.is_alive()
        if has_devices and not self._setup.cannot_pass and not self._tally.files.problem:
            if self._option.plant:
                check_plant(self._option, self._setup.choice.devices)
            self._start_sessions()
            with output.even_if_unread():
                self._view.begin(self._sessions, self._deadline)
            self._wait_for_sessions()
        if refused := self._having(_ExitCode.USAGE_ERROR):
            refused[0].stderr.pass_on(sys.stderr)
            return _ExitCode.USAGE_ERROR
        return self._conclude(has_devices)

    @property
    def _deadline(self) -> float:
        """When the sessions must stop."""
        if not (limit := self._option.time_limit):
            return math.inf
        reserve = _RESERVE_SECONDS + _RESERVE_SECONDS_EACH * len(self._sessions)
        return float(self._started + max(limit - reserve, limit / 2))

    @property
    def _must_stop(self) -> bool:
        return self._was_signalled or time.monotonic() >= self._deadline

    def _having(self, *exit_codes: int) -> list[SessionProcess]:
        return [session for session in self._sessions if session.exit_code in exit_codes]

    def _start_sessions(self) -> None:
        devices, shared = self._setup.choice.devices, self._shared
        names_cases = any("[" in argument.partition("::")[2] for argument in self._config.args)  # each of one device
        groups = [devices] if names_cases else [[info] for info in devices]
        try:
            for group in groups:
                plugins = [self._setup.brief(group, as_supervisor=True)]
                run = functools.partial(self._run_suite, self._arguments_for(group, len(groups)), plugins)
                self._sessions.append(SessionProcess(group, run, self._setup.cleanup))
        except OSError as error:
            for info in devices[len(self._sessions) :]:
                shared.note(info.name, "problem", f"its session could not be started ({error})")
        for session in self._sessions:  # only now, since a fork must meet no thread
            self._tally.watches.append(watch := Watch(session.devices, self._option.soak))
            session.follow(watch, shared, when_over=lambda: self._wakeups.put(None))
        self._tally.save_progress(even_without_failure=True)  # which now names the devices

    def _arguments_for(self, devices: Sequence[DeviceInfo], sessions: int) -> list[str]:
        """A session's arguments: the user's, and then those of ours that overrule them."""
        ours = [*self._view.session_options(), f"--basetemp={self._shared.folder / devices[0].name}"]
        if self._option.numprocesses is not None or not self._option.tx:
            ours.append(f"-n{workers.count_for(devices, sessions, self._config)}")
        if vars(self._option).get("xmlpath"):
            ours.append("--junitxml=")
        if folder := cache.writable_folder("pytest"):  # sessions would overwrite each other's list for --lf
            ours.append(f"--override-ini=cache_dir={folder / devices[0].name}")
        end = self._arguments.index("--") if "--" in self._arguments else len(self._arguments)
        return [*self._arguments[:end], *ours, *self._arguments[end:]]

    def _wait_for_sessions(self) -> None:
        while not (self._must_stop or self._having(_ExitCode.USAGE_ERROR)):
            if all(session.is_over.is_set() for session in self._sessions):
                break
            with contextlib.suppress(queue.Empty):
                self._wakeups.get(timeout=_VIEW_SECONDS)
            for session in self._sessions:
                session.poll()
            ended = self._tally.catch_up()
            with output.even_if_unread():
                self._view.update(ended)
            if time.monotonic() + _RESERVE_SECONDS < self._deadline:
                self._tally.save_progress()
        for session in self._sessions:
            session.stop()
        end = time.monotonic() + _LAST_SNAPSHOT_SECONDS
        for session in self._sessions:
            session.is_over.wait(end - time.monotonic())

    def _conclude(self, has_devices: bool) -> int:
        self._tally.catch_up()
        unfinished = []
        for session in self._sessions:
            if self._was_cut_short(session):
                unfinished += [info.name for info in session.devices]
            elif trouble := self._trouble_of(session):
                for info in session.devices:
                    self._shared.note(info.name, "problem", trouble)
        broken = self._having(_ExitCode.INTERNAL_ERROR)
        is_cut_short = bool(unfinished) or not has_devices
        is_out_of_time = is_cut_short and not self._was_signalled and time.monotonic() >= self._deadline
        run, verdict = self._tally.conclude(
            interrupted=bool(broken or self._having(_ExitCode.INTERRUPTED)) or (is_cut_short and not is_out_of_time),
            time_limit=self._option.time_limit if is_out_of_time else 0.0,
            unfinished=unfinished,
        )
        is_broken = broken and verdict.status == Status.INTERRUPTED  # and nothing else explains that
        if is_broken:
            broken[0].stdout.pass_on(sys.stderr)
            broken[0].stderr.pass_on(sys.stderr)
        with output.even_if_unread():
            self._view.end(run, verdict)
        return _ExitCode.INTERNAL_ERROR if is_broken else verdict.status.exit_code

    def _was_cut_short(self, session: SessionProcess) -> bool:
        """A signal for the whole job, such as Ctrl-C, may have reached the session before we could stop it."""
        shared_our_signal = self._was_signalled and (session.exit_code or 0) < 0
        return session.was_stopped or shared_our_signal or not session.is_over.is_set()

    def _trouble_of(self, session: SessionProcess) -> str:
        """Describes any trouble that a session's exit code shows and its results do not."""
        code = session.exit_code or 0
        if code < 0:
            return f"the host killed its session (signal {-code}: {signal.strsignal(-code)})"
        has_failures = any(entry.has_failed for entry in self._tally.log.entries.values())
        is_explained = has_failures if code == _ExitCode.TESTS_FAILED else code <= _ExitCode.NO_TESTS_COLLECTED
        return "" if is_explained else f"its session ended with exit code {code}"
