"""A block's named barriers, and the cluster barrier. Both count warps, not threads."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field

from blackwell_cts.model.checks.ordering import Clock, Scope, Semantics
from blackwell_cts.model.machine.deadlock import name_warps
from blackwell_cts.model.machine.lanes import ALL_LANES, WARP_SIZE
from blackwell_cts.model.machine.program import Blame, Obstacle, Wait
from blackwell_cts.model.machine.warp import Warp

_NAMED_BARRIERS = 16
_LIVE_LANES = operator.attrgetter("live")


@dataclass(eq=False)
class BarrierPhase:
    """One use of a named barrier or of the cluster barrier."""

    expected: int | None  # warps; None for all that have not exited
    arrived: list[Warp] = field(default_factory=list)
    clock: Clock = field(default_factory=Clock)
    votes: list[bool] = field(default_factory=list)
    is_over: bool = False

    def arrive(self, warp: Warp, released: Clock) -> None:
        self.arrived.append(warp)
        self.clock.join(released)
        warp.grid.progress += 1

    def settle(self, warps: list[Warp]) -> None:
        if self.expected is None:
            self.is_over = not any(map(_LIVE_LANES, set(warps).difference(self.arrived)))
        else:
            self.is_over = len(self.arrived) >= self.expected

    def obstacle(self, name: str, warps: list[Warp]) -> Obstacle:
        absent = [warp for warp in warps if warp.live and warp not in self.arrived]
        if not self.expected:
            why = f"it lacks {name_warps(absent)}"
        else:
            why = f"{len(self.arrived)} of its {self.expected} warps are there"
            if len(self.arrived) + len(absent) < self.expected:
                return Obstacle(f"{name} cannot complete: {why}, and {len(absent)} others are alive", Blame.RESOURCE)
        return Obstacle(f"{name} cannot complete: {why}", Blame.OTHER_WARPS, absent)


class BlockBarriers:
    """The named barriers, and which lanes of a diverged warp have yet to come to a barrier of either sort."""

    def __init__(self) -> None:
        self._named: dict[int, BarrierPhase] = {}
        self._late_lanes: dict[Warp, int] = {}
        self.last_joined: dict[Warp, BarrierPhase] = {}  # where the late lanes find the others

    def note_lanes(self, warp: Warp) -> bool:
        """Note that the active lanes have arrived. Returns whether other lanes have already acted for the warp."""
        late_lanes = self._late_lanes.get(warp, 0)
        are_late = bool(late_lanes & warp.active)
        self._late_lanes[warp] = (late_lanes if are_late else warp.live) & ~warp.active
        return are_late

    def arrive(self, warp: Warp, index: int, threads: int | None) -> BarrierPhase:
        if index >= _NAMED_BARRIERS or (threads is not None and (threads % WARP_SIZE or not threads)):
            warp.fault(
                "illegal-barrier",
                f"barrier {index} for {threads} threads: the index must be below 16, and the threads whole warps",
            )
        warp.timeline.meet(warp.live)
        if self.note_lanes(warp):
            return self.last_joined.get(warp) or self._named[index]
        expected = None if threads is None else threads // WARP_SIZE
        if index not in self._named or self._named[index].is_over:
            self._named[index] = BarrierPhase(expected)
        phase = self.last_joined[warp] = self._named[index]
        everyone = len(warp.block.warps)
        if (phase.expected or everyone) != (expected or everyone):
            warp.fault("illegal-barrier", f"gives barrier {index} a different thread count than {phase.arrived[0]} did")
        phase.arrive(warp, warp.timeline.release(warp.live))
        phase.settle(warp.block.warps)
        return phase

    @staticmethod
    def wait(warp: Warp, index: int, phase: BarrierPhase) -> Iterator[Wait]:
        if not phase.is_over or warp.active != warp.live:
            yield Wait(
                lambda: phase.is_over,
                lambda: f"on barrier {index}",
                lambda: phase.obstacle(f"barrier {index} of {warp.block}", warp.block.warps),
            )
        warp.timeline.acquire(phase.clock, warp.live)

    def settle(self, warps: list[Warp]) -> None:
        for phase in self._named.values():
            phase.settle(warps)


class ClusterBarrier:
    def __init__(self, warps: list[Warp]) -> None:
        self._warps = warps
        self._phase = BarrierPhase(None)
        self._exited_since = Clock()  # of the warps that have exited after arriving at this phase
        self._awaited: dict[Warp, BarrierPhase] = {}  # by the warps that have arrived but not yet waited

    def arrive(self, warp: Warp, relaxed: bool) -> None:
        warp.timeline.meet(warp.live)
        if warp.block.barriers.note_lanes(warp):
            return
        if warp in self._phase.arrived:
            warp.fault("illegal-barrier", "arrives at the cluster barrier twice")
        self._awaited[warp] = self._phase
        self._phase.arrive(warp, warp.timeline.release(warp.live, Semantics(Scope.CLUSTER, releases=not relaxed)))
        self.settle()

    def wait(self, warp: Warp) -> Iterator[Wait]:
        barriers = warp.block.barriers
        joined = barriers.last_joined.get(warp) if barriers.note_lanes(warp) else self._awaited.pop(warp, None)
        phase = barriers.last_joined[warp] = joined or self._phase
        yield Wait(
            lambda: phase.is_over,
            lambda: "on the cluster barrier",
            lambda: phase.obstacle(f"the cluster barrier of {self._warps[0].block}", self._warps),
        )
        warp.timeline.acquire(phase.clock, warp.live)

    def note_exit(self, warp: Warp) -> None:
        """An exit counts as an arrival at the first phase that the warp has not arrived at."""
        released = warp.timeline.release(ALL_LANES)
        (self._exited_since if warp in self._phase.arrived else self._phase.clock).join(released)
        self.settle()

    def settle(self) -> None:
        if self._phase.arrived:
            self._phase.settle(self._warps)
            if self._phase.is_over:
                self._phase, self._exited_since = BarrierPhase(None, clock=self._exited_since), Clock()
