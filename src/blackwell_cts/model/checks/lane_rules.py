"""The rules for two accesses that are ordered warp against warp, but perhaps not lane against lane.

By 8.9.1 of the PTX ISA, program order holds within a thread, and by 8.5 the warp is not a scope.
"""

from collections.abc import Callable

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Footprint, Unit, Verdict
from blackwell_cts.model.checks.lane_order import CONVERGED, SYNCHRONISED, flags
from blackwell_cts.model.checks.memory_rules import are_morally_strong

Cells = Callable[[], Array]  # gives the generic addresses of the bytes that both accesses reach


def conflict(earlier: Access, later: Access, cells: Cells) -> Verdict:
    if earlier.warp is later.warp and _ends_in_its_own_lanes(earlier):
        return _lanes_must_synchronise(earlier, later, cells)
    if are_morally_strong(earlier, later):
        return None
    return _every_lane_must_release(earlier, later, cells) or _every_lane_must_acquire(earlier, later, cells)


def _ends_in_its_own_lanes(access: Access) -> bool:
    """Whether only the issuing lanes know that an access is over: it is ordinary, or ends at their group's wait."""
    return access.finished is not None and access.finished.agent == access.issued.agent and not access.other_ends


def _lanes_must_synchronise(earlier: Access, later: Access, cells: Cells) -> Verdict:
    """9.7.13.2, bar.warp.sync. Any meeting keeps a write after an earlier access, but a read needs memory ordered."""
    assert earlier.finished
    order, time = earlier.warp.timeline.lane_order, earlier.finished.time
    level = SYNCHRONISED if not later.writes and later.footprint and earlier.footprint else CONVERGED
    if time <= order.floors[level] or (are_morally_strong(earlier, later) and not _rely_on_lockstep(earlier, later)):
        return None
    if have_same_footprint(earlier, later) and not _lanes_share_bytes(later):
        return None
    first, second, knows = _touching(earlier, cells()), _touching(later, cells()), order.knows(time, level)
    if earlier.footprint and later.footprint:
        overlaps = _overlaps(later, earlier) & first & second[:, None]
        has_one_address = len(later.footprint.starts) == later.lanes.bit_count()
        has_stored_it_all = earlier.writes and has_one_address and earlier.footprint.width >= later.footprint.width
        if has_stored_it_all and (later.writes or not earlier.strong or not earlier.strong.updates):
            overlaps[overlaps.diagonal()] = False  # a lane that stored there too has what the others stored
        is_ordered = not (overlaps & ~knows).any()
    elif earlier.footprint:
        is_ordered = bool(knows[second][:, first].any(axis=0).all())
    else:
        is_ordered = bool(knows[second][:, first].any(axis=1).all())
    if is_ordered:
        return None
    return causes.RACE_PAST_A_SHUFFLE if time <= order.floors[CONVERGED] else causes.RACE_OF_LANES


def _rely_on_lockstep(earlier: Access, later: Access) -> bool:
    """Whether a lane reads another's volatile store without polling, so that nothing makes the store come first."""
    assert earlier.strong
    assert later.strong
    return earlier.strong.is_volatile and later.strong.is_volatile and not (later.writes or later.strong.polls)


def _every_lane_must_release(earlier: Access, later: Access, cells: Cells) -> Verdict:
    """8.8, Release and Acquire Patterns: a release covers its own thread's accesses, and those ordered before it."""
    partial = earlier.warp.exports.partial_releases[earlier.issued.agent]
    if not (partial and earlier.finished and _ends_in_its_own_lanes(earlier)):
        return None
    left_out = None
    for time in earlier.times_acquired_by(later.warp):
        if time not in partial:
            return None
        left_out = partial[time] < earlier.finished.time
        if not (left_out & flags(earlier.lanes)).any():
            return None
    if left_out is None:
        return None
    missed = left_out[_touching(earlier, cells())]
    return causes.LANE_NOT_RELEASED if (missed.any() if earlier.footprint else missed.all()) else None


def _every_lane_must_acquire(earlier: Access, later: Access, cells: Cells) -> Verdict:
    """8.8, Release and Acquire Patterns: an acquire orders its own thread's later accesses."""
    timeline = later.warp.timeline
    if not later.lanes & timeline.lanes_behind or earlier.precedes(later.warp, clock=timeline.clock_behind):
        return None
    if not (_touching(later, cells()) & flags(timeline.lanes_behind)).any():
        return None
    return causes.LANE_NOT_ACQUIRED if earlier.unit is Unit.THREAD else causes.COMPLETION_NOT_ACQUIRED


def racing_lanes(read: Access, write: Access, cells: Array) -> Array:
    """For each lane of `read`, whether it touches any of `cells` that another thread writes."""
    lanes = _touching(read, cells)
    if read.warp is write.warp and read.footprint and write.footprint:
        lanes &= (_overlaps(read, write) & flags(write.lanes) & ~np.eye(32, dtype=bool)).any(axis=1)
    return lanes


def have_same_footprint(earlier: Access, later: Access) -> bool:
    first, second = earlier.footprint, later.footprint
    if earlier.lanes != later.lanes or not (first and second):
        return earlier.lanes == later.lanes and first is second
    return first.width == second.width and first.starts.tobytes() == second.starts.tobytes()


def _lanes_share_bytes(access: Access) -> bool:
    return bool(access.footprint and len(set(access.footprint.starts.tolist())) < len(access.footprint.starts))


def _starts(footprint: Footprint, lanes: int) -> Array:
    """The footprint's addresses, in rows of 32 lanes. An inactive lane gets an address far from any memory."""
    active = footprint.starts.reshape(-1, lanes.bit_count())
    starts = np.full((len(active), 32), -(1 << 62), np.int64)
    starts[:, flags(lanes)] = active
    return starts


def _touching(access: Access, cells: Array) -> Array:
    """For each lane, whether it touches any of `cells`, which are sorted."""
    if not access.footprint:
        return flags(access.lanes)
    starts = _starts(access.footprint, access.lanes)
    touches: Array = np.searchsorted(cells, starts) < np.searchsorted(cells, starts + access.footprint.width)
    return np.asarray(touches.any(axis=0))


def _overlaps(first: Access, second: Access) -> Array:
    """A matrix of whether lane i of `first` and lane j of `second` share a byte."""
    assert first.footprint
    assert second.footprint
    distances = _starts(second.footprint, second.lanes) - _starts(first.footprint, first.lanes)[..., None, None]
    overlaps: Array = (distances < first.footprint.width) & (-distances < second.footprint.width)
    return np.asarray(overlaps.any(axis=(0, 2)))
