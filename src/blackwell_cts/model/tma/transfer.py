"""Starting a bulk transfer, and completing it later on its mbarriers or in its bulk group."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.access import Access, Strong, Unit
from blackwell_cts.model.checks.ordering import Scope
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.mbarrier import MBarrier
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.tma.chunks import CHUNK, Chunks

READS, WRITES = "bulk reads", "bulk writes"  # each bulk group is two, which `.read` tells apart

Deliver: TypeAlias = Callable[[Span], None]
Destinations: TypeAlias = dict[Block, MBarrier]


def destinations(
    warp: Warp, block: Block, barrier: tuple[Block, int], multicast: int | None, for_pair: bool
) -> Destinations:
    """The blocks that a copy to `block` really goes to, and the mbarrier that each signals.

    `barrier` is the block and offset that the instruction names. With `.cta_group::2`, each destination signals
    whichever block of its pair has the same parity of rank as that one.
    """
    owner, offset = barrier
    if multicast is not None:
        blocks = warp.cluster.blocks_in(warp, multicast)
    elif owner is block or (for_pair and owner.rank == block.rank ^ 1):
        blocks = [block]
    else:
        warp.fault("illegal-instruction", f"copies to {block}, but signals a barrier of {owner}")
    if for_pair:
        warp.notify("cta_group::2 copy", barrier_owner=owner, is_multicast=multicast is not None)
    signalled = [to.peer(warp) if for_pair and to.rank % 2 != owner.rank % 2 else to for to in blocks]
    return {to: MBarrier.at(warp, at, offset, asynchronous=True) for to, at in zip(blocks, signalled, strict=True)}


def start_load(
    warp: Warp, source: Span, offsets: Array, to: Destinations, deliver: Deliver, size: int, *reads: Access
) -> None:
    """Fill the chunks at `offsets` in each block, and count `size` bytes on its barrier. `reads` end then too."""
    read = source.begin_read(Unit.BULK)

    def start(span: Span, barrier: MBarrier) -> None:
        barrier.complete_later(warp, lambda: deliver(span), size, *reads, read, _record_write(warp, span))

    for block, barrier in to.items():
        start(block.span(warp, offsets, CHUNK), barrier)


def start_store(warp: Warp, lanes: int, source: Span, to: Span, deliver: Deliver) -> None:
    read, write = source.begin_read(Unit.BULK), _record_write(warp, to)
    read.is_bulk_store = True
    complete = warp.cluster.defer(warp, lambda: deliver(to))
    warp.groups.add(READS, lanes, complete, read)
    warp.groups.add(WRITES, lanes, complete, write)


def _record_write(warp: Warp, span: Span) -> Access:
    reduces = warp.instruction.opcode.startswith("cp.reduce")
    return span.begin_write(Unit.BULK, Strong(Scope.GPU, updates=True) if reduces else None)


def global_span(warp: Warp, box: Chunks, reads: bool) -> Span:
    """The chunks that are at least partly inside the tensor. A read needs only those parts to exist."""
    if box.is_whole:
        return Span(warp, "global", box.addresses, CHUNK)
    addresses, inside = box.addresses[box.inside > 0], box.inside[box.inside > 0]
    if box.size < CHUNK:
        return Span(warp, "global", np.add.outer(addresses, np.arange(0, box.size, 4)).ravel(), 4)
    return Span(warp, "global", addresses, CHUNK, inside if reads else None)
