"""What the processes of one run tell each other, through a folder: the plan, halted devices, and turns on a GPU."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Planned(NamedTuple):
    device: str
    family: str
    grade: str
    exclusive: bool


@dataclass(frozen=True)
class Plan:
    """What collection selected. Under xdist only the workers collect, and the verdict needs the list."""

    cases: dict[str, Planned] = field(default_factory=dict)  # by pytest's id
    other_tests: int = 0
    held_back: dict[str, int] = field(default_factory=dict)


class Halt(NamedTuple):
    """Why a device runs no more cases."""

    is_lost: bool
    reason: str


class Board:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def publish(self, plan: Plan) -> None:
        self._post("plan", vars(plan))

    def plan(self) -> Plan:
        if not (posted := self._read("plan")):
            return Plan()
        return Plan(**posted | {"cases": {node_id: Planned(*case) for node_id, case in posted["cases"].items()}})

    def halt(self, device: str, halt: Halt) -> None:
        if not self.halted(device):
            self._post(f"{device}.halt", halt)

    def halted(self, device: str) -> Halt | None:
        posted = self._read(f"{device}.halt")
        return Halt(*posted) if posted else None

    @contextmanager
    def turn(self, device: str, *, alone: bool) -> Iterator[None]:
        """Share a GPU with other workers' cases, or have it alone. A lock ends with its process, however that ends."""
        with self._lock_file(f"{device}.turn") as turn:
            # Whoever waits to be alone holds the door meanwhile, or a stream of short cases would keep it waiting.
            with self._lock_file(f"{device}.door") as door:
                fcntl.flock(door, fcntl.LOCK_EX)
                fcntl.flock(turn, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            yield

    @contextmanager
    def _lock_file(self, name: str) -> Iterator[int]:
        descriptor = os.open(f"{self.folder}/{name}", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _post(self, name: str, value: object) -> None:
        draft = self.folder / f"{name}.{os.getpid()}"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)

    def _read(self, name: str) -> Any:
        path = f"{self.folder}/{name}"
        return json.loads(Path(path).read_text()) if os.path.exists(path) else None
