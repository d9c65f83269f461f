"""A decoded kernel, as plain data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.log import Site

if TYPE_CHECKING:
    from blackwell_cts.model.machine.warp import Warp

EXIT = -1  # the program counter of lanes that exit


@dataclass(frozen=True)
class Wait:
    """What a step yields to block its lanes."""

    is_over: Callable[[], bool]
    describe: Callable[[], str]
    is_poll: bool = False  # a poll returns false once nothing else can move
    kind: str = "deadlock"  # of the fault, if it never ends and only the warp's own lanes are to blame
    advice: str = ""  # if it never ends, and the usual advice does not fit


Jump: TypeAlias = dict[int, int]  # the lanes that go to each instruction
Step: TypeAlias = Callable[["Warp"], Jump | Iterator[Wait] | None]


@dataclass(eq=False, slots=True)
class Instruction:
    index: int
    opcode: str
    step: Step
    guard: Callable[["Warp"], Array] | None
    member_mask: Callable[["Warp"], Array] | None
    is_aligned: bool
    needs_every_lane: bool
    is_plain: bool  # no guard, member mask, alignment or stretch
    successors: list[int] | None  # where a branch can go
    origin: Site
    stretch: Callable[["Warp"], int] | None = None  # runs it and some that follow in a whole warp; gives the next

    @property
    def lines(self) -> tuple[tuple[str, int], ...]:
        return self.origin.lines

    @property
    def place(self) -> str:
        return self.origin.place

    def __str__(self) -> str:
        return str(self.origin)


@dataclass(eq=False)
class Program:
    target: str
    code: list[Instruction]
    initial_registers: list[Array]
    parameter_offsets: list[int]
    parameter_size: int
    local_size: int
    dynamic_shared_start: int
    registers_at_entry: int | None  # of each thread, if setmaxnreg has any effect
    _reachable_from: dict[Instruction, set[int]] = field(default_factory=dict)

    def leads_to(self, first: Instruction, second: Instruction) -> bool:
        """Whether `second` comes after `first` with no loop between them, and cannot lead back to it."""
        return second.index in self._reachable(first) and first.index not in self._reachable(second)

    def _reachable(self, start: Instruction) -> set[int]:
        if start not in self._reachable_from:
            seen, frontier = self._reachable_from.setdefault(start, set()), [start]
            while frontier:
                instruction = frontier.pop()
                following = set(instruction.successors or ())
                if instruction.successors is None or instruction.guard is not None:
                    following.add(instruction.index + 1)
                following -= seen
                seen |= following
                frontier += [self.code[index] for index in following]
        return self._reachable_from[start]
