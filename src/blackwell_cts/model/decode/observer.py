"""The one hook through which a tool sees what the model executes. Set `ModelDevice.observer` to use it."""

from collections.abc import Callable, Iterator
from typing import Protocol

from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.machine.program import Jump, Step, Wait
from blackwell_cts.model.machine.warp import Warp


class Observer(Protocol):
    def watch(self, op: Op) -> Callable[[Warp], None] | None:
        """Called as an instruction is decoded. Returns a function to call after a warp executes it, or None.

        For lanewise arithmetic, which `batches.py` merges and memoizes, one call may stand for many executions,
        and its argument may not be a real warp.
        """

    def notice(self, event: str, warp: Warp, **facts: object) -> None:
        """Called with what an opcode does not show, such as an MMA's descriptors. `Warp.notify` sends the events."""


def observed(step: Step, op: Op, observer: Observer) -> Step:
    if not (callback := observer.watch(op)):
        return step

    def step_and_call(warp: Warp) -> Jump | Iterator[Wait] | None:
        outcome = step(warp)
        callback(warp)
        return outcome

    return step_and_call
