"""A cluster of blocks. It is the unit of scheduling, and its warps' vector clocks number their agents alike."""

import itertools
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from blackwell_cts.device.signature import Dim3
from blackwell_cts.model.checks.access import Access
from blackwell_cts.model.checks.ordering import Exports
from blackwell_cts.model.machine.barriers import ClusterBarrier
from blackwell_cts.model.machine.block import Block, Sm
from blackwell_cts.model.machine.tmem_loads import TmemLoad
from blackwell_cts.model.machine.warp import Flag, Warp

if TYPE_CHECKING:
    from blackwell_cts.model.machine.grid import Grid

_TURN = 2000  # instructions that a warp runs before the next has its turn


class Cluster:
    def __init__(self, grid: "Grid", origin: Dim3, sms: list[Sm]) -> None:
        self.grid = grid
        self.new_agent = itertools.count().__next__
        self.exports = Exports(grid.releases.__next__)
        x, y, z = grid.launch.cluster
        indices = [(origin[0] + i, origin[1] + j, origin[2] + k) for k in range(z) for j in range(y) for i in range(x)]
        self.blocks = [Block(self, rank, index, sms[rank]) for rank, index in enumerate(indices)]
        self.warps = [warp for block in self.blocks for warp in block.warps]
        self.barrier = ClusterBarrier(self.warps)
        self.flags: dict[int, Flag] = {}  # by generic address, as its own blocks see them
        self.failed_cancels: list[Access] = []  # the responses to each try_cancel that failed
        self.postponed: dict[object, Callable[[], None]] = {}  # reports that depend on what happens later
        self.stores_in_doubt: dict[Access, list[TmemLoad]] = {}  # to SMEM or TMEM, and whose values each holds
        self._in_flight: deque[Callable[[], None]] = deque()

    @property
    def is_running(self) -> bool:
        return bool(self._in_flight) or not all(block.has_exited for block in self.blocks)

    def report_postponed(self) -> None:
        for report in self.postponed.values():
            report()

    def free_arrays(self) -> None:
        """Drop the large arrays now. A cluster's parts refer to each other, so only the cycle collector frees them."""
        for warp in self.warps:
            warp.retire()
        for part in (*self.blocks, self):
            vars(part).clear()

    def defer(self, warp: Warp, effect: Callable[[], None]) -> Callable[[], None]:
        """Queue an asynchronous effect, which happens as late as it can. Returns a way to make it happen now."""
        instruction, pending = warp.instruction, [effect]

        def complete() -> None:
            if pending:
                executing, warp.instruction = warp.instruction, instruction
                pending.pop()()
                warp.instruction = executing

        self._in_flight.append(complete)
        return complete

    def advance(self) -> bool:
        """Give each warp a turn, then complete the oldest asynchronous operation. Returns whether anything moved."""
        warps, turn = self.warps, _TURN
        if shuffle := self.grid.shuffle:
            warps, turn = shuffle.sample(warps, len(warps)), shuffle.choice((1, 30, _TURN))
        moved = False
        for warp in warps:
            if warp.live:
                moved |= warp.run(turn)
        is_any_runnable = any(warp.runnable for warp in warps)
        if not self._in_flight or (moved and not is_any_runnable):
            return moved
        progress = self.grid.progress
        self._in_flight.popleft()()
        while self._in_flight and not is_any_runnable and self.grid.progress == progress:  # no wait can have ended
            self._in_flight.popleft()()
        return True

    def blocks_in(self, warp: Warp, mask: int) -> list[Block]:
        if mask >> len(self.blocks):
            warp.fault(
                "illegal-instruction", f"the mask {mask:#x} names a block beyond the cluster's {len(self.blocks)}"
            )
        return [block for block in self.blocks if mask >> block.rank & 1]

    def has_seen_a_cancel_fail(self, warp: Warp) -> bool:
        return any(warp.timeline.clock.knows(response.finished) for response in self.failed_cancels)
