"""The child process, from its parent's side: every exchange has a deadline, and it dies with its parent."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from blackwell_cts.errors import UnusableEnvironment
from blackwell_cts.gpu.channel import Channel, ChildStopped
from blackwell_cts.gpu.messages import Call, spin_until_readable

START_SECONDS = 120.0  # cuInit is slow on a node of eight GPUs without persistence mode
END_SECONDS = 30.0
# The signals of a crash, as when the driver meets a broken GPU. Any other end of the child is blamed on the host.
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP)
_LOOK_AT_THE_HOST = "Look for the out-of-memory killer in `dmesg`, and at the job's limits."


class NoAnswer(Exception):
    """The child missed a deadline or crashed. It has been ended."""

    def __init__(self, message: str, timed_out: bool) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class Killed(UnusableEnvironment):
    """Something on the host ended the child, which says nothing about the GPU."""


class Process:
    def __init__(self, *, has_context: bool = True) -> None:
        """Start a child. One with no CUDA context gets no stdout or stderr, so no pipe stays open if it hangs."""
        self._end_seconds = END_SECONDS if has_context else 1.0
        ours, theirs = socket.socketpair()
        self._socket = Channel(fileno=ours.detach())
        self._stream = self._socket.makefile("rwb")
        started: Future[subprocess.Popen[bytes]] = Future()
        # Linux kills the child when the thread that started it ends, so that thread does nothing but wait for it.
        self._keeper = threading.Thread(
            target=_keep, args=(theirs, started, has_context), name="gpu-process", daemon=True
        )
        self._keeper.start()
        try:
            self._child = started.result()
        except OSError as error:
            self._stream.close()
            self._socket.close()
            raise Killed(f"the GPU's process could not be started ({error}). {_LOOK_AT_THE_HOST}") from None
        self._socket.child = self._child.pid
        self._kill = weakref.finalize(self, _kill, self._child, os.getpid())

    def request(self, calls: Sequence[Call], seconds: float) -> Any:
        """Make the calls in order and return the last one's result. `seconds` bounds the child's silence."""
        try:
            self._socket.allow_silence(seconds)
            pickle.dump(calls, self._stream, protocol=5)
            self._stream.flush()
            spin_until_readable(self._socket.fileno(), 0.001)
            reply = pickle.load(self._stream)
        except TimeoutError:
            self.end()
            raise NoAnswer(f"did not end within {seconds:g} s", timed_out=True) from None
        except ChildStopped:
            self.end()
            raise Killed("the host stopped the GPU's process, and did not resume it.") from None
        except (EOFError, OSError, pickle.UnpicklingError):
            self._keeper.join(1)  # for its own exit status
            self.end()
            if self._child.returncode is not None and -self._child.returncode not in _CRASHES:
                raise Killed(
                    f"the host killed the GPU's process ({self._exit_status()}). {_LOOK_AT_THE_HOST}"
                ) from None
            raise NoAnswer(f"ended the GPU's process ({self._exit_status()})", timed_out=False) from None
        except BaseException:  # Ctrl-C leaves a kernel running and a reply unread
            self.end()
            raise
        if isinstance(reply, MemoryError):
            self.end()  # it has dropped the calls that followed
            raise Killed(f"the GPU's process ran out of host memory. {_LOOK_AT_THE_HOST}")
        if isinstance(reply, Exception):
            raise reply
        return reply

    @property
    def ended(self) -> bool:
        return not self._kill.alive

    def end(self) -> None:
        """Kill the child, which frees its context. One that is stuck in the kernel is left to die when it can."""
        if self.ended:
            return
        self._kill()
        with contextlib.suppress(OSError):  # closing flushes what the child never read
            self._socket.setblocking(False)
            self._stream.close()
        self._socket.close()
        self._keeper.join(self._end_seconds)

    def _exit_status(self) -> str:
        code = self._child.returncode
        return f"signal {-code}: {signal.strsignal(-code)}" if code and code < 0 else f"exit status {code}"


def _keep(channel: socket.socket, started: Future[subprocess.Popen[bytes]], has_context: bool) -> None:
    output = None if has_context else subprocess.DEVNULL
    try:
        with channel:
            child = subprocess.Popen(
                [sys.executable, "-Pum", "blackwell_cts.gpu.child", str(channel.fileno()), str(os.getpid())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[channel.fileno()],
                process_group=0,  # Ctrl-C is the parent's to handle
            )
    except Exception as error:
        started.set_exception(error)
    else:
        started.set_result(child)
        child.wait()


def _kill(child: subprocess.Popen[bytes], parent: int) -> None:
    if os.getpid() == parent:  # not a fork of it
        child.kill()
