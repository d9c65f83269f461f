"""mov, and conversions between addresses."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import SPACES
from blackwell_cts.model.machine.addresses import CTA_RANK, WINDOW_SIZE, WINDOWS
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.types import TYPES
from blackwell_cts.model.ptx.syntax import Register, Variable, Vector


@instruction("mov")
def mov(op: Op) -> Step:
    type, op.is_lanewise = op.type(), True
    op.copied = [op.symbols.register(item) for item in op.items(1) if isinstance(item, Register)]
    if isinstance(op.operands[0], Vector):
        return _unpack(op, type)
    if isinstance(op.operands[1], Vector):
        return _pack(op, type)
    write, read = op.destination(0, type), op.source(1, type)
    to, source = op.operands
    if not (isinstance(to, Register) and isinstance(source, Register)):
        return lambda warp: write(warp, read(warp))
    to_index, source_index = op.symbols.register(to), op.symbols.register(source)

    def rename(warp: Warp) -> None:
        """A copy between registers reads nothing: the assembler removes it, even of a result still in flight."""
        if warp.mask is None:
            warp.registers[to_index] = warp.registers[source_index]
        else:
            write(warp, read(warp))

    return rename


def _part_type(op: Op, vector: int, whole: str) -> str:
    return f"b{8 * TYPES[whole].itemsize // len(op.items(vector))}"


def _pack(op: Op, type: str) -> Step:
    part = _part_type(op, 1, type)
    write, read = op.destination(0, type), op.rows(op.items(1), part)
    return lambda warp: write(warp, read(warp).T.ravel().view(TYPES[type]))


def _unpack(op: Op, type: str) -> Step:
    part = _part_type(op, 0, type)
    read, writers = op.source(1, type), [op.destination(item, part) for item in op.items(0)]

    def step(warp: Warp) -> None:
        parts = np.ascontiguousarray(read(warp)).view(TYPES[part]).reshape(-1, len(writers)).T.copy()
        for write, value in zip(writers, parts, strict=True):
            write(warp, value)

    return step


@instruction("cvta")
def cvta(op: Op) -> Step:
    to_space, space, type = op.take("to"), op.need(*SPACES).partition("::")[0], op.type()
    if isinstance(variable := op.operands[1], Variable):
        space = op.symbols.variable(variable)[0]
    window = np.uint64(WINDOWS[space])
    return op.compute(lambda address: address - window if to_space else address + window, type, "u64")


@instruction("isspacep")
def isspacep(op: Op) -> Step:
    space = op.need(*SPACES)
    window = WINDOWS[space.partition("::")[0]]
    write, read = op.destination(0, "pred"), op.source(1, "s64")

    def step(warp: Warp) -> None:
        offset = read(warp) - window
        inside = (offset >= 0) & (offset < (WINDOW_SIZE if window else WINDOWS["shared"]))
        if space in ("shared", "shared::cta"):
            inside &= offset >> CTA_RANK.offset == warp.block.rank
        write(warp, inside)

    return step


@instruction("mapa")
def mapa(op: Op) -> Step:
    op.take("shared::cluster")
    type = op.type()
    rank_bits = TYPES[type].type(CTA_RANK.mask)

    def mapped(address: Array, rank: Array) -> Array:
        return address & ~rank_bits | rank.astype(address.dtype) << CTA_RANK.offset  # type: ignore[no-any-return]

    return op.compute(mapped, type, type, "u32")


@instruction("getctarank")
def getctarank(op: Op) -> Step:
    op.take("shared::cluster")
    return op.compute(lambda address: (address & CTA_RANK.mask) >> CTA_RANK.offset, "u32", op.type())
