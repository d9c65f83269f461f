"""What the processes of one run tell each other, through a folder: plans, results, notes on devices, and locks.

If the folder is removed, full or damaged, nothing here fails but `lock_file`. The run then has a `problem`, which stops
every device.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import msgspec

from blackwell_cts.errors import UnusableEnvironment
from blackwell_cts.files import write_atomically
from blackwell_cts.report.document import encoded
from blackwell_cts.run import run_folder
from blackwell_cts.run.facts import Plan, Result

_INTACT = "intact"  # a process that meets trouble removes this file, which needs no room
_PROBLEM = f"the run's temporary folder is missing, full or damaged. {run_folder.ADVICE}"
_RESULTS = msgspec.json.Decoder(Result)

Topic = Literal["plan", "identity", "stop", "faults", "problem", "soak"]


class DeviceStopped(NamedTuple):
    """Why a device runs no more cases."""

    is_lost: bool
    reason: str


class SharedState:
    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self._known: dict[str, Any] = {}  # what this process has written or read, which outlasts the folder
        self._journal: IO[bytes] | None = None  # a line for each result, which any process may append
        self._journal_bytes_read = 0
        with self._noting_trouble():
            self._journal = cleanup.enter_context((folder / "journal").open("a+b", buffering=0))

    @classmethod
    def begin(cls, cleanup: contextlib.ExitStack) -> "SharedState":
        """Makes a new run's folder, which lasts until the cleanup."""
        with contextlib.suppress(OSError):
            folder = cleanup.enter_context(run_folder.new())
            (folder / _INTACT).touch()
            return cls(folder, cleanup)
        return cls(Path(os.devnull), cleanup)  # which holds nothing, and so has a problem

    @property
    def problem(self) -> str:
        """Why the processes can no longer rely on the folder, if they cannot."""
        return "" if os.path.exists(f"{self.folder}/{_INTACT}") else _PROBLEM

    def add_result(self, result: Result) -> None:
        line = f"{encoded(result)}\n".encode()
        with self._noting_trouble():
            if not self._journal or self._journal.write(line) < len(line):
                raise OSError

    def new_results(self) -> list[Result]:
        """The results that any process has added since the last call."""
        with self._noting_trouble():
            if self._journal:
                file, start = self._journal.fileno(), self._journal_bytes_read
                lines, end, _ = os.pread(file, os.fstat(file).st_size - start, start).rpartition(b"\n")
                self._journal_bytes_read += len(lines + end)
                return list(self._decoded(lines.splitlines()))
        return []

    def _decoded(self, lines: list[bytes]) -> Iterator[Result]:
        for line in lines:
            try:
                yield _RESULTS.decode(line)
            except ValueError:
                self._note_trouble()

    def note(self, device: str, topic: Topic, value: object) -> None:
        self._known[f"{device}.{topic}"] = value
        with self._noting_trouble():
            write_atomically(self.folder / f"{device}.{topic}", encoded(value).encode())

    def noted(self, device: str, topic: Topic, kind: Any = Any) -> Any:
        """The latest note, as a value of the type `kind`, or None."""
        name = f"{device}.{topic}"
        if os.path.exists(path := f"{self.folder}/{name}"):
            with self._noting_trouble():
                self._known[name] = msgspec.json.decode(Path(path).read_bytes(), type=kind)
        return self._known.get(name)

    def plan(self, device: str) -> Plan | None:
        """The plan of the session whose first device this is, once it has collected."""
        plan: Plan | None = self._known.get(f"{device}.plan") or self.noted(device, "plan", Plan)
        return plan

    def stop(self, device: str, stop: DeviceStopped) -> None:
        if not self.stopped(device):
            self.note(device, "stop", stop)

    def stopped(self, device: str) -> DeviceStopped | None:
        return self.noted(device, "stop", DeviceStopped) or (
            DeviceStopped(False, problem) if (problem := self.problem) else None
        )

    def add_fault(self, device: str, kernel: str, kind: str, in_conjecture: bool) -> None:
        with contextlib.suppress(UnusableEnvironment), self.lock_file(f"{device}.faulting") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.note(device, "faults", [*self.faults(device), (kernel, kind, in_conjecture)])

    def faults(self, device: str) -> list[tuple[str, str, bool]]:
        return self.noted(device, "faults", list[tuple[str, str, bool]]) or []

    def lock_file(self, name: str) -> IO[bytes]:
        with self._noting_trouble():
            return (self.folder / name).open("wb")
        raise UnusableEnvironment(_PROBLEM)

    @contextlib.contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError):
            self._note_trouble()

    def _note_trouble(self) -> None:
        with contextlib.suppress(OSError):
            (self.folder / _INTACT).unlink()
