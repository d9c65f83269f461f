"""One pytest session in a process of its own, and the watch on its GPU."""

import contextlib
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import IO, NoReturn

import pytest

from blackwell_cts.device import DeviceInfo
from blackwell_cts.processes import die_with
from blackwell_cts.run.shared_state import SharedState
from blackwell_cts.run.stopping import STOP_SIGNALS
from blackwell_cts.run.watch import Watch


class SessionProcess:
    """It is a fork, which need not load Python and pytest again. Its workers and their GPU processes die with it."""

    def __init__(self, devices: Sequence[DeviceInfo], run: Callable[[], int], cleanup: contextlib.ExitStack) -> None:
        self.devices = devices
        self.name = devices[0].name
        self.exit_code: int | None = None  # negative for a signal
        self.was_stopped = False  # by the supervisor
        self.is_over = threading.Event()  # it has ended, and its GPU's last snapshot has been taken
        self._stdout = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._stderr = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._bytes_shown = 0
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
            sys.stdout, sys.stderr = _redirected(1, self._stdout), _redirected(2, self._stderr)
            exit_code = run()
        except BaseException:
            traceback.print_exc()
        finally:
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            os._exit(exit_code)  # the supervisor's cleanup is not this process's

    def follow(self, watch: Watch, shared: SharedState, when_over: Callable[[], None]) -> None:
        """Watches its GPU from before its first kernel until it ends. That has a thread, since NVML may hang."""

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
        """Its results so far are in the journal, so it has nothing to finish."""
        self.poll()
        if self.exit_code is None:
            self.was_stopped = True
            os.kill(self._pid, signal.SIGKILL)
            self.poll(options=0)

    def new_output(self) -> bytes:
        """What pytest has printed since the last call."""
        output = _contents(self._stdout, self._bytes_shown)
        self._bytes_shown += len(output)
        return output

    @property
    def errors(self) -> str:
        return _contents(self._stderr).decode(errors="replace")


def _redirected(descriptor: int, file: IO[bytes]) -> IO[str]:
    os.dup2(file.fileno(), descriptor)
    return open(descriptor, "w", buffering=1, errors="backslashreplace", closefd=False)


def _contents(file: IO[bytes], start: int = 0) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size - start, start)
