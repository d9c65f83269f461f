"""Decoding. A decoder takes an `Op`, consumes its modifiers, and returns the `Step` that executes it.

A register holds one array of 32 lanes, which is replaced and never changed in place. Steps run with numpy's
warnings off. A modifier that a decoder leaves unconsumed makes the instruction unsupported.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.device.signature import MAX_CLUSTER_BLOCKS
from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.decode.registers import (
    Reader,
    Writer,
    constant,
    end_to_end,
    in_every_lane,
    register_reader,
    register_writer,
)
from blackwell_cts.model.machine.addresses import cluster_address
from blackwell_cts.model.machine.lanes import ALL_LANES, lanes_by_value
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.special_registers import SPECIAL_REGISTERS
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.types import TYPES
from blackwell_cts.model.ptx.syntax import (
    SINK,
    Address,
    Immediate,
    Label,
    Name,
    Not,
    Operand,
    Register,
    Sum,
    Variable,
    Vector,
)

Decoder = TypeVar("Decoder", bound=Callable[["Op"], Step])


DECODERS: dict[str, Callable[["Op"], Step]] = {}


def instruction(*names: str) -> Callable[[Decoder], Decoder]:
    """Register the decoder of the opcodes that start with these names. The longest name that fits wins."""

    def register(decoder: Decoder) -> Decoder:
        DECODERS.update(dict.fromkeys(names, decoder))
        return decoder

    return register


class Stores(NamedTuple):
    """The st instructions that a value leads to."""

    indices: set[int]
    crosses_lanes: bool  # on the way, it may pass to other lanes of the warp


class Uses(Protocol):
    """Tells how an instruction's results are used. It needs the whole kernel decoded, so only a step can ask."""

    def is_used(self, op: "Op") -> bool: ...
    def feeds_a_cas(self, op: "Op") -> bool: ...
    def feeds_a_branch(self, op: "Op") -> bool: ...
    def only_stores(self, op: "Op") -> Stores | None: ...


class Symbols(Protocol):
    """Maps the names in one function to registers, addresses and instruction indices."""

    target: str

    def register(self, register: Register) -> int: ...
    def constant(self, immediate: Immediate, type: str) -> int: ...
    def variable(self, variable: Variable) -> tuple[str, int]: ...
    def label(self, label: Label) -> int: ...


class Op:
    """One instruction being decoded. Methods take an operand, or its position."""

    def __init__(self, opcode: str, name: str, operands: tuple[Operand, ...], symbols: Symbols, uses: Uses) -> None:
        self.uses = uses
        self.opcode = opcode
        self.name = name
        self.modifiers = opcode[len(name) :].split(".")[1:]
        self.operands = operands
        self.symbols = symbols
        self.member_mask: Reader | None = None
        self.is_aligned = False
        self.needs_every_lane = False
        self.is_lanewise = False  # each lane's result needs only that lane, so the step takes any number
        self.is_continued = False  # it is a cp.async, and another of the same source line is sure to follow
        self.successors: list[int] | None = None  # where a branch can go
        self.missing: tuple[str, ...] = ()  # the modifiers of which it needed one, and had none
        self.read: tuple[int, ...] = ()  # the registers that it reads, including those that hold constants
        self.addressing: tuple[int, ...] = ()  # those of `read` that give an address
        self.written: tuple[int, ...] = ()
        self.copied: list[int] | None = None  # the registers that it reads, if it only moves values
        self.wgmma_registers: Sequence[int] = ()
        self.cas_expects: Sequence[int] = ()  # the registers that an atom.cas compares with memory
        self.guard: int | None = None  # the register of its predicate

    def unsupported(self, part: str) -> UnsupportedInstruction:
        return UnsupportedInstruction(f"the model lacks {part} in {self.opcode}")

    # Modifiers

    def take(self, *names: str) -> str:
        """Consume the first modifier that is one of `names` and return it; "" if there is none."""
        for modifier in self.modifiers:
            if modifier in names:
                self.modifiers.remove(modifier)
                return modifier
        return ""

    def need(self, *names: str) -> str:
        """Like `take`, for a required modifier. If it is missing, decoding goes on, to find the unknown ones."""
        if not (found := self.take(*names)):
            self.missing = self.missing or names
        return found or names[0]

    def skip(self, *names: str) -> None:
        """Consume modifiers that cannot change a result, such as cache hints."""
        self.modifiers = [modifier for modifier in self.modifiers if modifier not in names]

    def type(self) -> str:
        """Consume the next type modifier."""
        return self.need(*TYPES)

    # Convergence

    def sync(self, member_mask: int | Operand) -> Reader:
        """The step runs once, with all the living lanes that this mask names; masks that disagree are a fault."""
        self.member_mask = self.source(member_mask, "b32")
        return self.member_mask

    def aligned(self, every_lane: bool = True) -> None:
        """The step runs once for the whole warp. Unless `every_lane`, lanes that have exited are excused."""
        self.skip("sync", "aligned")
        self.is_aligned, self.needs_every_lane = True, every_lane

    # Operands

    def operand(self, which: int | Operand) -> Operand:
        return self.operands[which] if isinstance(which, int) else which

    def items(self, which: int | Operand) -> tuple[Operand, ...]:
        """The parts of `{a, b}` or `a|b`, or a lone operand."""
        operand = self.operand(which)
        return operand.items if isinstance(operand, Vector) else (operand,)

    def immediate(self, which: int | Operand) -> int:
        operand = self.operand(which)
        if not isinstance(operand, Immediate):
            raise self.unsupported("a register where it expects a constant")
        return operand.value

    def source(self, which: int | Operand, type: str) -> Reader:
        """Reads all 32 lanes as `TYPES[type]`. A wider register gives its low bits."""
        operand = self.operand(which)
        if isinstance(operand, Register):
            self.read += (index := self.symbols.register(operand),)
            return register_reader(index, operand.type, type)
        if isinstance(operand, Immediate):
            self.read += (index := self.symbols.constant(operand, type),)
            return register_reader(index, type, type)
        return self._derived_source(operand, type)

    def rows(self, operands: Sequence[Operand], type: str) -> Reader:
        """Like `source`, but reads a row for each operand."""
        readers, dtype = [self.source(operand, type) for operand in operands], TYPES[type]
        if all(isinstance(it, Register) and TYPES[it.type].itemsize == dtype.itemsize for it in operands):
            indices = self.read[-len(operands) :]
            return lambda warp: end_to_end(warp, indices, dtype).reshape(len(indices), -1)
        return lambda warp: np.array([read(warp) for read in readers])

    def _derived_source(self, operand: Operand, type: str) -> Reader:
        match operand:
            case Not(predicate):
                plain = self.source(predicate, "pred")
                return lambda warp: ~plain(warp)
            case Name(text) if text in SPECIAL_REGISTERS:
                special = SPECIAL_REGISTERS[text]
                return lambda warp: in_every_lane(special(warp), type)
            case Sum(base, offset):
                origin, step = self.source(base, type), constant(Immediate(offset), type)
                return lambda warp: origin(warp) + step
            case Variable():
                space, start = self.symbols.variable(operand)
                if space != "shared":
                    return self.source(Immediate(start), type)
                addresses = (cluster_address(rank, start) for rank in range(MAX_CLUSTER_BLOCKS))
                by_rank = [constant(Immediate(address), type) for address in addresses]
                return lambda warp: by_rank[warp.block.rank]
        raise self.unsupported(f"the operand {operand.text if isinstance(operand, Name) else operand}")

    def address(self, which: int | Operand) -> Reader:
        """Reads `[base+offset]` as int64. A 32-bit base wraps round at 32 bits."""
        operand = self.operand(which)
        base = innermost = operand.base if isinstance(operand, Address) else operand
        while isinstance(innermost, Sum):
            innermost = innermost.base
        if isinstance(innermost, Register):
            self.addressing += (self.symbols.register(innermost),)
        if isinstance(innermost, Register) and TYPES[innermost.type].itemsize == 4:
            narrow = self.source(base, "u32")
            return lambda warp: narrow(warp).astype(np.int64)
        return self.source(base, "s64")

    def scalar(self, which: int | Operand, type: str) -> Callable[[Warp, int], int]:
        """Reads one lane's integer, or its `[address]` if `type` is "address"."""
        read = self.address(which) if type == "address" else self.source(which, type)
        return lambda warp, lane: int(read(warp).item(lane))

    def uniform(self, which: int | Operand, type: str) -> Callable[[Warp], int]:
        """Like `scalar`, for an operand that must be the same in every lane."""
        read = self.address(which) if type == "address" else self.source(which, type)

        def agreed(warp: Warp) -> int:
            first, *others = set(lanes_by_value(read(warp), ALL_LANES))
            if others:
                warp.fault("partial-warp", f"its lanes give different operands, such as {first:#x} and {others[0]:#x}")
            return int(first)

        return agreed

    def destination(self, which: int | Operand, type: str) -> Writer:
        """Writes the active lanes. A value of the type's size is taken as its bits; any other is converted."""
        operand = self.operand(which)
        if isinstance(operand, Register):
            self.written += (index := self.symbols.register(operand),)
            return register_writer(index, operand.type, type)
        if operand != SINK:
            raise self.unsupported(f"the destination {operand}")
        return lambda warp, value: None

    def compute(self, function: Callable[..., Array], result: str, *sources: str) -> Step:
        """The step `d = function(a, b, ...)`, given the type of each operand."""
        if len(self.operands) != 1 + len(sources):
            raise self.unsupported(f"{len(self.operands)} operands")
        write = self.destination(0, result)
        match [self.source(position, type) for position, type in enumerate(sources, 1)]:
            case [a]:
                return lambda warp: write(warp, function(a(warp)))
            case [a, b]:
                return lambda warp: write(warp, function(a(warp), b(warp)))
            case [a, b, c]:
                return lambda warp: write(warp, function(a(warp), b(warp), c(warp)))
            case readers:
                return lambda warp: write(warp, function(*[read(warp) for read in readers]))
