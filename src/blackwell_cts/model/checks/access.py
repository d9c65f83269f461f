"""One access to memory, as the rules see it."""

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, Protocol, TypeAlias

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.findings import Cause
from blackwell_cts.model.checks.log import Site, Text
from blackwell_cts.model.checks.ordering import EXECUTED, OBSERVED, VISIBLE, Clock, Exports, Scope, Stamp
from blackwell_cts.model.checks.timeline import Timeline


class Unit(enum.Enum):
    """The hardware unit that makes an access."""

    THREAD = enum.auto()
    CP_ASYNC = enum.auto()  # asynchronous, but in the generic proxy
    ST_ASYNC = enum.auto()  # likewise; red.async too
    BULK = enum.auto()  # TMA, and the responses of cluster launch control
    TENSOR_MAP = enum.auto()  # a copy's read of its tensor map
    WGMMA = enum.auto()
    TCGEN05 = enum.auto()  # tcgen05.mma, cp and shift
    TMEM_REGISTERS = enum.auto()  # tcgen05.ld and st


GENERIC_PROXY = (Unit.THREAD, Unit.CP_ASYNC, Unit.ST_ASYNC)


class Accessor(Protocol):
    """The part of a warp that the checks use."""

    timeline: Timeline
    exports: Exports  # of its cluster, and so the same object in two warps of one cluster
    rank: int  # of its block in that cluster
    active: int  # the lanes that execute the current instruction

    @property
    def instruction(self) -> Site: ...
    def fault(self, kind: str, text: str, at: Site | None = None) -> NoReturn: ...
    def report(self, cause: Cause, text: Text, at: Site | None = None, other: Site | None = None) -> None: ...
    def postpone(self, key: object, report: Callable[[], None]) -> None: ...


def common_scope(first: Accessor, second: Accessor) -> Scope:
    """The narrowest scope that includes both warps."""
    if first.exports is not second.exports:
        return Scope.GPU
    return Scope.CTA if first.rank == second.rank else Scope.CLUSTER


class Strong(NamedTuple):
    """The properties of a strong access: an atomic, relaxed, acquiring, releasing or volatile one."""

    scope: Scope
    observes: bool = False  # the thread gets the value that was there
    updates: bool = False  # it reads, modifies and writes
    is_volatile: bool = False
    polls: bool = False  # a branch depends on what it reads


class Footprint(NamedTuple):
    """The bytes that each lane of an access touches."""

    starts: Array  # a generic address for each of the access's lanes; for a run of cp.async, several times over
    width: int


class Excuse(NamedTuple):
    """A reason to make a conflict with a read only a warning: no result depends on the value that was read."""

    cause: Cause
    subject: object  # tells it from the other excuses of the same instructions
    holds: Callable[[], bool]  # asked once the cluster has finished

    def report_later(self, warp: Accessor, cause: Cause, text: Text, at: Site, other: Site | None = None) -> None:
        """Once the cluster has finished, report the excuse's own cause if the excuse holds, and otherwise `cause`."""
        key = cause, at, other, self.subject
        warp.postpone(key, lambda: warp.report(self.cause if self.holds() else cause, text, at, other))


# Given a read, the write that it conflicts with, and their common bytes.
FindExcuse: TypeAlias = Callable[["Access", "Access", Array], Excuse | None]


@dataclass(eq=False, slots=True)
class Access:
    warp: Accessor
    instruction: Site
    unit: Unit
    writes: bool
    issued: Stamp
    finished: Stamp | None  # None while nothing can tell that an asynchronous access is over
    strong: Strong | None = None
    pipeline: str = ""  # of a tcgen05 operation: "shift", "cp.SHAPE" or "mma ACCUMULATOR SHAPE"
    footprint: Footprint | None = None  # None if the lanes act as one
    is_bulk_store: bool = False  # a bulk store's read of its source
    is_allocation: bool = False  # tcgen05.alloc's write of the address
    has_replicas: bool = False  # a store to SMEM in a language that gives each element to several threads
    is_first_guess: bool = False  # a load whose value an atom.cas then compares with memory
    is_non_coherent: bool = False  # ld.global.nc or ldu, which takes the memory to be constant
    find_excuse: FindExcuse | None = None
    other_ends: tuple[Stamp, ...] = ()  # further events that show it to be over
    implied_end: Stamp | None = None  # an event that shows it on the hardware, though not by the ISA
    lanes: int = field(init=False)
    _exports_before: int = field(init=False)

    def __post_init__(self) -> None:
        self.lanes, self._exports_before = self.warp.active, len(self.warp.exports.releases)

    def __str__(self) -> str:
        return f"{'write' if self.writes else 'read'} by {self.warp} at {self.instruction}"

    @property
    def reads(self) -> bool:
        """Whether the access reads memory. This is not valid for TMEM."""
        return not self.writes or bool(self.strong and self.strong.updates)

    @staticmethod
    def begin(warp: Accessor, unit: Unit, writes: bool, strong: Strong | None = None) -> "Access":
        """An access by the instruction that `warp` is executing."""
        now = warp.timeline.now
        return Access(warp, warp.instruction, unit, writes, now, now if unit is Unit.THREAD else None, strong)

    def finish(self, end: Stamp) -> None:
        if self.finished is None:
            self.finished = end
        elif end != self.finished:
            self.other_ends += (end,)

    def precedes(self, warp: Accessor, view: int = EXECUTED, clock: Clock | None = None) -> bool:
        """Whether the end of this access is ordered before `warp`, of any cluster: now, or when it had `clock`."""
        if self.finished is None:
            return False
        clock, exports = clock or warp.timeline.clock, self.warp.exports
        for end in (self.finished, *self.other_ends):
            if exports is warp.exports and clock.knows(end, view):
                return True
            if clock.remote and exports.is_known_through_release(clock, end, view, self._exports_before):
                return True
        return False

    def times_acquired_by(self, warp: Accessor) -> Iterator[int]:
        """The accessing warp's own time at each release that orders the end of this access before `warp`."""
        assert self.finished
        if self.warp.exports is not warp.exports:
            yield from self.warp.exports.times_acquired(warp.timeline.clock, self.finished, self._exports_before)
        elif warp.timeline.clock.knows(self.finished):
            yield warp.timeline.clock.time_of(self.finished.agent)

    def is_released_to(self, warp: Accessor) -> bool:
        """Whether `warp`, of another cluster, has seen a release that covers this access, even without acquiring it."""
        observed = warp.timeline.clock.remote_in(OBSERVED)
        return bool(observed) and self.precedes(warp, clock=Clock(remote={VISIBLE: observed}))


# What a rule says of two accesses: the cause of a finding, SAFE, or None to leave it to the next rule.
Verdict: TypeAlias = Cause | None
SAFE = Cause("safe")
