"""Whether a process outside this run uses the GPU, from NVML's list of processes and from /proc."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

MONITOR_NAME = "cts-nvml"  # the name of a process that only asks NVML, and so has no CUDA context
_HOST_PID_NAMESPACE = "pid:[4026531836]"  # Linux's PROC_PID_INIT_INO


class Sharing:
    """Tells other processes on the GPU from those of our run, which are `root` and its descendants.

    A process counts once NVML has listed it twice in a row. The GPU is shared if it has more processes than our run has
    with libcuda loaded. On the host, a process's id also says whose it is. In a container, NVML may give the host's ids
    or hide processes, so there the GPU is never known to be ours alone.
    """

    def __init__(self, root: int) -> None:
        self._own = {root}
        self._listed: set[int] = set()
        self._is_on_host = _is_on_host()
        self._was_shared = False if self._is_on_host else None

    def look(self, list_pids: Callable[[], set[int] | None]) -> bool | None:
        self._find_own()  # first, so that one which ends just after NVML has listed it is counted
        most_own = sum(map(_may_have_context, self._own))
        listed = list_pids()
        stayed, self._listed = self._listed & (listed or set()), listed or set()
        if len(stayed) > most_own or (self._is_on_host and any(map(_may_have_context, stayed - self._own))):
            self._was_shared = True
        elif self._was_shared is False and (listed is None or self._has_stranger(listed)):
            self._was_shared = None
        return self._was_shared

    def _has_stranger(self, listed: set[int]) -> bool:
        if listed - self._own:
            self._find_own()  # it may have only just begun
        return bool(listed - self._own)

    def _find_own(self) -> None:
        """Add new descendants. A process stays ours when its parent dies, as its context may take seconds to go."""
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError, IndexError):
                parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
        while children := {pid for pid, parent in parents.items() if parent in self._own} - self._own:
            self._own |= children


def _is_on_host() -> bool:
    try:
        return os.readlink("/proc/self/ns/pid") == _HOST_PID_NAMESPACE
    except OSError:
        return False


def _may_have_context(pid: int) -> bool:
    try:
        name, maps = (Path(f"/proc/{pid}/{file}").read_bytes() for file in ("comm", "maps"))
    except OSError:
        return Path(f"/proc/{pid}").exists()
    return name.strip() != MONITOR_NAME.encode() and (b"libcuda" in maps or not maps)  # one that is ending has none
