"""The health of a run's GPUs, each followed by a watcher of its own."""

from collections.abc import Iterable

from blackwell_cts import gpu
from blackwell_cts.device import DeviceInfo
from blackwell_cts.health import Health
from blackwell_cts.run.shared_state import SharedState

_MOST_SAMPLES = 300  # over a soak
_KILLED = "the host killed the process that watched its health, so an Xid may have been missed"


class Watch:
    def __init__(self, devices: Iterable[DeviceInfo] = (), soak_seconds: float = 0.0) -> None:
        sample_seconds = max(soak_seconds / _MOST_SAMPLES, 0.5) if soak_seconds else None
        self._watchers = {info.name: gpu.Watcher(info.uuid, sample_seconds) for info in devices if info.is_hardware}

    @property
    def health(self) -> dict[str, Health]:
        """What is known so far of each GPU, by its name."""
        return {name: watcher.health for name, watcher in self._watchers.items()}

    def begin(self, shared: SharedState | None = None) -> None:
        """Waits for each GPU's first snapshot, or its failure, and then lets the run's other processes go on."""
        for name, watcher in self._watchers.items():
            watcher.wait_until_ready()
            if shared:
                shared.note(name, "identity", str(watcher.health.identity))

    def end(self, shared: SharedState | None = None) -> None:
        for watcher in self._watchers.values():
            watcher.stop()
        for name, watcher in self._watchers.items():
            watcher.join()
            if shared and watcher.was_killed:
                shared.note(name, "problem", _KILLED)
