"""The parent's end of the socket. Its deadline counts only the time in which both processes could run."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

STOPPED_SECONDS = 300.0  # how long the child may stay stopped while its parent runs
_LONGEST_STEP = 0.25
_FEWEST_STEPS = 8


class ChildStopped(Exception):
    """Something on the host has stopped the child, and has not resumed it."""


class Channel(socket.socket):
    """A socket that waits in short steps and counts them, so a suspension of this process costs only one step."""

    child: int  # its process id

    def allow_silence(self, seconds: float) -> None:
        self._seconds, self._step = seconds, min(seconds / _FEWEST_STEPS, _LONGEST_STEP)
        self.settimeout(self._step)

    def recv_into(self, *arguments: Any, **keywords: Any) -> int:
        return self._patiently(super().recv_into, *arguments, **keywords)

    def send(self, *arguments: Any) -> int:
        return self._patiently(super().send, *arguments)

    def _patiently(self, transfer: Callable[..., int], *arguments: Any, **keywords: Any) -> int:
        silent = stopped = 0.0
        while silent < self._seconds:
            try:
                return transfer(*arguments, **keywords)
            except TimeoutError:
                if not _is_stopped(self.child):
                    silent += self._step
                elif (stopped := stopped + self._step) > STOPPED_SECONDS:
                    raise ChildStopped from None
        raise TimeoutError


def _is_stopped(process: int) -> bool:
    """Whether a signal or a debugger has stopped the process."""
    return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[0] in (b"T", b"t")
