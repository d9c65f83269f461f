"""The rule between a grid and the dependent that may start before it ends: 9.7.13.13 of the PTX ISA, griddepcontrol.

The primary's clusters are other clusters like any, until griddepcontrol.wait orders all that they did. Nothing orders a
non-coherent load.
"""

from blackwell_cts.model.checks.access import Access
from blackwell_cts.model.checks.ordering import PRIMARY_ENDED


def may_be_stale(earlier: Access, later: Access) -> bool:
    """Whether `later` is a non-coherent load of what the primary wrote."""
    return later.is_non_coherent and earlier.warp.exports.is_of_primary


def primary_has_ended(earlier: Access, later: Access) -> bool:
    """Whether `earlier` is the primary's, and every lane of `later` comes after a wait: its own or another thread's."""
    if not earlier.warp.exports.is_of_primary:
        return False
    timeline = later.warp.timeline
    return PRIMARY_ENDED in (timeline.clock_behind if later.lanes & timeline.lanes_behind else timeline.clock).remote
