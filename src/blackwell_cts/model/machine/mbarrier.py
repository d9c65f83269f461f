"""An mbarrier: its counts, its phases, and what each phase orders."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes, ordering
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.checks.ordering import Clock, Scope, Semantics, Stamp
from blackwell_cts.model.machine.deadlock import name_warps
from blackwell_cts.model.machine.lanes import lane_list, lanes_by_value
from blackwell_cts.model.machine.program import Blame, Instruction, Obstacle, Wait
from blackwell_cts.model.machine.span import find_shared
from blackwell_cts.model.machine.warp import Warp

if TYPE_CHECKING:
    from blackwell_cts.model.machine.block import Block

_SIZE = 8
MAX_COUNT = (1 << 20) - 1
_CONTENTS = b"mbarrier"  # what its eight bytes hold, so that overwriting them shows
_PHASE_OF = operator.attrgetter("phase")


def locate_mbarrier(warp: Warp, space: str, address: int) -> tuple["Block", int]:
    """The block that an mbarrier's address is in, and the offset there."""
    places = warp.block.mbarriers.places
    if not (place := places.get((space, address))):
        place = places[space, address] = find_shared(warp, space, address, _SIZE, _SIZE)
    return place


class MBarrier:
    def __init__(self, warp: Warp, block: "Block", offset: int, count: int) -> None:
        self.block, self.offset = block, offset
        if not 1 <= count <= MAX_COUNT:
            warp.fault("illegal-barrier", f"the arrival count {count} is not from 1 to {MAX_COUNT}")
        self.expected = self.pending = count
        self.pending_bytes = self.phase = 0

        span, contents = block.span(warp, np.array([offset]), _SIZE), np.frombuffer(_CONTENTS, np.uint8)[None]
        self._init = span.store(contents)

        # A barrier that is initialised again continues the timeline of the one before it.
        before = block.mbarriers.at_offset.get(offset)
        self._start: Stamp = before.end_of_phase if before else Stamp(warp.cluster.new_agent(), 0)
        self._clock = Clock()  # all that was released here so far
        self._completed = Clock()  # the same, when the last phase completed
        self._absorbed: Clock | None = None  # the latest release
        self._scoped: Clock | None = None  # what other blocks' threads released here at .cluster scope
        self._scoped_completed: Clock | None = None
        self._causes: list[dict[int, Stamp]] = [{}, {}, {}]  # by agent, what made up this phase and the two before
        self._waits: dict[Warp, tuple[Stamp, Instruction]] = {}  # that returned true during this phase
        self._signals: list[Warp] = []  # who made each arrival and each copy of this phase
        self._signals_before: list[Warp] = []  # and of the last
        self._expected_bytes = 0  # in this phase
        block.mbarriers.at_offset[offset] = self

    def __str__(self) -> str:
        return f"the mbarrier at {self.offset:#x} of {self.block} ({self.state})"

    @property
    def state(self) -> str:
        return f"phase {self.phase}, {self.pending} of {self.expected} arrivals and {self.pending_bytes} bytes pending"

    def obstacle(self) -> Obstacle:
        """Why this phase does not complete. The previous phase shows which warps are likely to be missing."""
        owing = Counter(self._signals_before) - Counter(self._signals)
        reasons = []
        if self.pending:
            reasons.append(f"{self.expected - self.pending} of its {self.expected} arrivals have come")
        if self.pending_bytes:
            landed = self._expected_bytes - self.pending_bytes
            counts = f"it expects {self._expected_bytes} bytes and {landed} have come"
            reasons.append(f"{counts}, which leaves {self.pending_bytes} bytes pending")
        if exited := [warp for warp in owing if not warp.live]:
            reasons.append(f"{name_warps(exited)} signalled phase {self.phase - 1} and then exited")
        name = f"the mbarrier at {self.offset:#x} of {self.block}, initialised at {self._init.instruction.place},"
        blame = Blame.SOME_ARRIVALS if self._signals or exited else Blame.ALL_ARRIVALS
        text = f"{name} cannot complete phase {self.phase}: {'; '.join(reasons)}"
        return Obstacle(text, blame if self.pending else Blame.BYTES, owing)

    @property
    def end_of_phase(self) -> Stamp:
        return Stamp(self._start.agent, self._start.time + self.phase + 1)

    @staticmethod
    def at(warp: Warp, block: "Block", offset: int, asynchronous: bool = False) -> "MBarrier":
        """The barrier at an offset, after checking that it is initialised for `warp`, or for its TMA copy."""
        barrier, clock = block.mbarriers.at_offset.get(offset), warp.timeline.clock

        def name() -> str:
            return f"the mbarrier at {offset:#x} of {block}"

        if barrier is None:
            warp.fault("uninitialised-barrier", f"{name()} has not been initialised")
        if block.shared.data[offset : offset + _SIZE].tobytes() != _CONTENTS:
            warp.fault("uninitialised-barrier", f"{name()} has been invalidated or overwritten")
        if not clock.knows(barrier._init.finished):
            warp.fault("uninitialised-barrier", f"uses {name()}, but nothing orders that after the\n{barrier._init}")
        if asynchronous and not clock.knows(barrier._init.finished, ordering.INIT_FENCED):
            init = barrier._init
            warp.report(
                causes.INIT_UNFENCED,
                lambda: f"signals {name()}, with no fence after the\n{init}",
                other=init.instruction,
            )
        return barrier

    def invalidate(self, warp: Warp) -> None:
        for waiter, (when, wait) in self._waits.items():
            if not warp.timeline.clock.knows(when):
                text = f"invalidates {self}, but nothing orders that after the\nwait by {waiter} at {wait}"
                warp.fault("uninitialised-barrier", text)
        self.block.shared.data[self.offset : self.offset + _SIZE] = 0

    def expect_bytes(self, warp: Warp, size: int) -> None:
        self.pending_bytes += size
        self._expected_bytes += max(size, 0)
        if abs(self.pending_bytes) > MAX_COUNT:
            warp.fault("illegal-barrier", f"the byte count of {self} is beyond {MAX_COUNT}")
        self._complete_phase_if_done(warp)

    def released_by(self, warp: Warp, semantics: Semantics) -> Clock:
        """The clock that an operation on this barrier releases. Hardware takes any scope, though the ISA does not."""
        released = warp.timeline.released(semantics, Scope.CTA)
        if warp.block is not self.block:
            released.times[ordering.SCOPED] = 0
            self._scoped = self._scoped or Clock()
            self._scoped.join(warp.timeline.released(semantics, Scope.CLUSTER))
        return released

    def arrive(self, warp: Warp, count: int, released: Clock, cause: Stamp) -> None:
        if not 1 <= count <= self.pending:
            warp.fault("illegal-barrier", f"arrives {count} times on {self}")
        self.pending -= count
        self._absorb(warp, released, cause)
        self._complete_phase_if_done(warp)

    def complete_bytes(self, warp: Warp, size: int, released: Clock, *accesses: Access) -> None:
        """Count an operation's bytes. Whoever sees this phase complete knows that its accesses are over."""
        for access in accesses:
            access.finish(self.end_of_phase)
        self._absorb(warp, released, self.end_of_phase)
        self.expect_bytes(warp, -size)

    def complete_later(self, warp: Warp, effect: Callable[[], object], size: int, *accesses: Access) -> None:
        """Start an asynchronous operation, which has its effect and then counts `size` bytes here."""
        released = warp.timeline.release(warp.active)

        def complete() -> None:
            effect()
            self.complete_bytes(warp, size, released, *accesses)

        warp.cluster.defer(warp, complete)

    def arrive_after_copies(self, warp: Warp, lanes: int, increments: bool) -> None:
        """Have each lane arrive once its cp.async operations so far are over."""
        copies = warp.groups.unfinished("cp.async", lanes)
        cause, released = warp.timeline.now, warp.timeline.release(warp.active)
        if increments:
            self.pending += lanes.bit_count()

        def complete() -> None:
            self.complete_bytes(warp, 0, released, *copies)
            for _ in lane_list(lanes):
                self.arrive(warp, 1, released, cause)

        warp.cluster.defer(warp, complete)

    def observe(self, warp: Warp, lanes: int, semantics: Semantics) -> None:
        """Note that a wait on this barrier has returned true in these lanes."""
        clock = warp.timeline.clock
        if not all(map(clock.knows, self._causes[2].values())):
            text = f"waits on {self}, but could have come before phase {self.phase - 2} completed, and passed too early"
            warp.report(causes.PHASE_RACE, text)
        warp.timeline.acquire(self._completed, lanes, semantics)
        if self._scoped_completed:
            warp.timeline.acquire(self._scoped_completed, lanes, semantics, Scope.CLUSTER)
        self._waits[warp] = warp.timeline.now, warp.instruction

    def _absorb(self, warp: Warp, released: Clock, cause: Stamp) -> None:
        self._signals.append(warp)
        if released is not self._absorbed:  # the lanes of a warp all release the same
            self._clock.join(released)
            self._absorbed = released
        self._causes[0][cause.agent] = cause
        self.block.cluster.grid.progress += 1

    def _complete_phase_if_done(self, warp: Warp) -> None:
        if self.pending or self.pending_bytes:
            return
        for waiter, (when, wait) in self._waits.items():
            if not self._clock.knows(when):
                text = f"waits on {self}, which could complete again before this wait, and so hang it. That phase ends"
                waiter.report(causes.PHASE_RACE, f"{text} with\n{warp} at {warp.instruction}", wait)
        self._clock.learn(self.end_of_phase, ordering.EXECUTED, ordering.VISIBLE)
        self._completed = self._clock.copy()
        self._scoped_completed = self._scoped and self._scoped.copy()
        self._causes = [{}, *self._causes[:2]]
        self._waits = {}
        self._signals_before, self._signals, self._expected_bytes = self._signals, [], 0
        self.phase += 1
        self.pending = self.expected


LanesOf: TypeAlias = dict[MBarrier, int]  # the lanes that name each mbarrier


def named_mbarriers(warp: Warp, space: str, addresses: Array) -> LanesOf:
    """The mbarriers that the active lanes name, given every lane's address."""
    found = {}
    for address, lanes in lanes_by_value(addresses, warp.active).items():
        block, offset = locate_mbarrier(warp, space, address)
        found[MBarrier.at(warp, block, offset)] = lanes
        if block is not warp.block:
            block.note_smem_access(warp, Access.begin(warp, Unit.THREAD, writes=True))
    return found


class MBarriers:
    """A block's mbarriers, and its warps' polls of them."""

    def __init__(self) -> None:
        self.at_offset: dict[int, MBarrier] = {}
        self.places: dict[tuple[str, int], tuple[Block, int]] = {}  # of those that its warps have named, by address
        self._failed_polls: dict[Warp, dict[Instruction, MBarrier]] = defaultdict(dict)  # since the last that passed

    def is_polling(self, warp: Warp) -> bool:
        return bool(self._failed_polls[warp])

    def poll(
        self,
        warp: Warp,
        find: Callable[[Warp], LanesOf],
        read_odd_lanes: Callable[[Warp], int],
        semantics: Semantics,
    ) -> Generator[Wait, None, int]:
        """Execute test_wait or try_wait. Returns the lanes for which it passes.

        The first failure is returned, so that code which ignores it is found out. A second parks the lanes.
        """
        named, odd = find(warp), read_odd_lanes(warp)
        first, passed, failed = next(iter(named)), _passing_lanes(warp, named, odd), self._failed_polls[warp]
        if not passed and warp.instruction in failed:
            yield _until_a_phase_ends({*named, *failed.values()}, first, odd >> lane_list(named[first])[0] & 1)
            named = find(warp)
            passed = _passing_lanes(warp, named, odd)
        for barrier, lanes in named.items():
            if observers := lanes & passed:
                barrier.observe(warp, observers, semantics)
        if passed:
            failed.clear()
        else:
            failed[warp.instruction] = first
        return passed


def _passing_lanes(warp: Warp, named: LanesOf, odd: int) -> int:
    """The lanes whose phase has completed. `odd` has the lanes that wait for an odd phase."""
    passing = 0
    for barrier, lanes in named.items():
        if barrier.block is not warp.block:
            warp.fault("illegal-barrier", "waits on another block's mbarrier")
        passing |= lanes & (~odd if barrier.phase & 1 else odd)
    return passing


def _until_a_phase_ends(watched: set[MBarrier], first: MBarrier, parity: int) -> Wait:
    phases = sum(map(_PHASE_OF, watched))
    return Wait(
        lambda: sum(map(_PHASE_OF, watched)) != phases,
        lambda: f"for parity {parity} of the mbarrier at {first.offset:#x} ({first.state})",
        first.obstacle,
        is_poll=True,
    )
