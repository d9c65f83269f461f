"""The rules for two accesses to TMEM. `hazards` gives their order. An access by `Unit.THREAD` is a tcgen05.dealloc.

Each cites its part of section 9.7.16.6 of the PTX ISA, the memory consistency model of tcgen05.
"""

from blackwell_cts.model.checks import causes, ordering
from blackwell_cts.model.checks.access import SAFE, Access, Unit, Verdict
from blackwell_cts.model.checks.ordering import Stamp


def one_threads_pipeline_is_in_order(earlier: Access, later: Access) -> Verdict:
    """9.7.16.6.4.1, Pipelined instructions, same thread.

    https://docs.nvidia.com/cuda/parallel-thread-execution/#tcgen05-memory-consistency-model-pipelined-instructions
    """
    if not in_same_stream(earlier, later):
        return None
    if _are_pipelined(earlier, later):
        return SAFE
    return None if earlier.precedes(later.warp) else causes.NOT_PIPELINED


def pipeline_continues_in_another_thread(earlier: Access, later: Access) -> Verdict:
    """9.7.16.6.4.3, Pipelined instructions, different thread: they synchronise, but need not wait for completion.

    Notes that a commit by the later thread now covers the earlier operation too.
    """
    timeline = later.warp.timeline
    if not (earlier.unit is later.unit is Unit.TCGEN05 and earlier.finished and timeline.clock.knows(earlier.issued)):
        return None
    if not _are_pipelined(earlier, later) and earlier.precedes(later.warp):
        return None
    timeline.pipelined_behind.learn(earlier.finished, ordering.EXECUTED, ordering.TCGEN05_FENCED)
    return _thread_sync_fences(later, earlier.issued) if _are_pipelined(earlier, later) else causes.NOT_PIPELINED


def load_must_be_waited_for(earlier: Access, later: Access) -> Verdict:
    """9.7.16.6.4.5, Register dependencies, same thread: only tcgen05.wait::ld orders a load before a write.

    Libraries store back what they loaded, free it, or hand it over once they have stored the values.
    """
    clock = later.warp.timeline.clock
    if earlier.writes or earlier.unit is not Unit.TMEM_REGISTERS or clock.knows(earlier.finished):
        return None
    frees_after_issue = later.unit is Unit.THREAD and clock.knows(earlier.issued)
    if earlier.warp is later.warp or clock.knows(earlier.implied_end) or (frees_after_issue and not earlier.finished):
        return causes.LOAD_NOT_AWAITED
    return causes.LOAD_IN_FLIGHT if not earlier.finished or clock.knows(earlier.issued) else None


def earlier_operation_must_be_over(earlier: Access, later: Access) -> Verdict:
    """9.7.16.6.4.2 and 9.7.16.6.4.4, Non-pipelined instructions: wait for completion, then synchronise."""
    if later.warp.timeline.clock.knows(earlier.finished):
        return None
    if earlier.unit is not Unit.TMEM_REGISTERS or not earlier.finished:
        return causes.IN_FLIGHT
    return causes.WAITED_ELSEWHERE if later.warp.timeline.clock.knows(earlier.issued) else causes.RACE


def hand_over_needs_fences(earlier: Access, later: Access) -> Verdict:
    """9.7.16.6.3, Specialized Inter-thread Synchronization. A free needs none, nor a warp's own load or store.

    https://docs.nvidia.com/cuda/parallel-thread-execution/#tcgen05-memory-consistency-model-inter-thread-sync
    """
    if later.unit is Unit.THREAD or (earlier.warp is later.warp and earlier.unit is Unit.TMEM_REGISTERS):
        return SAFE
    return _thread_sync_fences(later, earlier.finished)


def in_same_stream(earlier: Access, later: Access) -> bool:
    """Whether one thread issued both as tcgen05 operations, so that a commit of the later covers the earlier."""
    if earlier.unit is later.unit is Unit.TCGEN05 and earlier.finished and later.finished:
        return earlier.finished.agent == later.finished.agent
    return False


def _are_pipelined(earlier: Access, later: Access) -> bool:
    """9.7.16.6.2 lists the pairs that stay in order. Compilers rely on every pair."""
    first, second = earlier.pipeline.split()[0], later.pipeline.split()[0]
    if first == second == "mma":
        return earlier.pipeline == later.pipeline  # the same accumulator and shape
    return second == "mma" or (first, second) in (("shift", "cp.4x256b"), ("mma", "shift"))


def _thread_sync_fences(later: Access, event: Stamp | None) -> Verdict:
    """tcgen05.fence::before_thread_sync must follow `event`, and ::after_thread_sync must precede `later`."""
    is_fenced = later.warp.timeline.at_tcgen05_fence.knows(event, ordering.TCGEN05_FENCED)
    return SAFE if is_fenced else causes.TCGEN05_FENCE
