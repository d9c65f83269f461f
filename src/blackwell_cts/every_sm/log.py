"""Where one case's launches ran, for the plugin to report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from blackwell_cts.arrays import Array
from blackwell_cts.device import Buffer
from blackwell_cts.wrong_results import WrongResults


@dataclass
class SmLog:
    one_copy: bool = False  # the case has asked not to be copied
    few_copies: bool = False  # two copies will do, because the model is there only to check the kernel
    reruns: bool = True  # whether a launch is repeated after a disagreement, to see if that comes back
    substitute_outputs: tuple[int, list[Array]] | None = None  # in a replay: a launch's number, and its outputs
    launcher: Callable[..., float] | None = None  # if set, `launch_on_every_sm` only calls this
    timed: tuple[Buffer, float] | None = None  # each SM's `Timing`, and how far from the median its cycles may be

    launches: int = 0
    is_copied: bool = False
    cluster: int = 1  # the most blocks in a cluster
    reached: set[int] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    shortfall: str = ""  # how a launch missed SMs that it should have reached
    faulted: list[int] = field(default_factory=list)
    fault_is_local: bool = False  # whether other SMs did the same work without that fault
    fault_is_partial: bool = False  # whether any copy is known to have escaped it
    checked: dict[str, int] = field(default_factory=dict)  # how many results the screen compared, by unit
    wrong_results: list[WrongResults] = field(default_factory=list)

    @property
    def faulted_groups(self) -> list[list[int]]:
        """The SMs that faulted, each as a group of one. With clusters they cannot be told apart, so are one group."""
        return [self.faulted] if self.cluster > 1 else [[sm] for sm in self.faulted]


_logs: list[SmLog] = []


@contextmanager
def recording(log: SmLog) -> Iterator[SmLog]:
    _logs.append(log)
    try:
        yield log
    finally:
        _logs.pop()


def current() -> SmLog | None:
    return _logs[-1] if _logs else None
