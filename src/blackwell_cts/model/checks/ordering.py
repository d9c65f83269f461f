"""What is ordered before what, as vector clocks.

An agent is anything with a timeline: a warp, an mbarrier (one tick a phase), or the stream of tcgen05 operations
that one thread issues. A clock says how far along each timeline its holder knows things to be, in several views,
because the ISA's fences each order something different.

Agents are numbered within their cluster, so a clock does not grow with the grid. What it knows of other clusters is
a set of their releases.
"""

import enum
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.release_sets import NO_RELEASES, ReleaseSet

TCGEN05_FENCED = 0  # has happened, and its warp then executed tcgen05.fence::before_thread_sync, or a commit
EXECUTED = 1  # has happened; any synchronisation within a cluster carries this, even a relaxed one
VISIBLE = 2  # and its writes can be read; this view and those after it need a release and an acquire
SCOPED = 3  # and every mbarrier on the way was used with a wide enough scope
SHARED_FENCED = 4  # and a proxy fence on shared memory came after it
GLOBAL_FENCED = 5  # and one on global memory
MAP_RELEASED = (6, 7, 8)  # and a releasing one for tensor maps, of at least each `Scope`
INIT_FENCED = 9  # and a fence that covers mbarrier.init
FLUSHED = 10  # and a releasing fence of at least .cluster scope, or among other clusters' releases of .gpu scope
OBSERVED = 11  # only of other clusters' releases: a relaxed read has seen them, and a fence can now acquire them
PRIMARY_ENDED = 12  # only among other clusters' releases, as any set: a griddepcontrol.wait has returned
_VIEWS = 11
_GROWTH = 16  # agents that a clock makes room for at a time

OWN_VIEWS = slice(EXECUTED, SCOPED + 1)  # in which a warp knows its own past
RELAXED_VIEWS = slice(VISIBLE)


class Scope(enum.IntEnum):
    CTA = 0
    CLUSTER = 1
    GPU = 2  # and .sys, since there is one device


class Semantics(NamedTuple):
    """How a strong operation or a fence synchronises."""

    scope: Scope
    acquires: bool = False
    releases: bool = False


class Stamp(NamedTuple):
    agent: int
    time: int


class Clock:
    __slots__ = ("remote", "times")

    def __init__(self, times: Array | None = None, remote: dict[int, ReleaseSet] | None = None) -> None:
        self.times = np.zeros((_VIEWS, _GROWTH), np.int32) if times is None else times
        self.remote = remote or {}  # by view, the releases at .gpu scope; replaced, never changed in place

    def copy(self) -> "Clock":
        return Clock(self.times.copy(), self.remote)

    def knows(self, stamp: Stamp | None, view: int = EXECUTED) -> bool:
        """Whether an event in the same cluster is ordered before this clock. A stamp of None has not happened yet."""
        try:
            return stamp is not None and self.times.item(view, stamp[0]) >= stamp[1]
        except IndexError:
            return False

    def time_of(self, agent: int, view: int = EXECUTED) -> int:
        try:
            return self.times.item(view, agent)
        except IndexError:
            return 0

    def learn(self, stamp: Stamp, *views: int) -> None:
        self._widen(stamp.agent + 1)
        for view in views:
            self.times[view, stamp.agent] = max(stamp.time, self.times.item(view, stamp.agent))

    def join(self, other: "Clock", views: slice | None = None) -> None:
        """Merge `other` into this clock. With `views`, merge only those views, and nothing about other clusters."""
        mine, theirs = self.times, other.times
        if views or mine.size != theirs.size:
            self._widen(theirs.shape[1])
            mine, theirs = self.times[views or slice(None), : theirs.shape[1]], theirs[views or slice(None)]
        np.maximum(mine, theirs, out=mine)
        if other.remote and other.remote is not self.remote and not views:
            self.remote = self.remote | {
                view: releases | self.remote_in(view) for view, releases in other.remote.items()
            }

    def fence(self, *views: int) -> None:
        """Mark every event that this clock knows as fenced, in each of these views."""
        for view in views:
            self.times[view] = self.times[EXECUTED]
        if self.remote:
            self.remote = self.remote | dict.fromkeys(views, self.remote_in(VISIBLE))

    def remote_in(self, view: int) -> ReleaseSet:
        return self.remote.get(view, NO_RELEASES)

    def add_remote(self, view: int, releases: ReleaseSet) -> None:
        if releases:
            self.remote = self.remote | {view: self.remote_in(view) | releases}

    def flushed(self) -> "Clock":
        """The part of this clock that some thread's fence has already released."""
        return Clock(np.minimum(self.times, self.times[FLUSHED]))

    def _widen(self, agents: int) -> None:
        if (missing := agents - self.times.shape[1]) > 0:
            room = np.zeros((_VIEWS, math.ceil(missing / _GROWTH) * _GROWTH), np.int32)
            self.times = np.concatenate((self.times, room), axis=1)


class Exports:
    """One cluster's releases at .gpu scope. Other clusters learn about it only through these."""

    def __init__(self, new_number: Callable[[], int]) -> None:
        self._new_number = new_number  # among the releases of the whole grid
        self.releases: list[tuple[int, Clock]] = []  # each one's number, and what it knew of this cluster
        self.is_of_primary = False  # whether its grid has run, and a dependent grid is running
        self.partial_releases: dict[int, dict[int, Array]] = {}  # by agent, as each warp's `LaneOrder` has them

    def add(self, released: Clock) -> Clock:
        """Note a release. Returns what a warp of any cluster learns by acquiring it."""
        number = self._new_number()
        self.releases.append((number, Clock(released.times.copy())))
        return Clock(remote=released.remote | {VISIBLE: released.remote_in(VISIBLE) | ReleaseSet.of(number)})

    def is_known_through_release(self, clock: Clock, stamp: Stamp, view: int, first: int) -> bool:
        """Whether `clock` knows an event of this cluster through a release whose index is `first` or more."""
        acquired = clock.remote_in(VISIBLE)
        fenced_since = clock.remote_in(view) if view > SCOPED else NO_RELEASES
        for index in range(first, len(self.releases)):
            number, released = self.releases[index]
            if number in acquired and released.knows(stamp, EXECUTED if number in fenced_since else view):
                return True
        return False

    def times_acquired(self, clock: Clock, stamp: Stamp, first: int) -> Iterator[int]:
        """The time of the event's agent at each release, from index `first` on, that tells `clock` of the event."""
        acquired = clock.remote_in(VISIBLE)
        for index in range(first, len(self.releases)):
            number, released = self.releases[index]
            if number in acquired and released.knows(stamp):
                yield released.time_of(stamp.agent)
