"""A thread block (CTA), and the SM that it is resident on."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.device.signature import Dim3
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.checks.map_fences import Acquire
from blackwell_cts.model.checks.ordering import Clock, Stamp
from blackwell_cts.model.checks.shadow import Shadow
from blackwell_cts.model.machine.addresses import SHARED_START, WINDOWS, cluster_address
from blackwell_cts.model.machine.barriers import BlockBarriers
from blackwell_cts.model.machine.lanes import LANE_IDS, WARP_SIZE, lane_bits
from blackwell_cts.model.machine.mbarrier import MBarriers
from blackwell_cts.model.machine.memory import UNINITIALISED, Memory
from blackwell_cts.model.machine.register_pool import RegisterPool
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.tensor_core_state import TensorCoreState
from blackwell_cts.model.machine.tmem import TensorMemory, TensorMemoryPool
from blackwell_cts.model.machine.warp import Flag, Warp

if TYPE_CHECKING:
    from blackwell_cts.model.machine.cluster import Cluster


@dataclass(eq=False)
class Sm:
    index: int
    tmem: TensorMemoryPool = field(default_factory=TensorMemoryPool)
    blocks: "list[Block]" = field(default_factory=list)

    def reset(self) -> None:
        """Drop what a launch that faulted left behind. Tensor memory keeps its contents, as on the hardware."""
        self.blocks.clear()
        self.tmem.is_free[:] = True


class Block:
    def __init__(self, cluster: "Cluster", rank: int, index: Dim3, sm: Sm) -> None:
        self.cluster = cluster
        self.rank: int = rank
        self.index: Dim3 = index
        self.sm: Sm = sm
        start = WINDOWS["shared"] + cluster_address(rank, 0)
        self.shared = Memory.new("shared", start, cluster.grid.shared_size, UNINITIALISED)
        self.shared.first, self.shared.block = SHARED_START, self
        self.fill_with_leftovers(self.shared.data)
        self.shared_shadow = Shadow(
            "shared", len(self.shared.data), lambda at: f"shared address {at - start:#x} of {self}", start
        )
        self.flags: dict[int, Flag] = {}  # by generic address, as its own warps see them
        self.map_acquires: dict[int, list[Acquire]] = defaultdict(list)  # by generic address
        at_entry = cluster.grid.program.registers_at_entry
        self.register_pool = RegisterPool(at_entry) if at_entry else None
        self.tmem = TensorMemory(self)
        self.tensor_core = TensorCoreState()
        self.mbarriers = MBarriers()
        self.barriers = BlockBarriers()
        self.has_exited = False
        self._must_end_before_exit: list[Access] = []  # asynchronous accesses to its SMEM, and other blocks'

        extent = cluster.grid.launch.block
        self.warps = []
        for first in range(0, math.prod(extent), WARP_SIZE):
            threads = first + LANE_IDS
            ids = (threads % extent[0], threads // extent[0] % extent[1], threads // (extent[0] * extent[1]))
            self.warps.append(Warp(self, first // WARP_SIZE, ids, lane_bits(threads < math.prod(extent))))

    def __str__(self) -> str:
        return f"block {self.index if any(self.index[1:]) else self.index[0]}"

    def fill_with_leftovers(self, unwritten: Array) -> None:
        """Fill unwritten memory with bytes that differ from SM to SM, as on a GPU, if the launch compares SMs."""
        if self.cluster.grid.launch.is_copies and self.sm.index:
            leftovers = np.random.default_rng(self.sm.index).bytes(unwritten.nbytes)
            unwritten[...] = np.frombuffer(leftovers, unwritten.dtype).reshape(unwritten.shape)

    def peer(self, warp: Warp) -> "Block":
        """The other block of this one's CTA pair."""
        if self.rank ^ 1 >= len(self.cluster.blocks):
            warp.fault("illegal-instruction", f"{self} has no peer: .cta_group::2 needs a cluster of an even size")
        return self.cluster.blocks[self.rank ^ 1]

    def span(self, warp: Warp, offsets: Array, width: int) -> Span:
        """Parts of this block's shared memory, as `warp` accesses them."""
        return Span(warp, "shared::cluster", offsets + cluster_address(self.rank, 0), width)

    def is_known_to_have_started(self, warp: Warp) -> bool:
        return any(warp.timeline.clock.knows(Stamp(own.timeline.now.agent, 1)) for own in self.warps)

    def note_smem_access(self, warp: Warp, access: Access) -> None:
        """Note an access to this block's shared memory. The block must not exit until the access is over."""
        if warp.block is not self and (self.has_exited or not self.is_known_to_have_started(warp)):
            state = "has exited" if self.has_exited else "may not have started"
            warp.report(causes.ABSENT_BLOCK, f"uses the shared memory of {self}, which {state}")
        if warp.block is not self or access.unit is not Unit.THREAD:
            self._must_end_before_exit.append(access)

    def warp_exited(self, exited: Warp) -> None:
        self.cluster.grid.progress += 1
        self.barriers.settle(self.warps)
        self.cluster.barrier.note_exit(exited)
        if not any(warp.live for warp in self.warps):
            self._exit()

    def _exit(self) -> None:
        self.has_exited = True
        self.sm.blocks.remove(self)
        known = Clock()
        for warp in self.warps:
            known.join(warp.timeline.clock)
        for access in self._must_end_before_exit:
            if not access.precedes(self.warps[0], clock=known):
                text = f"may still be using the shared memory of {self} when that exits"
                cause = causes.EXIT_DURING_STORE if access.is_bulk_store else causes.EXIT_IN_FLIGHT
                access.warp.report(cause, text, access.instruction)
        if uneven := self.tensor_core.uneven_warpgroup():
            index, group = uneven
            self.warps[index].fault("partial-warp", f"warps {group[0]} to {group[-1]} did not all execute each wgmma")
        self.tmem.check_all_freed()
