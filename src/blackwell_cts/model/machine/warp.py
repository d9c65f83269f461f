"""A warp: its registers, and its lanes' program counters.

Lanes that diverge run a group at a time, the one earliest in the program first, and merge where they meet.
An instruction that blocks is a generator of `Wait`s; the other lanes of its warp run on meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.errors import KernelFault
from blackwell_cts.model.checks.findings import Cause
from blackwell_cts.model.checks.lane_order import CONVERGED, SYNCHRONISED
from blackwell_cts.model.checks.log import Site, Text, message
from blackwell_cts.model.checks.ordering import Clock, Exports
from blackwell_cts.model.checks.timeline import Timeline
from blackwell_cts.model.machine.async_groups import AsyncGroups
from blackwell_cts.model.machine.lanes import ALL_LANES, WARP_SIZE, lane_bits, lane_flags, lane_list, lanes_by_value
from blackwell_cts.model.machine.program import EXIT, Blame, Instruction, Obstacle, Wait
from blackwell_cts.model.machine.tensor_core_state import WgmmaState
from blackwell_cts.model.machine.tmem_loads import FollowedLoads

if TYPE_CHECKING:
    from blackwell_cts.model.machine.block import Block
    from blackwell_cts.model.machine.cluster import Cluster
    from blackwell_cts.model.machine.grid import Grid
    from blackwell_cts.model.machine.memory import Memory
    from blackwell_cts.model.machine.span import Span

_STARVED_TURNS = 8  # in a row with diverged lanes, after which the earliest lanes pause
_RELIEF_TURN = 1000  # instructions that the other lanes then run


@dataclass(eq=False, slots=True)
class Parked:
    """Lanes that are blocked in an instruction."""

    instruction: Instruction
    lanes: int
    wait: Wait
    rest: Iterator[Wait]  # the remainder of its step
    next_pc: int


@dataclass(eq=False, frozen=True, slots=True)
class Flag:
    """The clock that the strong writes to one address have released."""

    released: Clock
    writer: "Warp"  # the warp that wrote last


class Warp:
    def __init__(self, block: "Block", index: int, thread_ids: tuple[Array, ...], lanes: int) -> None:
        self.block: Block = block
        self.cluster: Cluster = block.cluster
        self.grid: Grid = block.cluster.grid
        self.index: int = index
        self.rank: int = block.rank
        self.exports: Exports = self.cluster.exports
        self._name = f"warp {index} of {block}"
        self.thread_ids = thread_ids
        self.code = self.grid.program.code
        self.registers = list(self.grid.program.initial_registers)
        self.carry = np.zeros(WARP_SIZE, bool)
        self.local: Memory | None = None

        self.live = self.active = lanes
        self.mask: Array | None = None  # `active` as flags, or None when that is every lane
        self.instruction = self.code[0]
        self.runnable = {0: lanes}  # the lanes at each program counter
        self.parked: list[Parked] = []
        self._gathered: dict[tuple[Hashable, int], list[int]] = {}  # by point and mask, the lanes that have come
        self._diverged_turns = 0
        self.budget = 0  # the instructions left in its turn

        self.timeline = Timeline(self.cluster.new_agent(), lanes, self.exports)
        self.groups = AsyncGroups(self.timeline)
        self.gathered_copies: list[tuple[Array, Array, Array]] = []  # of a run of cp.async, until its last one
        self.wgmma = WgmmaState()
        self.stored_by: dict[int, int] = defaultdict(int)  # the lanes that have executed each st, by its index
        self.operand_spans: dict[Hashable, Span] = {}  # of the matrices in SMEM that its MMAs have named
        self.tmem_loads = FollowedLoads(self)

    def __str__(self) -> str:
        return self._name

    def retire(self) -> None:
        """Keep only what other clusters need to judge its accesses to global memory."""
        self.__dict__ = {name: vars(self)[name] for name in ("rank", "exports", "_name")}

    @property
    def lanes(self) -> tuple[int, ...]:
        return lane_list(self.active)

    def pick(self, values: Array) -> Array:
        """The active lanes' values."""
        return values if self.mask is None else values[self.mask]

    def spread(self, values: Array) -> Array:
        """Expand a row for each active lane to a row for every lane, with zeros in the inactive ones."""
        if self.mask is None:
            return values
        rows = np.zeros((WARP_SIZE, *values.shape[1:]), values.dtype)
        rows[self.mask] = values
        return rows

    def merged(self, register: int, value: Array) -> Array:
        """An array with `value` in the active lanes, and the register's contents in the others."""
        assert self.mask is not None
        return np.where(self.mask, value, self.registers[register].view(value.dtype))

    def fault(self, kind: str, text: str, at: Site | None = None, advice: str = "") -> NoReturn:
        """Raise a finding that stops the warp."""
        said = message(self, at or self.instruction, text, advice or self.grid.findings.advice(Cause(kind)))
        raise KernelFault(kind, said, [self.block.sm.index])

    def report(self, cause: Cause, text: Text, at: Site | None = None, other: Site | None = None) -> None:
        """Log a finding that stops neither the hardware nor the model. `other` is the second instruction involved."""
        self.grid.findings.report(self, self.block.sm.index, cause, text, at or self.instruction, other)

    def notify(self, event: str, **facts: object) -> None:
        """Tell the device's observer, if it has one, what the current instruction does."""
        if notice := self.grid.notice:
            notice(event, self, **facts)

    def postpone(self, key: object, report: Callable[[], None]) -> None:
        """Make a report, one for each key, once the cluster has finished."""
        self.cluster.postponed.setdefault(key, self.grid.findings.in_original_order(report))

    # Running

    def run(self, budget: int) -> bool:
        """Execute about `budget` instructions, or until every lane waits. Returns whether anything ran."""
        self.budget, moved = budget, False
        while self.budget > 0 and ((self.parked and self.resume()) or self.runnable):
            moved = True
            if self.runnable:
                start = min(self.runnable)
                lanes = self.runnable.pop(start)
                ran = self._run_straight(start, lanes, min(self.runnable, default=EXIT))
                self.budget -= ran
        self._diverged_turns = self._diverged_turns + 1 if len(self.runnable) > 1 else 0
        if self._diverged_turns >= _STARVED_TURNS:  # the earliest lanes may be spinning on the others
            start = min(self.runnable)
            pause = Wait(lambda: True, lambda: "for its other lanes", self._lanes_apart)
            paused = Parked(self.code[start], self.runnable.pop(start), pause, iter(()), start)
            self._diverged_turns = 0
            self.run(_RELIEF_TURN)
            self.parked.append(paused)
        return moved

    def resume(self, fail_polls: bool = False) -> bool:
        """Continue the lanes whose wait is over, and with `fail_polls` those that poll."""
        ready = [parked for parked in self.parked if (fail_polls and parked.wait.is_poll) or parked.wait.is_over()]
        for parked in ready:
            self.parked.remove(parked)
            self.instruction = parked.instruction
            self._activate(parked.lanes)
            self._continue(parked.rest, parked.next_pc)
        return bool(ready)

    def _run_straight(self, start: int, lanes: int, stop: int) -> int:
        """Run up to the first branch or wait, or to where other lanes are. Returns the instructions that ran."""
        self._activate(lanes)
        code, pc, followed = self.code, start, self.tmem_loads.holders
        while pc != stop:
            self.instruction = instruction = code[pc]
            pc += 1
            one_by_one = followed and self.tmem_loads.follow(instruction)
            if instruction.is_plain:
                outcome = instruction.step(self)
            elif instruction.stretch and lanes == ALL_LANES and not one_by_one:
                pc = instruction.stretch(self)
                continue
            elif not (chosen := lanes & lane_bits(instruction.guard(self)) if instruction.guard else lanes):
                continue
            else:
                self._activate(chosen)
                if waits := self._wait_for_members(instruction, lanes):
                    self._move_to(pc, lanes & ~chosen)
                    self._continue(waits, pc - 1)
                    return pc - start
                if (outcome := instruction.step(self)) is None:
                    self._activate(lanes)
            if outcome is not None:
                self._move_to(pc, lanes & ~self.active)
                if isinstance(outcome, dict):
                    for target, going in outcome.items():
                        self._move_to(target, going)
                else:
                    self._continue(outcome, pc)
                return pc - start
        self._move_to(pc, lanes)
        return pc - start

    def _activate(self, lanes: int) -> None:
        self.active, self.mask = lanes, None if lanes == ALL_LANES else lane_flags(lanes)

    def _continue(self, steps: Iterator[Wait], next_pc: int) -> None:
        if wait := next(steps, None):
            self.parked.append(Parked(self.instruction, self.active, wait, steps, next_pc))
        else:
            self._move_to(next_pc, self.active)

    def _move_to(self, pc: int, lanes: int) -> None:
        if lanes and pc != EXIT:
            self.runnable[pc] = self.runnable.get(pc, 0) | lanes
        elif lanes:
            self.live = self.timeline.live = self.live & ~lanes
            if not self.live:
                self.block.warp_exited(self)

    # Convergence

    def converge(self, point: Hashable, members: int, kind: str) -> Iterator[Wait]:
        """Wait until the living lanes among `members` have all come to `point`."""
        present = self._gathered.setdefault((point, members), [0])
        present[0] |= self.active

        def missing() -> int:
            return members & self.live & ~present[0]

        # The last to come wait too, so that all go on together.
        yield Wait(lambda: not missing(), lambda: f"for lanes {missing():#010x}", self._lanes_apart, kind=kind)
        if self._gathered.get((point, members)) is present:
            del self._gathered[point, members]

    def _lanes_apart(self) -> Obstacle:
        return Obstacle(f"the lanes of {self} cannot meet", Blame.OTHER_WARPS, self.block.warps)

    def _wait_for_members(self, instruction: Instruction, here: int) -> Iterator[Wait] | None:
        """A wait for the lanes that must execute this instruction too, if some are elsewhere."""
        if instruction.is_aligned:
            members, kind = ALL_LANES, "partial-warp"
        elif instruction.member_mask:
            members, kind = self.members(instruction.member_mask(self)), "member-mask"
        else:
            return None
        missing = members & ~self.active & (ALL_LANES if instruction.needs_every_lane else self.live)
        if missing & (here | ~self.live):
            self.fault(kind, f"is executed by lanes {self.active:#010x}, without lanes {missing:#010x}")
        if missing:
            return self.converge(instruction, members, kind)
        self.timeline.meet(members, SYNCHRONISED if instruction.is_aligned else CONVERGED)
        return None

    def members(self, masks: Array) -> int:
        """All the lanes that the active lanes' member masks name."""
        members, holders_of = 0, lanes_by_value(masks, self.active)
        for mask in set(holders_of):
            holders = holders_of[mask]
            if holders != mask & self.active:
                self.fault(
                    "member-mask", f"lanes {holders:#010x} give the mask {mask:#010x}, which does not match them"
                )
            members |= mask
        return members

    def check_not_bypassing(self) -> None:
        """Fault if lanes that write memory have branched round an instruction at which other lanes wait for them.

        Lanes that only exit are excused, as after an early return.
        """
        for (point, members), (present,) in self._gathered.items():
            awaited = members & self.active & ~present
            if isinstance(point, Instruction) and awaited and self.grid.program.leads_to(point, self.instruction):
                kind = "partial-warp" if point.is_aligned else "member-mask"
                self.fault(kind, f"is executed by lanes {present:#010x}, while {awaited:#010x} branch round it", point)
