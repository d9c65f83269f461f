"""Asynchronous operations that their own warp waits for: cp.async, bulk and wgmma groups, and tcgen05.ld and st."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from blackwell_cts.model.checks.access import Access
from blackwell_cts.model.checks.timeline import Timeline
from blackwell_cts.model.machine.lanes import WARP_SIZE, lane_set

Counts: TypeAlias = tuple[int, ...]  # of groups, in each lane


@dataclass
class _Member:
    lanes: int  # those that have not waited for it yet
    groups: Counts  # the group that it belongs to in each lane
    complete: Callable[[], None] | None
    access: Access


class AsyncGroups:
    """Each thread counts its own groups, so only the lane that started an operation can wait for it.

    Each `family` of operations, such as "cp.async" or "wgmma", has groups of its own.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._committed: dict[str, Counts] = defaultdict(lambda: (0,) * WARP_SIZE)
        self._members: dict[str, list[_Member]] = defaultdict(list)

    def add(self, family: str, lanes: int, complete: Callable[[], None] | None, access: Access) -> None:
        """Put an access in the open group. `complete` performs its effect, if that has not happened yet."""
        self._members[family].append(_Member(lanes, self._committed[family], complete, access))

    def commit(self, family: str, lanes: int) -> None:
        self._committed[family] = _one_more(self._committed[family], lanes)

    def wait(self, family: str, lanes: int, pending: int = 0) -> None:
        """Finish all but the latest `pending` groups."""
        committed = self._committed[family]
        for member in self._members[family]:
            member.lanes &= ~(lanes & _lanes_past(member.groups, committed, pending))
            if not member.lanes:
                member.access.finish(self._timeline.now)
                self._timeline.lane_order.unmet |= member.access.lanes
                if member.complete:
                    member.complete()
        self._members[family] = [member for member in self._members[family] if member.lanes]

    def wait_all(self, family: str, lanes: int) -> None:
        self.commit(family, lanes)
        self.wait(family, lanes)

    def unfinished(self, family: str, lanes: int) -> list[Access]:
        self._members[family] = [member for member in self._members[family] if not member.access.finished]
        return [member.access for member in self._members[family] if member.lanes & lanes]


@functools.lru_cache(maxsize=1024)
def _one_more(counts: Counts, lanes: int) -> Counts:
    return tuple(count + (lanes >> lane & 1) for lane, count in enumerate(counts))


@functools.lru_cache(maxsize=1024)
def _lanes_past(groups: Counts, committed: Counts, pending: int) -> int:
    """The lanes whose group is not among the latest `pending` that they have committed."""
    return lane_set(lane for lane in range(WARP_SIZE) if committed[lane] - groups[lane] > pending)
