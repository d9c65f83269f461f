"""What is ordered before what among the lanes of one warp. Times are those of the warp's own timeline."""

import numpy as np

from blackwell_cts.arrays import Array

_LANES = 32
_BITS = np.arange(_LANES)

CONVERGED = 0  # the lanes have met since, if only at a shuffle or a vote
SYNCHRONISED = 1  # and in a way that orders memory


def flags(lanes: int) -> Array:
    chosen: Array = lanes >> _BITS & 1 == 1
    return chosen


class LaneOrder:
    """The order among a warp's lanes. They share one vector clock, which overstates what they know of each other."""

    def __init__(self) -> None:
        self.floors = [0, 0]  # for each level, the time up to which every lane knows every other
        self.unmet = 0  # the lanes that have accessed memory since all last met
        self._known: Array | None = None  # by level, lane and other lane, where that is above the floor
        self._released: Array | int = 0  # for each lane, the time up to which some release has covered it
        self.partial_releases: dict[int, Array] = {}  # the same, at each release that left some lane's access out

    def have_met(self, level: int) -> bool:
        """Whether a meeting of all the lanes would order nothing more."""
        return not self.unmet and self.floors[level] == self.floors[CONVERGED]

    def meet_all(self, time: int, level: int) -> None:
        self.floors[CONVERGED] = self.floors[level] = time
        self.unmet = 0
        if level == SYNCHRONISED:
            self._known = None

    def meet(self, lanes: int, time: int, level: int) -> None:
        known, members = self._matrices()[: level + 1], flags(lanes)
        known[:, members] = np.where(members, time, known[:, members].max(axis=1, keepdims=True))

    def release(self, lanes: int, time: int, is_fence: bool = False) -> None:
        """Note a release by these lanes. A fence passes nothing on by itself, so later releases do not count it."""
        covered: Array | int = time
        if self.unmet & ~lanes:
            members = flags(lanes)
            covered = np.where(members, time, np.maximum(self._released, self.floors[CONVERGED]))
            if self._known is not None:
                covered = np.maximum(covered, self._known[CONVERGED, members].max(axis=0))
            self.partial_releases[time] = covered
        if not is_fence:
            self._released = covered

    def acquire(self, lanes: int, time: int, level: int, are_all: bool) -> None:
        """Note that these lanes have acquired their own warp's release at `time`, through an mbarrier or a flag."""
        if time <= self.floors[level]:
            return
        if are_all and level == SYNCHRONISED and time not in self.partial_releases:
            self.floors[level], self.floors[CONVERGED] = time, max(time, self.floors[CONVERGED])
        else:
            known, members = self._matrices()[: level + 1], flags(lanes)
            known[:, members] = np.maximum(known[:, members], self.partial_releases.get(time, time))

    def knows(self, time: int, level: int) -> Array:
        """A matrix of whether lane i knows what lane j did at `time`, which must be above the floor."""
        itself = np.eye(_LANES, dtype=bool)
        return itself if self._known is None else itself | (self._known[level] >= time)

    def _matrices(self) -> Array:
        if self._known is None:
            self._known = np.zeros((2, _LANES, _LANES), np.int32)
        return self._known
