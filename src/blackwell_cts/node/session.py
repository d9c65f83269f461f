"""One pytest session in a process of its own, and the watch on its GPU."""

import contextlib
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import IO, NoReturn, TextIO

import pytest

from blackwell_cts.device import DeviceInfo
from blackwell_cts.processes import die_with
from blackwell_cts.run.shared_state import SharedState
from blackwell_cts.run.stopping import STOP_SIGNALS
from blackwell_cts.run.watch import Watch


class SessionProcess:
    """A session is a fork, which need not load pytest again. Its workers and their GPU processes die with it."""

    def __init__(self, devices: Sequence[DeviceInfo], run: Callable[[], int], cleanup: contextlib.ExitStack) -> None:
        self.devices = devices
        self.name = devices[0].name
        self.exit_code: int | None = None  # negative for a signal
        self.was_stopped = False  # by the supervisor
        self.is_over = threading.Event()  # it has ended, and its GPU's last snapshot has been taken
        self.stdout, self.stderr = _Stream(cleanup), _Stream(cleanup)
        supervisor = os.getpid()
        sys.stdout.flush()
        if not (pid := os.fork()):
            self._be_the_session(supervisor, run)
        self._pid = pid
        cleanup.callback(self.stop)

    def _be_the_session(self, supervisor: int, run: Callable[[], int]) -> NoReturn:
        exit_code = int(pytest.ExitCode.INTERNAL_ERROR)
        try:
            die_with(supervisor)
            for number in STOP_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:
                    signal.signal(number, signal.SIG_DFL)
            sys.stdout, sys.stderr = self.stdout.replace(1), self.stderr.replace(2)
            exit_code = run()
        except BaseException:
            traceback.print_exc()
        finally:
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            os._exit(exit_code)  # the supervisor's cleanup is not this process's

    def follow(self, watch: Watch, shared: SharedState, when_over: Callable[[], None]) -> None:
        """Watches the GPU's health until the session ends, on a thread of its own, since NVML may hang."""

        def watch_it() -> None:
            watch.begin(shared)
            with contextlib.suppress(ChildProcessError):  # `poll` was first
                os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOWAIT)
            watch.end(shared)
            self.is_over.set()
            when_over()

        threading.Thread(target=watch_it, daemon=True).start()

    def poll(self, options: int = os.WNOHANG) -> None:
        if self.exit_code is None:
            pid, status = os.waitpid(self._pid, options)
            if pid:
                self.exit_code = os.waitstatus_to_exitcode(status)

    def stop(self) -> None:
        """Kills the session. Its results so far are in the journal, so it has nothing to finish."""
        self.poll()
        if self.exit_code is None:
            self.was_stopped = True
            os.kill(self._pid, signal.SIGKILL)
            self.poll(options=0)


class _Stream:
    """What a session prints. It goes to a file, so that the session never waits for a reader."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._file = cleanup.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
        self._bytes_shown = 0

    def replace(self, descriptor: int) -> IO[str]:
        os.dup2(self._file, descriptor)
        return open(descriptor, "w", buffering=1, errors="backslashreplace", closefd=False)

    def pass_on(self, to: TextIO) -> None:
        """Writes what has come since the last call."""
        new = os.pread(self._file, os.fstat(self._file).st_size - self._bytes_shown, self._bytes_shown)
        self._bytes_shown += len(new)
        to.write(new.decode(to.encoding, "ignore"))
        to.flush()
