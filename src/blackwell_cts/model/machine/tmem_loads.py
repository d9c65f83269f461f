"""Following the values of a tcgen05.ld, because what is wrong with a load depends on what becomes of them.

A value is *consumed* when something that was computed from it is stored, or decides a branch or an address. The
hardware must have finished the load by then, even with no tcgen05.wait::ld.

A value is *used* when it could change the kernel's result. That is when it is consumed, with one exception. If a
finding depends on the answer, the load is *in doubt*, and its values are followed on through SMEM and TMEM.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Excuse, Unit
from blackwell_cts.model.checks.findings import Cause
from blackwell_cts.model.checks.ordering import Stamp
from blackwell_cts.model.checks.shadow import Shadow
from blackwell_cts.model.machine.lanes import lane_bits
from blackwell_cts.model.machine.program import Flow, Instruction

if TYPE_CHECKING:
    from blackwell_cts.model.machine.warp import Warp

_MOST_FOLLOWED = 64  # loads in one warp; the values of older ones count as used
_VALUES = [1 << index for index in range(129)]  # a load has up to 128 registers, and one for its reduction
_ALL_VALUES = -1

Holders = dict[int, int]  # for each register, the values that it depends on: a bit for each register of the load


@dataclass(eq=False)
class TmemLoad:
    access: Access
    unconsumed: int
    last_consumed: Stamp | None = None  # when a value was last consumed for the first time
    is_used: bool = False
    is_in_doubt: bool = False

    def excuse_if_unused(self, cause: Cause) -> Excuse | None:
        self.is_in_doubt = True
        return None if self.is_used else Excuse(cause, self, lambda: not self.is_used)

    def find_excuse(self, read: Access, write: Access, cells: Array) -> Excuse | None:
        """The excuse for this load's conflict with a write. After a hand-over, only values consumed later matter."""
        handed_over = write.warp.timeline.clock.time_of(read.issued.agent)
        if write.warp is read.warp or handed_over < read.issued.time:
            return self.excuse_if_unused(causes.UNUSED_LOAD_IN_FLIGHT)
        self.is_in_doubt = True

        def holds() -> bool:
            return not (self.is_used and self.last_consumed and self.last_consumed.time > handed_over)

        return Excuse(causes.LOAD_NOT_AWAITED, (self, handed_over), holds)


@dataclass
class FollowedLoads:
    """The tcgen05.ld whose values are in one warp's registers."""

    warp: "Warp"
    holders: dict[TmemLoad, Holders] = field(default_factory=dict)

    def begin(self, access: Access) -> TmemLoad:
        """Follow the tcgen05.ld that the warp is executing."""
        flow = self.warp.instruction.flow
        assert flow
        load = TmemLoad(access, (1 << len(flow.written)) - 1)
        access.find_excuse = load.find_excuse
        self._add(load, dict(zip(flow.written, _VALUES, strict=False)))
        return load

    def _add(self, load: TmemLoad, holders: Holders) -> None:
        self.holders.setdefault(load, {}).update(holders)
        if len(self.holders) > _MOST_FOLLOWED:
            self._give_up(next(iter(self.holders)))

    def before_wait(self) -> None:
        """Stop following routine loads at a wait. Otherwise a running sum would keep every load alive."""
        for load in [load for load in self.holders if _is_routine(load)]:
            self._give_up(load)

    def follow(self, instruction: Instruction) -> bool:
        """Track values through the instruction that is about to run. Returns whether its stretch must run unbatched."""
        flow, is_touched = instruction.flow, False
        assert flow
        for load in [load for load, held in self.holders.items() if not held.keys().isdisjoint(flow.registers)]:
            if instruction.stretch and _is_routine(load):  # to follow every load would be slow
                self._give_up(load)
            else:
                self._apply(flow, load)
                is_touched = True
        return is_touched

    def follow_through_memory(
        self, access: Access, reads: bool, shadow: Shadow | None, rows: Array, width: int
    ) -> None:
        """Track values through an access before it is recorded. `shadow` is SMEM's or TMEM's, and otherwise None."""
        flow, stores = self.warp.instruction.flow, self.warp.cluster.stores_in_doubt
        assert flow
        if access.writes and flow.stores:
            for load in [it for it, held in self.holders.items() if _values(held, flow.data) and not it.is_used]:
                if shadow:
                    stores.setdefault(access, []).append(load)
                else:
                    load.is_used = True
        if reads and shadow and stores:
            for load in (load for earlier in shadow.accesses(rows, width) for load in stores.get(earlier, ())):
                if flow.written and access.unit in (Unit.THREAD, Unit.TMEM_REGISTERS) and not load.is_used:
                    self._add(load, dict.fromkeys(flow.written, _ALL_VALUES))
                else:
                    load.is_used = True

    def _apply(self, flow: Flow, load: TmemLoad) -> None:
        warp, held = self.warp, self.holders[load]
        guard, data = warp.instruction.guard, flow.data
        lanes = warp.active & lane_bits(guard(warp)) if guard else warp.active
        if flow.selects:
            first, second, predicate = data
            chosen = lane_bits(warp.registers[predicate].view(bool))
            data = (predicate, *[first] * bool(lanes & chosen), *[second] * bool(lanes & ~chosen))
        values, steering = _values(held, data) if lanes else 0, _values(held, flow.guard)
        if flow.computes:
            values, steering = values | steering, 0
        elif lanes:
            steering |= _values(held, flow.others)
        for register in flow.written:
            kept = held.pop(register, 0)
            if result := (values if flow.computes else 0) | (kept if lanes != warp.live else 0):
                held[register] = result
        if consumed := steering | (values if flow.stores else 0):
            load.is_used |= bool(steering) or not load.is_in_doubt
            self._consume(load, _ALL_VALUES if _is_routine(load) else consumed)
        if not held or (load.is_used and not load.unconsumed):
            del self.holders[load]

    def _consume(self, load: TmemLoad, values: int) -> None:
        if load.unconsumed & values and load.access.warp is self.warp:
            load.unconsumed &= ~values
            load.last_consumed = self.warp.timeline.now
            if not load.unconsumed:
                load.access.implied_end = load.last_consumed

    def _give_up(self, load: TmemLoad) -> None:
        load.is_used = True
        load.last_consumed = load.access.warp.timeline.now if load.unconsumed else load.last_consumed
        del self.holders[load]


def _is_routine(load: TmemLoad) -> bool:
    """Whether a load has been waited for, and nothing is known to be wrong with it."""
    return load.access.finished is not None and not load.is_in_doubt


def _values(held: Holders, registers: tuple[int, ...]) -> int:
    values = 0
    for register in registers:
        values |= held.get(register, 0)
    return values
