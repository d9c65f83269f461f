"""The mbarrier instructions."""

from collections.abc import Callable, Iterator

import numpy as np

from blackwell_cts.model.checks.ordering import Scope
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import take_semantics, take_space
from blackwell_cts.model.machine.lanes import WARP_SIZE, lane_flags, lane_list, lanes_by_value
from blackwell_cts.model.machine.mbarrier import MAX_COUNT, LanesOf, MBarrier, locate_mbarrier, named_mbarriers
from blackwell_cts.model.machine.program import Step, Wait
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import SINK

_PHASE_BIT = 63  # of the state that an arrival returns; the pending count is in the low bits


def _barriers(op: Op, position: int) -> Callable[[Warp], LanesOf]:
    """Reads the barriers that the active lanes name, with the lanes that name each."""
    op.need("b64")
    space, address = take_space(op, position), op.address(position)
    return lambda warp: named_mbarriers(warp, space, address(warp))


@instruction("mbarrier.init")
def init(op: Op) -> Step:
    op.need("b64")
    space, address, count = take_space(op, 0), op.address(0), op.source(1, "u32")

    def step(warp: Warp) -> None:
        addresses, counts = warp.pick(address(warp)).tolist(), warp.pick(count(warp)).tolist()
        for at, arrivals in dict(zip(addresses, counts, strict=True)).items():
            MBarrier(warp, *locate_mbarrier(warp, space, at), arrivals)

    return step


@instruction("mbarrier.inval")
def inval(op: Op) -> Step:
    op.need("b64")
    space, address = take_space(op, 0), op.address(0)

    def step(warp: Warp) -> None:
        for at in set(warp.pick(address(warp)).tolist()):
            block, offset = locate_mbarrier(warp, space, at)
            if barrier := block.mbarriers.at_offset.get(offset):
                barrier.invalidate(warp)

    return step


@instruction("mbarrier.expect_tx", "mbarrier.complete_tx")
def expect_tx(op: Op) -> Step:
    semantics = take_semantics(op, "relaxed", Scope.CTA)
    barriers, read, completes = _barriers(op, 0), op.scalar(1, "u32"), op.name.endswith("complete_tx")

    def step(warp: Warp) -> None:
        for barrier, lanes in barriers(warp).items():
            for lane in lane_list(lanes):
                size = read(warp, lane)
                barrier.complete_bytes(warp, size if completes else -size, barrier.released_by(warp, semantics))
        warp.timeline.end_release(warp.active)

    return step


@instruction("mbarrier.arrive", "mbarrier.arrive_drop")
def arrive(op: Op) -> Step:
    semantics = take_semantics(op, "release", Scope.CTA)
    expects, no_complete = op.take("expect_tx"), op.take("noComplete")
    barriers, write, drops = _barriers(op, 1), op.destination(0, "b64"), op.name.endswith("drop")
    amount = op.source(2, "u32") if len(op.operands) > 2 else None
    returns_state = op.operands[0] != SINK

    def step(warp: Warp) -> None:
        named, amounts = barriers(warp), amount(warp).tolist() if amount else [1] * WARP_SIZE
        cause, states = warp.timeline.now, np.zeros(WARP_SIZE, np.uint64)
        for barrier, lanes in named.items():
            if returns_state and barrier.block is not warp.block:
                warp.fault("illegal-barrier", f"asks for the state of {barrier}, which is another block's")
            released = barrier.released_by(warp, semantics)
            for lane in lane_list(lanes):
                phase, count = barrier.phase, 1 if expects else amounts[lane]
                states[lane] = (phase & 1) << _PHASE_BIT | barrier.pending
                if expects:
                    barrier.expect_bytes(warp, amounts[lane])
                if drops:
                    barrier.expected -= count
                barrier.arrive(warp, count, released, cause)
                if no_complete and barrier.phase != phase:
                    warp.fault("illegal-barrier", f"a .noComplete arrival completes {barrier}")
        warp.timeline.end_release(warp.active)
        write(warp, states)

    return step


@instruction("mbarrier.pending_count")
def pending_count(op: Op) -> Step:
    return op.compute(lambda state: state & MAX_COUNT, "u32", op.need("b64"))


@instruction("mbarrier.test_wait", "mbarrier.try_wait")
def wait(op: Op) -> Step:
    semantics, by_parity = take_semantics(op, "acquire", Scope.CTA), op.take("parity")
    barriers, write, phase = _barriers(op, 1), op.destination(0, "pred"), op.source(2, "u32" if by_parity else "u64")
    parity_bit = 1 if by_parity else 1 << _PHASE_BIT

    def odd_lanes(warp: Warp) -> int:
        return sum(lanes for value, lanes in lanes_by_value(phase(warp), warp.active).items() if value & parity_bit)

    def step(warp: Warp) -> Iterator[Wait]:
        passed = yield from warp.block.mbarriers.poll(warp, barriers, odd_lanes, semantics)
        write(warp, lane_flags(passed))

    return step


@instruction("cp.async.mbarrier.arrive")
def cp_async_arrive(op: Op) -> Step:
    increments, barriers = not op.take("noinc"), _barriers(op, 0)

    def step(warp: Warp) -> None:
        for barrier, lanes in barriers(warp).items():
            barrier.arrive_after_copies(warp, lanes, increments)

    return step
