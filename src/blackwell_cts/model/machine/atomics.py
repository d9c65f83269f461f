"""Strong accesses: read-modify-write, and the ordering that they carry."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.access import Strong, Unit
from blackwell_cts.model.checks.ordering import Scope, Semantics
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.warp import Flag
from blackwell_cts.model.numerics.reductions import combine
from blackwell_cts.model.numerics.types import TYPES

_SPIN_COST = 500  # a strong read may be waiting for another warp, so it shortens this one's turn


def reduce_into(span: Span, operation: str, type: str, *operands: Array, flushes: bool = True) -> Array:
    """Combine a row of bytes into each of the span's addresses, in order, and return the rows that were there.

    With `flushes`, an f32 sum in global memory takes subnormals as zero.
    """
    dtype, width = TYPES[type.removesuffix("x2")], span.width
    old = np.empty((span.count, width), np.uint8)
    for memory, which, rows in span.parts:
        table, indices = memory.data.reshape(-1, width), np.arange(span.count)[which]
        for chosen in _rounds(rows):
            at, places = indices[chosen], rows[chosen]
            old[at] = table[places]
            values = [operand[at].view(dtype) for operand in (old, *operands)]
            table[places] = combine(operation, memory.space, flushes, *values).view(np.uint8)
    return old


def _rounds(rows: Array) -> list[Array]:
    """The positions of each row's first occurrence, then of each row's second occurrence, and so on."""
    rounds: dict[int, list[int]] = defaultdict(list)
    seen: dict[int, int] = defaultdict(int)
    for position, row in enumerate(rows.tolist()):
        rounds[seen[row]].append(position)
        seen[row] += 1
    return [np.array(positions) for positions in rounds.values()]


def atomic(span: Span, semantics: Semantics, observes: bool, operation: str, type: str, *operands: Array) -> Array:
    """`atom` or `red`. Returns the rows that were there, which the thread `observes` only if it uses them."""
    span.begin_write(Unit.THREAD, Strong(semantics.scope, observes, updates=True))
    if observes or semantics.acquires:  # 8.11.1: a reduction forms no acquire pattern
        acquire(span, semantics)
    release(span, semantics, updates=True)
    return reduce_into(span, operation, type, *operands)


def acquire(span: Span, semantics: Semantics) -> None:
    """A strong read learns what was released at its addresses."""
    warp, addresses = span.warp, _addresses(span)
    warp.budget -= _SPIN_COST
    for reach, flags in _flags_by_scope(span):
        for released in {flags[address].released for address in addresses if address in flags}:
            warp.timeline.acquire(released, warp.active, semantics, reach)


def release(span: Span, semantics: Semantics, updates: bool = False) -> None:
    """A strong write replaces what was released at its addresses, unless it updates them or follows its own."""
    warp, addresses = span.warp, _addresses(span)
    for reach, flags in _flags_by_scope(span):
        released = warp.timeline.exported(semantics) if reach is Scope.GPU else warp.timeline.released(semantics, reach)
        successors: dict[Flag | None, Flag | None] = {None: Flag(released, warp) if released else None}
        for address in addresses:
            before = flags.pop(address, None)
            if before and not (updates or before.writer is warp):
                before = None
            if before and before not in successors:
                joined = before.released.copy()
                if released:
                    joined.join(released)
                successors[before] = Flag(joined, warp)
            if after := successors[before]:
                flags[address] = after
    warp.timeline.end_release(warp.active)


def _addresses(span: Span) -> set[int]:
    return {memory.start + row * span.width for memory, _, rows in span.parts for row in rows.tolist()}


def _flags_by_scope(span: Span) -> Iterator[tuple[Scope, dict[int, Flag]]]:
    """Each scope that can see this span's flags, with the flags that it sees."""
    warp = span.warp
    yield Scope.CTA, warp.block.flags
    if len(warp.cluster.blocks) > 1:
        yield Scope.CLUSTER, warp.cluster.flags
    if any(memory.space == "global" for memory, _, _ in span.parts):
        yield Scope.GPU, warp.grid.flags
