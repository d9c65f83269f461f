"""A wrong guess must be cheap. A kernel that keeps faulting a GPU in one way is not launched there again."""

import hashlib
from collections import Counter

from blackwell_cts.device import Kernel
from blackwell_cts.run.shared_state import SharedState

MOST_LIKE_FAULTS = 3


class KernelQuarantined(Exception):
    """The case was not run, and the message says why."""

    def __init__(self, message: str, kernel: str) -> None:
        super().__init__(message)
        self.kernel = kernel


class FaultLimit:
    """The limit as it applies to one of the suite's cases on one GPU. A conjecture's faults stop only conjectures."""

    def __init__(self, shared: SharedState, device: str, grade: str) -> None:
        self._shared = shared
        self._device = device
        self._is_conjecture = grade == "conjecture"
        self._earlier = shared.faults(self._device)
        self._launched: Kernel | None = None

    def before_launch(self, kernel: Kernel) -> None:
        self._launched = kernel
        kinds = Counter(
            kind
            for identity, kind, in_conjecture in self._earlier
            if identity == _identity(kernel) and (self._is_conjecture or not in_conjecture)
        )
        for kind, count in kinds.items():
            if count >= MOST_LIKE_FAULTS:
                name = kernel.signature.name
                times = f"has already faulted in {MOST_LIKE_FAULTS} cases"
                raise KernelQuarantined(f"the kernel {name} {times} on {self._device} ({kind})", _identity(kernel))

    def note_fault(self, kind: str) -> str:
        """Counts a fault against the kernel that was launched last, and returns that kernel's hash."""
        if not self._launched:
            return ""
        self._shared.add_fault(self._device, identity := _identity(self._launched), kind, self._is_conjecture)
        return identity


def _identity(kernel: Kernel) -> str:
    return hashlib.sha256((kernel.signature.name + kernel.module.ptx).encode()).hexdigest()
