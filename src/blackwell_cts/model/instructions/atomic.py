"""atom and red, and the asynchronous stores and reductions."""

import numpy as np

from blackwell_cts.model.checks.access import Strong, Unit
from blackwell_cts.model.checks.ordering import Scope
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import barrier_operand, take_semantics, take_space, vector_source
from blackwell_cts.model.machine.atomics import atomic, reduce_into, release
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span, check_global
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.reductions import OPERATIONS
from blackwell_cts.model.numerics.types import TYPES
from blackwell_cts.model.ptx.syntax import Register


@instruction("atom", "red")
def atom(op: Op) -> Step:
    returns = op.name == "atom"
    at = 1 if returns else 0  # the position of the address
    op.skip("noftz", "v2", "v4", "v8")
    semantics, space = take_semantics(op, "relaxed", Scope.GPU), take_space(op, at)
    operation, type = op.need(*OPERATIONS), op.type()
    address = op.address(at)
    readers = [vector_source(op, at + 1 + index, type) for index in range(2 if operation == "cas" else 1)]
    if operation == "cas":
        op.cas_expects = [op.symbols.register(item) for item in op.items(2) if isinstance(item, Register)]
    writers = [op.destination(item, type) for item in op.items(0)] if returns else []

    def step(warp: Warp) -> None:
        operands = [read(warp) for read in readers]
        span = Span.of_lanes(warp, space, address(warp), operands[0].shape[1])
        old = atomic(span, semantics, op.uses.is_used(op), operation, type, *operands)
        for write, value in zip(writers, warp.spread(old).view(TYPES[type]).T.copy(), strict=False):
            write(warp, value)

    return step


@instruction("st.async", "red.async")
def st_async(op: Op) -> Step:
    if "release" in op.modifiers:
        return _release_to_global(op)
    op.need("mbarrier::complete_tx::bytes")
    op.skip("v2", "v4")
    scope = take_semantics(op, "relaxed", Scope.CLUSTER).scope
    space, operation, type = take_space(op, 0), op.take(*OPERATIONS), op.type()
    address, read, barrier_of = op.address(0), vector_source(op, 1, type), barrier_operand(op, 2, space)

    def start(warp: Warp, lane: int, row: np.ndarray) -> None:
        span, barrier = Span(warp, space, address(warp)[lane : lane + 1], len(row)), barrier_of(warp, lane)
        if span.parts[0][0].block is not barrier.block:
            warp.fault("illegal-instruction", "its address and its mbarrier are in different blocks")
        access = span.begin_write(Unit.ST_ASYNC, Strong(scope, updates=True) if operation else None)
        barrier.complete_later(warp, lambda: reduce_into(span, operation or "exch", type, row[None]), len(row), access)

    def step(warp: Warp) -> None:
        for lane, row in zip(warp.lanes, read(warp), strict=True):
            start(warp, lane, row)

    return step


def _release_to_global(op: Op) -> Step:
    """st.async or red.async with .release, which takes effect at once. ptxas takes more than the ISA's .add."""
    semantics, _ = take_semantics(op, "release", Scope.GPU), op.take("global")
    operation, type = op.need("add") if op.name == "red.async" else "", op.type()
    address, read = op.address(0), vector_source(op, 1, type)

    def step(warp: Warp) -> None:
        rows = read(warp)
        check_global(warp, warp.pick(address(warp)), rows.shape[1])
        span = Span.of_lanes(warp, "global", address(warp), rows.shape[1])
        if operation:
            atomic(span, semantics, False, operation, type, rows)
        else:
            span.store(rows, Strong(semantics.scope))
            release(span, semantics)

    return step
