"""ld and st, and cache hints."""

import functools
from collections.abc import Callable

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Excuse, Strong, Unit, common_scope
from blackwell_cts.model.checks.lane_rules import racing_lanes
from blackwell_cts.model.checks.ordering import Scope, Semantics
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import (
    CACHE_HINTS,
    SPACES,
    STRONG,
    named_variable,
    take_semantics,
    take_space,
    vector_source,
)
from blackwell_cts.model.decode.vectors import accessed_parts, vector_address
from blackwell_cts.model.machine import atomics
from blackwell_cts.model.machine.lanes import ALL_LANES, WARP_SIZE, lane_bits
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span, find_shared
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.types import TYPES


def _take_strength(op: Op, reads: bool) -> tuple[Strong | None, Semantics]:
    """By 8.4.2 of the ISA, .volatile is .relaxed.sys."""
    is_strong, is_volatile = any(modifier in STRONG for modifier in op.modifiers), "volatile" in op.modifiers
    semantics = take_semantics(op, "relaxed", Scope.GPU)
    return Strong(semantics.scope, observes=reads, is_volatile=is_volatile) if is_strong else None, semantics


def _excuse_of_unused_load(op: Op, load: Access, write: Access, cells: Array) -> Excuse | None:
    """Excuse a racing load that is never stored, as when several threads load an element and one stores it."""
    if common_scope(load.warp, write.warp) is not Scope.CTA or not (stores := op.uses.only_stores(op)):
        return None
    warp = load.warp
    assert isinstance(warp, Warp)
    lanes = ALL_LANES if stores.crosses_lanes else lane_bits(racing_lanes(load, write, cells))
    return Excuse(
        causes.UNUSED_LOAD, (warp, lanes), lambda: not any(warp.stored_by[it] & lanes for it in stores.indices)
    )


@instruction("ld", "ldu")
def ld(op: Op) -> Step:
    is_non_coherent = bool(op.take("nc")) or op.name == "ldu"
    (strong, semantics), space = _take_strength(op, reads=True), take_space(op, 1)
    _, type = op.take("v2", "v4", "v8"), op.type()
    dtype, find_excuse = TYPES[type], functools.partial(_excuse_of_unused_load, op)
    address = vector_address(op, 1, dtype.itemsize * len(op.items(0)))
    parts = accessed_parts(op, 0, type)
    counts = [(offset, len(op.items(part))) for offset, part in parts]
    writers = [op.destination(item, type) for _, part in parts for item in op.items(part)]

    def begin(warp: Warp) -> Access:
        polls = strong and strong.is_volatile and op.uses.feeds_a_branch(op)
        access = Access.begin(warp, Unit.THREAD, False, strong._replace(polls=True) if strong and polls else strong)
        access.is_first_guess, access.is_non_coherent = op.uses.feeds_a_cas(op), is_non_coherent
        access.find_excuse = find_excuse if space == "global" else None
        return access

    def load(warp: Warp) -> list[Array]:
        addresses, values = address(warp), []
        for offset, count in counts:
            span = Span.of_lanes(warp, space, addresses + offset if offset else addresses, dtype.itemsize * count)
            columns = warp.spread(span.load(begin)).view(dtype).T.copy()
            for index in range(count):
                values.append(columns[index])
            if strong:
                atomics.acquire(span, semantics)
        return values

    fetch = _once_in_a_grid(load) if space == "param" and named_variable(op, 1) and not strong else load

    def step(warp: Warp) -> None:
        for index, value in enumerate(fetch(warp)):
            writers[index](warp, value)

    return step


def _once_in_a_grid(load: Callable[[Warp], list[Array]]) -> Callable[[Warp], list[Array]]:
    """Cache the load of a kernel parameter, which is the same for every warp and cannot be written."""

    def fetch(warp: Warp) -> list[Array]:
        loaded, key = warp.grid.loaded_parameters, (warp.instruction, warp.active)
        if key not in loaded:
            loaded[key] = load(warp)
        return loaded[key]

    return fetch


@instruction("st")
def st(op: Op) -> Step:
    (strong, semantics), space = _take_strength(op, reads=False), take_space(op, 0)
    _, type = op.take("v2", "v4", "v8"), op.type()
    address = vector_address(op, 0, TYPES[type].itemsize * len(op.items(1)))
    parts = [(offset, vector_source(op, part, type)) for offset, part in accessed_parts(op, 1, type)]

    def step(warp: Warp) -> None:
        warp.check_not_bypassing()
        addresses = address(warp)
        for offset, read in parts:
            rows = read(warp)
            span = Span.of_lanes(warp, space, addresses + offset if offset else addresses, rows.shape[1])
            span.store(rows, strong)
            if strong:
                atomics.release(span, semantics)
        warp.stored_by[warp.instruction.index] |= warp.active

    return step


@instruction("st.bulk")
def st_bulk(op: Op) -> Step:
    op.skip("weak")
    space, address, size = op.take("shared::cta"), op.scalar(0, "address"), op.scalar(1, "u64")

    def step(warp: Warp) -> None:
        for start, count in {(address(warp, lane), size(warp, lane)) for lane in warp.lanes}:
            if count % 8:
                warp.fault("illegal-instruction", f"the size {count} is not a multiple of 8")
            find_shared(warp, space, start, count, 8)
            Span.contiguous(warp, space, start, count, 8).store(np.zeros((count // 8, 8), np.uint8))

    return step


@instruction("prefetch", "prefetchu", "applypriority")
def prefetch(op: Op) -> Step:
    op.skip("L1", "L2", "tensormap", *SPACES, *CACHE_HINTS)
    return lambda warp: None


@instruction("createpolicy")
def createpolicy(op: Op) -> Step:
    op.skip("fractional", "range", "global", "cvt", "L2", *CACHE_HINTS)
    write = op.destination(0, op.need("b64"))
    return lambda warp: write(warp, np.zeros(WARP_SIZE, np.uint64))
