"""Allocating and freeing TMEM, by one block or by a CTA pair."""

from collections.abc import Generator, Iterator

import numpy as np

from blackwell_cts.model.checks import causes, hazards
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.program import Blame, Obstacle, Wait
from blackwell_cts.model.machine.tmem import COLUMNS, runs_of
from blackwell_cts.model.machine.warp import Warp

_SIZES = (32, 64, 128, 256, 512)


def allocate(warp: Warp, blocks: list[Block], size: int) -> Generator[Wait, None, int]:
    """Wait for `size` columns that are free in all of `blocks`. Returns the first."""
    warp.notify("tcgen05.alloc", cta_group=len(blocks), columns=size)
    tmem = warp.block.tmem
    if size not in _SIZES:
        warp.fault("tmem-bad-size", f"allocates {size} columns")
    if tmem.is_relinquished:
        warp.report(causes.RELINQUISHED, "allocates after the block has relinquished its permit")
    if size > tmem.last_size:
        warp.report(causes.GROWING_ALLOCATION, f"allocates {size} columns after {tmem.last_size}")
    if len(blocks) == 2:
        if not (peer := warp.block.peer(warp)).is_known_to_have_started(warp):
            warp.report(causes.ABSENT_PEER, f"allocates together with {peer}, which may not have started")
        yield from _wait_for_peer(warp, blocks, f"allocate {size} columns")
    yield Wait(
        lambda: bool(tmem.granted) or _first_free_column(blocks, size) is not None,
        lambda: f"for {size} columns of tensor memory",
        lambda: _lack_of_columns(warp, blocks, size),
    )
    if not tmem.granted:
        first = _first_free_column(blocks, size)
        assert first is not None
        for member in blocks:
            member.tmem.pool.is_free[first : first + size] = False
            member.tmem.granted.append(first)
    first = tmem.granted.pop(0)
    tmem.allocate(warp, first, size)
    return first


def free(warp: Warp, blocks: list[Block], first: int, size: int) -> Iterator[Wait]:
    warp.notify("tcgen05.dealloc")
    tmem = warp.block.tmem
    if first not in tmem.allocations:
        tmem.check_not_freed(warp, first)
        warp.fault("tmem-unallocated", f"frees address {first:#x}, where no allocation of this block starts")
    allocation = tmem.allocations[first]
    if size != len(allocation.columns):
        warp.fault("tmem-bad-size", f"frees {size} columns of an allocation of {len(allocation.columns)}")
    cells, access = tmem.cells_of(allocation), Access.begin(warp, Unit.THREAD, writes=True)
    if len(blocks) == 2:
        tmem.last_uses[first] = [allocation.made, *tmem.shadow.accesses(cells)]
        yield from _wait_for_peer(warp, blocks, f"free {size} columns at {first}")
        for use in warp.block.peer(warp).tmem.last_uses[first]:
            if cause := hazards.conflict(use, access, "tmem"):
                text = f"frees the pair's columns, but nothing orders that after the\n{use}"
                has_met = warp.timeline.clock.knows(use.issued)  # so it is a wait that is missing, not a barrier
                warp.report(cause if has_met else causes.PAIR_EARLY_FREE, text, other=use.instruction)
    tmem.shadow.record(access, *runs_of(cells, 1))
    tmem.free(first, access)


def relinquish(warp: Warp) -> None:
    tmem = warp.block.tmem
    tmem.is_relinquished = True
    for allocation in tmem.allocations.values():
        if not warp.timeline.clock.knows(allocation.made.finished):
            warp.report(causes.RELINQUISHED, f"could come before the allocation's\n{allocation.made}")


def _wait_for_peer(warp: Warp, blocks: list[Block], request: str) -> Iterator[Wait]:
    """Wait for the peer CTA to make the same request. The hardware may not block here, so the wait orders nothing."""
    mine = warp.block.tmem.pair_requests
    mine.append(request)
    warp.grid.progress += 1
    turn, queues = len(mine), [block.tmem.pair_requests for block in blocks]
    peer = warp.block.peer(warp)

    def obstacle() -> Obstacle:
        text = f"{warp.block} cannot {request}: its peer, {peer}, {'has exited' if peer.has_exited else 'does not'}"
        return Obstacle(text, Blame.RESOURCE, peer.warps, "Have a warp of each block of the pair execute it.")

    yield Wait(lambda: all(len(queue) >= turn for queue in queues), lambda: f"for the peer to {request} too", obstacle)
    if len({queue[turn - 1] for queue in queues}) > 1:
        warp.fault("tmem-bad-size", f"the pair disagrees: {' and '.join(queue[turn - 1] for queue in queues)}")


def _lack_of_columns(warp: Warp, blocks: list[Block], size: int) -> Obstacle:
    holders = [other for block in blocks for other in block.sm.blocks if other.tmem.allocations]
    return Obstacle(
        f"{warp.block} cannot allocate {size} columns of tensor memory: its SM has {warp.block.tmem.pool.is_free.sum()}"
        f" free, and the rest is held by {' and '.join(map(str, holders))}",
        Blame.RESOURCE,
        [other for holder in holders if holder not in blocks for other in holder.warps],
        f"Free columns before allocating more: the blocks on an SM share {COLUMNS}.",
    )


def _first_free_column(blocks: list[Block], size: int) -> int | None:
    is_free = np.logical_and.reduce([block.tmem.pool.is_free for block in blocks])
    return next((first for first in range(0, COLUMNS - size + 1, 32) if is_free[first : first + size].all()), None)
