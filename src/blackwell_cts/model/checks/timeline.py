"""One warp's place in the order of events, and what each kind of synchronisation does to it."""

from blackwell_cts.model.checks import ordering
from blackwell_cts.model.checks.lane_order import CONVERGED, SYNCHRONISED, LaneOrder
from blackwell_cts.model.checks.ordering import Clock, Exports, Scope, Semantics, Stamp

BARRIER = Semantics(Scope.CLUSTER, acquires=True, releases=True)


class Timeline:
    def __init__(self, agent: int, lanes: int, exports: Exports) -> None:
        self._exports = exports
        self.now = Stamp(agent, 1)
        self.clock = Clock()
        self.clock.learn(self.now, ordering.EXECUTED, ordering.VISIBLE, ordering.SCOPED)
        self.live = lanes
        self.lane_order = LaneOrder()
        exports.partial_releases[agent] = self.lane_order.partial_releases
        self._at_release_fence: dict[Scope, Clock] = {}  # the clock at the latest fence that reaches so far
        self._exported_at_fence = Clock()
        self._awaiting_fence: dict[Scope, Clock] = {}  # read, but not yet acquired with a scope that wide
        self.at_tcgen05_fence = Clock()  # the clock at the latest tcgen05.fence::after_thread_sync
        self.pipelined_behind = Clock()  # other threads' tcgen05 operations that this warp's own follow
        # Lanes share one clock, except those that have sat out an acquire since they last met the others.
        self.lanes_behind = 0
        self.clock_behind = self.clock

    def tick(self) -> None:
        agent, time = self.now
        self.now = Stamp(agent, time + 1)
        self.clock.times[ordering.OWN_VIEWS, agent] = time + 1

    def meet(self, lanes: int, level: int = SYNCHRONISED) -> None:
        """Note that these lanes execute an instruction that waits for them all."""
        self.lanes_behind &= ~lanes
        if self.lane_order.have_met(level):
            return
        if self.live & ~lanes:
            self.lane_order.meet(lanes & self.live, self.now.time, level)
        else:
            self.lane_order.meet_all(self.now.time, level)
        self.tick()

    # Release and acquire. `reach` is the narrowest scope that holds both parties.

    def released(self, semantics: Semantics, reach: Scope) -> Clock:
        """The clock that a strong write passes on: 8.8, Release and Acquire Patterns. `end_release` must follow."""
        if semantics.releases and semantics.scope >= reach:
            return self.clock.copy()
        released = self.clock.flushed()
        if fenced := self._at_release_fence.get(reach):
            released.join(fenced)
        released.join(self.clock, ordering.RELAXED_VIEWS)
        released.join(self.clock, slice(ordering.INIT_FENCED, ordering.INIT_FENCED + 1))
        return released

    def exported(self, semantics: Semantics) -> Clock | None:
        """The clock that a strong write passes on to other clusters, if any.

        The fence may be another thread's, as when a whole block fences, meets, and lets one thread raise the flag.
        """
        if semantics.releases and semantics.scope is Scope.GPU:
            return self._exports.add(self.clock)
        if not (flushed := self.clock.remote_in(ordering.FLUSHED)):
            return None
        exported = Clock(remote=self._exported_at_fence.remote)
        exported.add_remote(ordering.VISIBLE, flushed)
        return exported

    def end_release(self, lanes: int) -> None:
        self.lane_order.release(lanes, self.now.time)
        self.tick()

    def release(self, lanes: int, semantics: Semantics = BARRIER, reach: Scope = Scope.CLUSTER) -> Clock:
        released = self.released(semantics, reach)
        self.end_release(lanes)
        return released

    def acquire(self, released: Clock, lanes: int, semantics: Semantics = BARRIER, reach: Scope = Scope.CTA) -> None:
        left_out = self.live & ~lanes
        self._leave_behind(left_out)
        acquires = semantics.acquires and semantics.scope >= reach
        self.clock.join(released, None if acquires else ordering.RELAXED_VIEWS)
        if not acquires:
            self._awaiting_fence.setdefault(reach, Clock()).join(released)
            if reach is Scope.GPU:
                self.clock.add_remote(ordering.OBSERVED, released.remote_in(ordering.VISIBLE))
        view, level = (ordering.VISIBLE, SYNCHRONISED) if acquires else (ordering.EXECUTED, CONVERGED)
        self.lane_order.acquire(lanes, released.time_of(self.now.agent, view), level, not left_out)

    def _leave_behind(self, lanes: int) -> None:
        """Note that these lanes take no part in the acquire that follows."""
        if lanes and not self.lanes_behind:
            self.clock_behind = self.clock.copy()
        self.lanes_behind = lanes & self.lanes_behind if self.lanes_behind else lanes

    # Fences

    def fence_memory(self, lanes: int, semantics: Semantics) -> None:
        if semantics.acquires:
            self._fence_acquire(lanes, semantics.scope)
        if semantics.releases:
            self._fence_release(lanes, semantics.scope)

    def _fence_acquire(self, lanes: int, scope: Scope) -> None:
        """Turn earlier relaxed reads into acquires: the warp's own, and those at .gpu scope ordered before it."""
        for reach, observed in self._awaiting_fence.items():
            if reach <= scope:
                self.acquire(observed, lanes)
        if scope is Scope.GPU:
            self.clock.add_remote(ordering.VISIBLE, self.clock.remote_in(ordering.OBSERVED))

    def _fence_release(self, lanes: int, scope: Scope) -> None:
        """Make later relaxed writes release everything that the warp has done or acquired so far."""
        if scope is Scope.GPU:
            self._exported_at_fence = self._exports.add(self.clock)
            self.clock.add_remote(ordering.FLUSHED, self._exported_at_fence.remote[ordering.VISIBLE])
        if scope >= Scope.CLUSTER:
            self.clock.times[ordering.FLUSHED] = self.clock.times[ordering.VISIBLE]
        self._at_release_fence |= dict.fromkeys((reach for reach in Scope if reach <= scope), self.clock.copy())
        self.lane_order.release(lanes, self.now.time, is_fence=True)
        self.tick()

    def fence(self, *views: int) -> None:
        self.clock.fence(*views)
        self.tick()

    def fence_tcgen05_before(self) -> None:
        self.clock.learn(self.now, ordering.TCGEN05_FENCED)
        self.tick()

    def release_at_commit(self, lanes: int, commit: Stamp) -> Clock:
        """The clock that a tcgen05.commit releases: its thread's operations, and those that they queue behind."""
        self.fence_tcgen05_before()
        released = self.release(lanes)
        released.learn(commit, ordering.EXECUTED, ordering.TCGEN05_FENCED)
        released.join(self.pipelined_behind)
        return released

    def fence_tcgen05_after(self) -> None:
        self.at_tcgen05_fence = self.clock.copy()
