"""The rules for two accesses to shared or global memory, warp against warp. `hazards` gives their order.

Each cites its section of the PTX ISA, https://docs.nvidia.com/cuda/parallel-thread-execution/
"""

from blackwell_cts.model.checks import causes, ordering
from blackwell_cts.model.checks.access import GENERIC_PROXY, SAFE, Access, Unit, Verdict, common_scope
from blackwell_cts.model.checks.ordering import Scope

_RACES = {Scope.CTA: causes.RACE, Scope.CLUSTER: causes.RACE_OF_BLOCKS, Scope.GPU: causes.RACE_OF_CLUSTERS}


def are_morally_strong(earlier: Access, later: Access) -> bool:
    """8.7, Morally strong operations: both are strong, and each one's scope holds the other's thread."""
    if not (earlier.strong and later.strong):
        return False
    return min(earlier.strong.scope, later.strong.scope) >= common_scope(earlier.warp, later.warp)


def strong_accesses_do_not_race(earlier: Access, later: Access) -> Verdict:
    """8.7.1, Conflict and Data-races."""
    return SAFE if are_morally_strong(earlier, later) else None


def earlier_access_must_be_over(earlier: Access, later: Access) -> Verdict:
    """8.7.1, Conflict and Data-races. By 8.9.1.1, program order does not cover an asynchronous operation."""
    if earlier.precedes(later.warp):
        return None
    if earlier.warp.exports.is_of_primary:
        return causes.BEFORE_GRID_WAIT
    if earlier.strong and later.strong:
        return causes.NARROW_ATOMIC
    between = common_scope(earlier.warp, later.warp)
    if between is Scope.GPU and earlier.is_released_to(later.warp):
        return causes.NOT_ACQUIRED
    if earlier.unit is Unit.THREAD or (between is Scope.GPU and earlier.finished):
        return _RACES[between]
    if earlier.unit is Unit.TENSOR_MAP:
        return causes.MAP_IN_FLIGHT
    was_waited_for = earlier.finished and earlier.finished.agent == earlier.issued.agent
    return causes.WAITED_ELSEWHERE if was_waited_for else causes.IN_FLIGHT


def cas_checks_its_first_guess(earlier: Access, later: Access) -> bool:
    """Whether one access is an atomic, and the other the plain load before an atom.cas loop: any value will do."""
    guess, update = (later, earlier) if earlier.writes else (earlier, later)
    return guess.is_first_guess and bool(update.strong and update.strong.updates)


def store_the_same_elements(earlier: Access, later: Access) -> bool:
    """Whether both accesses are one instruction's stores of a tensor that Triton replicates over a CTA's threads."""
    is_one_store = later.has_replicas and earlier.instruction is later.instruction
    return is_one_store and common_scope(earlier.warp, later.warp) is Scope.CTA


def completion_is_a_proxy_fence(earlier: Access, later: Access) -> Verdict:
    """9.7.9.25.2 and 9.7.15.4, Async Proxy: an implicit fence follows an operation's completion."""
    return None if earlier.unit in GENERIC_PROXY else SAFE


def write_must_be_released_and_acquired(earlier: Access, later: Access) -> Verdict:
    """8.8, Release and Acquire Patterns: relaxed synchronisation alone makes no write visible."""
    if not earlier.writes or earlier.precedes(later.warp, ordering.VISIBLE):
        return None
    is_own_allocation = earlier.is_allocation and common_scope(earlier.warp, later.warp) is Scope.CTA
    return causes.RELAXED_AFTER_ALLOC if is_own_allocation else causes.RELAXED


def shared_memory_needs_a_proxy_fence(earlier: Access, later: Access) -> Verdict:
    """9.7.9.25.2, Async Proxy, and 9.7.16.6.5, Shared Memory Accesses: fence.proxy.async."""
    return _proxy_fence(earlier, later, ordering.SHARED_FENCED)


def global_memory_needs_a_proxy_fence(earlier: Access, later: Access) -> Verdict:
    """9.7.9.25.2, Async Proxy: fence.proxy.async. `map_fences` has the rules for a tensor map's own proxy."""
    return None if later.unit is Unit.TENSOR_MAP else _proxy_fence(earlier, later, ordering.GLOBAL_FENCED)


def mbarrier_scope_must_hold_both_blocks(earlier: Access, later: Access) -> Verdict:
    """8.9.4, Memory synchronization: the release and the acquire must be morally strong."""
    between_blocks = earlier.writes and earlier.unit is Unit.THREAD and common_scope(earlier.warp, later.warp)
    return causes.NARROW_MBARRIER if between_blocks and not earlier.precedes(later.warp, ordering.SCOPED) else None


def _proxy_fence(earlier: Access, later: Access, view: int) -> Verdict:
    """8.6, Proxies. Compilers fence only where the other proxy reads what was written, and not after cp.async."""
    if later.unit in GENERIC_PROXY or earlier.precedes(later.warp, view):
        return None
    if earlier.unit is Unit.CP_ASYNC and later.unit in (Unit.TCGEN05, Unit.WGMMA):
        return causes.CP_ASYNC_UNFENCED
    reads_what_was_written = earlier.writes and (later.strong or not later.writes)
    return causes.PROXY_FENCE if reads_what_was_written else causes.OVERWRITE_UNFENCED
