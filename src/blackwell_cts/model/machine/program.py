"""A decoded kernel, as plain data."""

import enum
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.log import Site

if TYPE_CHECKING:
    from blackwell_cts.model.machine.warp import Warp

EXIT = -1  # the program counter of lanes that exit


class Blame(enum.IntEnum):
    """What a waiting warp lacks, from the likeliest cause of a deadlock to the least likely."""

    BYTES = enum.auto()  # of an mbarrier that has all its arrivals
    RESOURCE = enum.auto()  # registers, TMEM, or more warps than there are
    SOME_ARRIVALS = enum.auto()
    ALL_ARRIVALS = enum.auto()
    OTHER_WARPS = enum.auto()


class Obstacle(NamedTuple):
    """The reason why a wait does not end."""

    text: str  # names the block, so that it is the same only for the waiters on one thing
    blame: Blame
    awaited: Collection["Warp"] = ()  # the warps that are known to be needed to end the wait
    advice: str = ""  # if the usual advice does not fit


class Wait(NamedTuple):
    """A condition that a step yields to block its lanes."""

    is_over: Callable[[], bool]
    describe: Callable[[], str]  # follows "waits", and names no block, so that blocks which wait alike share a line
    obstacle: Callable[[], Obstacle]
    is_poll: bool = False  # a poll returns false once nothing else can move
    kind: str = "deadlock"  # of the fault, if it never ends and only the warp's own lanes are to blame


Jump: TypeAlias = dict[int, int]  # the lanes that go to each instruction
Step: TypeAlias = Callable[["Warp"], Jump | Iterator[Wait] | None]


class Flow(NamedTuple):
    """How values pass through an instruction, by register."""

    registers: frozenset[int]  # all that it reads or writes; or all that its stretch does, if it starts one
    written: tuple[int, ...]
    guard: tuple[int, ...]
    data: tuple[int, ...]  # what it computes with, or stores
    others: tuple[int, ...]  # addresses, and the operands of an instruction that neither computes nor stores
    computes: bool  # it only makes registers from registers
    selects: bool  # it is a selp
    stores: bool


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
    stretch: Callable[["Warp"], int] | None = None  # runs the stretch that starts here; returns the next pc
    flow: Flow | None = None  # only in a kernel that has a tcgen05.ld

    @property
    def lines(self) -> tuple[tuple[str, int], ...]:
        return self.origin.lines

    @property
    def place(self) -> str:
        return self.origin.place

    def __str__(self) -> str:
        return str(self.origin)


@dataclass(slots=True)
class Memo:
    """The cached results of a stretch of arithmetic in one launch."""

    results: dict[bytes, list[tuple[int, Array]]] = field(default_factory=dict)  # by its inputs, each register's value
    misses_in_a_row: int = 0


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
    parameter_names: Callable[[], list[str]]  # in the CUDA source; none if that cannot be read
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
