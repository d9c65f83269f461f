"""Branches, exits, and the instructions that only affect timing."""

from collections.abc import Iterator

from blackwell_cts.model.checks.ordering import PRIMARY_ENDED, Clock
from blackwell_cts.model.checks.release_sets import ReleaseSet
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.machine.lanes import lane_bits
from blackwell_cts.model.machine.program import EXIT, Jump, Step, Wait
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import Label


def _label(op: Op, position: int) -> Label:
    label = op.operands[position]
    assert isinstance(label, Label)
    return label


@instruction("bra")
def bra(op: Op) -> Step:
    op.skip("uni")
    pc = op.symbols.label(_label(op, 0))
    op.successors = [pc]
    return lambda warp: {pc: warp.active}


@instruction("brx.idx")
def brx(op: Op) -> Step:
    op.skip("uni")
    targets = op.successors = [op.symbols.label(label) for label in _label(op, 1).targets]
    read = op.source(0, "u32")

    def step(warp: Warp) -> Jump:
        indices = read(warp)
        jump = dict.fromkeys(targets, 0)
        for index in set(warp.pick(indices).tolist()):
            if index >= len(targets):
                warp.fault("illegal-instruction", f"branches to entry {index} of a list of {len(targets)}")
            jump[targets[index]] |= lane_bits(indices == index) & warp.active
        return jump

    return step


@instruction("exit", "ret")
def exit_(op: Op) -> Step:
    op.skip("uni")
    op.successors = []
    return lambda warp: {EXIT: warp.active}


@instruction("trap", "brkpt")
def trap(op: Op) -> Step:
    op.successors = []

    def step(warp: Warp) -> None:
        if warp.block.mbarriers.is_polling(warp) and (deadlock := warp.grid.stalled()):
            raise deadlock  # a bounded wait has given up
        warp.fault("trap", "executes a trap")

    return step


@instruction("nanosleep")
def nanosleep(op: Op) -> Step:
    read = op.source(0, op.need("u32"))

    def step(warp: Warp) -> None:
        warp.grid.timer += int(warp.pick(read(warp)).max())
        warp.budget = 0

    return step


@instruction("setmaxnreg")
def setmaxnreg(op: Op) -> Step:
    grows, _, count = op.need("inc", "dec") == "inc", op.need("u32"), op.immediate(0)
    op.aligned()

    def step(warp: Warp) -> Iterator[Wait] | None:
        pool = warp.block.register_pool
        return pool.resize(warp, count, grows) if pool else None

    return step


@instruction("griddepcontrol")
def griddepcontrol(op: Op) -> Step:
    """A primary grid has always ended before its dependent starts, so a wait only orders."""
    waits = op.need("wait", "launch_dependents") == "wait"

    def step(warp: Warp) -> None:
        if waits and warp.grid.launch.is_dependent:
            warp.timeline.acquire(Clock(remote={PRIMARY_ENDED: ReleaseSet.of(0)}), warp.active)

    return step
