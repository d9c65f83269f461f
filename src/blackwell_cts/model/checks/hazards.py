"""When two accesses to the same memory conflict.

The verdict depends on what orders the two, not on which came first here, so one run stands for every interleaving.
"""

from collections.abc import Callable

from blackwell_cts.model.checks import lane_rules, memory_rules, ordering, tmem_rules
from blackwell_cts.model.checks.access import SAFE, Access, Verdict
from blackwell_cts.model.checks.lane_order import CONVERGED

_COMMON_RULES = (
    memory_rules.strong_accesses_do_not_race,
    memory_rules.earlier_access_must_be_over,
    memory_rules.completion_is_a_proxy_fence,
    memory_rules.write_must_be_released_and_acquired,
)
_SCOPE_RULE = memory_rules.mbarrier_scope_must_hold_both_blocks

# For each memory, its rules in order. The first that gives a verdict decides.
_RULES: dict[str, tuple[Callable[[Access, Access], Verdict], ...]] = {
    "shared": (*_COMMON_RULES, memory_rules.shared_memory_needs_a_proxy_fence, _SCOPE_RULE),
    "global": (*_COMMON_RULES, memory_rules.global_memory_needs_a_proxy_fence, _SCOPE_RULE),
    "tmem": (
        tmem_rules.one_threads_pipeline_is_in_order,
        tmem_rules.pipeline_continues_in_another_thread,
        tmem_rules.load_must_be_waited_for,
        tmem_rules.earlier_operation_must_be_over,
        tmem_rules.hand_over_needs_fences,
    ),
}


def conflict(earlier: Access, later: Access, space: str) -> Verdict:
    """The cause of a finding, if any, for two warps' accesses to one cell of which at least one writes."""
    for rule in _RULES[space]:
        if verdict := rule(earlier, later):
            return None if verdict is SAFE else verdict
    return None


def observes(later: Access, earlier: Access) -> bool:
    """8.9.2, Observation Order: a strong write precedes whatever follows a strong read of it, with no fence."""
    return bool(later.strong and later.strong.observes) and memory_rules.are_morally_strong(earlier, later)


def supersedes(later: Access, earlier: Access) -> bool:
    """Whether whatever is ordered after `later` is then safe from `earlier`, which can be forgotten."""
    if not later.writes and (earlier.writes or earlier.unit is not later.unit):
        return False
    if later.strong:
        if not earlier.strong or earlier.strong.scope < later.strong.scope:
            return False
        if later.writes and earlier.writes and observes(later, earlier):
            return True
    if earlier.warp.exports is not later.warp.exports:
        return later.writes and earlier.precedes(later.warp, ordering.VISIBLE)
    if tmem_rules.in_same_stream(earlier, later) or later.warp.timeline.clock.knows(earlier.implied_end):
        return True
    return earlier.precedes(later.warp) and (later.writes or not is_by_other_lanes(earlier, later))


def is_by_other_lanes(earlier: Access, later: Access) -> bool:
    """Whether the same warp made `earlier`, perhaps in other lanes, and its lanes have not all met since."""
    if earlier.warp is not later.warp or not earlier.footprint:
        return False
    has_met = earlier.issued.time <= later.warp.timeline.lane_order.floors[CONVERGED]
    return not has_met and not lane_rules.have_same_footprint(earlier, later)
