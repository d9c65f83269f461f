"""The tcgen05 operations that one thread issues, which a commit then tracks."""

from dataclasses import dataclass

from blackwell_cts.model.checks.access import Access, FindExcuse, Unit
from blackwell_cts.model.checks.ordering import Stamp
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.mbarrier import MBarrier
from blackwell_cts.model.machine.warp import Warp


@dataclass(frozen=True, slots=True)
class Operation:
    """One tcgen05.mma, cp or shift that has been issued."""

    warp: Warp
    read: Access
    write: Access

    def read_with(self, find_excuse: FindExcuse) -> Access:
        """A separate read access, for an operand whose conflicts may be excused."""
        read = _access(self.warp, False, self.read.finished, self.read.pipeline)
        read.find_excuse = find_excuse
        return read


def blocks_of_group(warp: Warp, cta_group: int) -> list[Block]:
    """The blocks whose TMEM an operation acts on, the even one first."""
    blocks = [warp.block, warp.block.peer(warp)] if cta_group == 2 else [warp.block]
    return sorted(blocks, key=lambda block: block.rank)


def _next_stamp(warp: Warp, lane: int) -> Stamp:
    streams, thread = warp.block.tensor_core.streams, (warp.index, lane)
    agent, time = streams.get(thread) or (warp.cluster.new_agent(), 0)
    streams[thread] = Stamp(agent, time + 1)
    return streams[thread]


def _access(warp: Warp, writes: bool, finished: Stamp | None, pipeline: str = "") -> Access:
    return Access(warp, warp.instruction, Unit.TCGEN05, writes, warp.timeline.now, finished, None, pipeline)


def issue(warp: Warp, lane: int, pipeline: str) -> Operation:
    finished = _next_stamp(warp, lane)
    return Operation(warp, _access(warp, False, finished, pipeline), _access(warp, True, finished, pipeline))


def commit(warp: Warp, lane: int, blocks: list[Block], offset: int) -> None:
    """Arrive on the mbarrier at `offset` in each block, once the thread's operations so far are over."""
    barriers = [MBarrier.at(warp, block, offset) for block in blocks]
    stamp = _next_stamp(warp, lane)
    for block in blocks:
        if block is not warp.block:
            block.note_smem_access(warp, _access(warp, True, stamp))
    released = warp.timeline.release_at_commit(warp.active, stamp)
    warp.notify("tcgen05.commit", blocks=blocks)

    def complete() -> None:
        for barrier in barriers:
            barrier.arrive(warp, 1, released, stamp)

    warp.cluster.defer(warp, complete)
