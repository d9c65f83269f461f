"""Everything that a device can raise."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(eq=False)
class Finding:
    """One distinct misuse in a launch."""

    kind: str
    message: str
    is_warning: bool = False
    count: int = 1  # how often it was met

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class KernelFault(Exception):
    """A kernel faulted, missed its deadline, or misused the hardware in a way that the model finds."""

    def __init__(self, kind: str, message: str, sms: Collection[int] = (), findings: Sequence[Finding] = ()) -> None:
        super().__init__(kind, message, sms)
        self.findings = list(findings) or [Finding(kind, message)]  # all that the launch found, this one first
        self.sms = sorted(sms)  # where it happened, if that is known
        self.copies = len(self.sms)  # how many copies of the grid those SMs ran: an upper bound, until `in_copies`
        self.kind = kind
        self.message = message

    def in_copies(self, copies: Iterable[int]) -> Self:
        """Note which copies of the grid faulted, by their blockIdx.z."""
        self.copies = len(set(copies))
        return self

    def restated(self, kind: str, message: str, findings: Sequence[Finding] = ()) -> "KernelFault":
        """A new fault with another description, on the same SMs and in the same copies of the grid."""
        fault = KernelFault(kind, message, self.sms, findings)
        fault.copies = self.copies
        return fault

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class KernelWarning(UserWarning):
    """A kernel breaks a rule of the PTX ISA that shipping libraries break too."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class KnownIssue(AssertionError):
    """A case has traced a fault to NVIDIA's software. The message names it. The GPU is not to blame."""


class Miscompile(KnownIssue):
    """The compiler's code is wrong. `reduced(device)` is a case with no more code than it takes to show that."""

    def __init__(self, message: str, reduced: Callable[[Any], None]) -> None:
        super().__init__(message)
        self.reduced = reduced


class TensorMapError(ValueError):
    """The driver refused a tensor map with CUDA_ERROR_INVALID_VALUE, or on the model would have."""


class LaunchError(ValueError):
    """A launch's arguments or dimensions do not fit the kernel. Nothing ran."""


class CompileError(Exception):
    """NVRTC or ptxas refused the code. The message holds its log."""


class UnsupportedInstruction(Exception):
    """The PTX is legal but the model does not implement it, so this says nothing about the kernel."""


class UnusableEnvironment(Exception):
    """The machine cannot run the suite (no driver, no GPU, no memory). The message says what to do."""


class DeviceLost(Exception):
    """A GPU no longer runs even a trivial kernel."""


class Incomplete(Exception):
    """A case found nothing wrong but could not do all of its work, so it has neither passed nor failed."""


class ClusterTooLarge(Incomplete):
    """The device cannot hold a cluster of this size, which can happen on a healthy GPU. Nothing ran."""
