"""Logic, shifts, bit fields and byte permutations."""

import functools
from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.formats import int8, int64, uint32, uint64
from blackwell_cts.model.decode.elementwise import elementwise
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.instructions.integer import SCALARS
from blackwell_cts.model.machine.lanes import LANE_IDS, WARP_SIZE
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.bit_operations import LOGIC, bit_length, extract_field, low_bits, reversed_bits
from blackwell_cts.model.numerics.functions import Function
from blackwell_cts.model.numerics.types import TYPES

UNTYPED = ("b16", "b32", "b64")

# prmt's modes, as the selector that each value of c[1:0] stands for.
_SELECTORS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@instruction(*LOGIC)
def logic(op: Op) -> Step:
    return elementwise(op, LOGIC[op.name], op.need("pred", *UNTYPED), 2)


@instruction("not")
def invert(op: Op) -> Step:
    return elementwise(op, np.invert, op.need("pred", *UNTYPED), 1)


@instruction("cnot")
def cnot(op: Op) -> Step:
    return elementwise(op, np.logical_not, op.need(*UNTYPED), 1)


@instruction("lop3")
def lop3(op: Op) -> Step:
    combine, type, table = op.take("and", "or"), op.need("b32"), op.immediate(4)
    rows = [(row >> 2, row >> 1 & 1, row & 1) for row in range(8) if table >> row & 1]
    write, readers = op.destination(op.items(0)[0], type), [op.source(position, type) for position in (1, 2, 3)]

    def look_up(warp: Warp) -> Array:
        a, b, c = [(~value, value) for value in (read(warp) for read in readers)]
        result = np.zeros_like(a[0])
        for i, j, k in rows:
            result |= a[i] & b[j] & c[k]
        return result

    if not combine:
        return lambda warp: write(warp, look_up(warp))
    write_flag, read_flag = op.destination(op.items(0)[1], "pred"), op.source(5, "pred")

    def step(warp: Warp) -> None:
        result = look_up(warp)
        write_flag(warp, LOGIC[combine](result != 0, read_flag(warp)))
        write(warp, result)

    return step


@instruction("shl", "shr")
def shift(op: Op) -> Step:
    type, function = op.need(*UNTYPED, *SCALARS), np.left_shift if op.name == "shl" else np.right_shift
    op.is_lanewise = True
    if TYPES[type] in (uint32, uint64):
        return op.compute(function, type, type, "u32")
    return op.compute(lambda a, count: function(a, np.minimum(count, 64).astype(a.dtype)), type, type, "u32")


@instruction("shf")
def funnel_shift(op: Op) -> Step:
    left, limited = op.need("l", "r") == "l", _limit(op)

    def shifted(low: Array, high: Array, count: Array) -> Any:
        right = 32 - limited(count) if left else limited(count)
        return low >> right | high << 32 - right

    return elementwise(op, shifted, op.need("b32"), 3)


def _limit(op: Op) -> Function:
    """A function that brings a count of bits into range."""
    return (lambda count: np.minimum(count, 32)) if op.need("clamp", "wrap") == "clamp" else lambda count: count & 31


@instruction("popc")
def popc(op: Op) -> Step:
    return op.compute(np.bitwise_count, "u32", op.need("b32", "b64"))


@instruction("clz")
def clz(op: Op) -> Step:
    return op.compute(lambda a: 8 * a.itemsize - bit_length(a), "u32", op.need("b32", "b64"))


@instruction("bfind")
def bfind(op: Op) -> Step:
    as_shift = op.take("shiftamt")

    def find(a: Array) -> Any:
        length = bit_length(bits(np.where(a < 0, ~a, a)))
        return np.where(length > 0, 8 * a.itemsize - length, -1) if as_shift else length - 1

    return op.compute(find, "u32", op.need(*SCALARS))


@instruction("fns")
def fns(op: Op) -> Step:
    def find(mask: int, base: int, offset: int) -> int:
        if offset == -(2**31):  # the hardware's answer, where the ISA's is -1
            return 0
        positions = range(base, 32) if offset > 0 else range(min(base, 31), -1, -1) if offset else [base]
        found = [position for position in positions if mask >> position & 1]
        index = max(abs(offset) - 1, 0)
        return found[index] if index < len(found) else -1

    def each(*operands: Array) -> Array:
        return np.array(list(map(find, *(operand.tolist() for operand in operands))), int64)

    return op.compute(each, op.need("b32"), "b32", "u32", "s32")


@instruction("brev")
def brev(op: Op) -> Step:
    return elementwise(op, reversed_bits, op.need("b32", "b64"), 1)


@instruction("bfe")
def bfe(op: Op) -> Step:
    type, op.is_lanewise = op.need(*SCALARS), True
    counted = _counted_bits(type)
    return op.compute(
        lambda a, start, length: extract_field(a, start & counted, length & counted), type, type, "u32", "u32"
    )


def _counted_bits(type: str) -> int:
    """The mask for a field's position and length. The ISA says eight bits, but the 64-bit forms use all 32."""
    return 0xFF if type.endswith("32") else 0xFFFFFFFF


@instruction("bfi")
def bfi(op: Op) -> Step:
    type = op.need("b32", "b64")
    counted = _counted_bits(type)

    def insert(field: Array, into: Array, start: Array, length: Array) -> Any:
        mask = low_bits(length & counted, into) << (start & counted)
        return into & ~mask | field << (start & counted) & mask

    return op.compute(insert, type, type, type, "u32", "u32")


@instruction("szext")
def szext(op: Op) -> Step:
    limited, type = _limit(op), op.need("u32", "s32")
    return op.compute(lambda a, length: extract_field(a, np.zeros_like(length), limited(length)), type, type, "u32")


@instruction("bmsk")
def bmsk(op: Op) -> Step:
    limited = _limit(op)
    return elementwise(op, lambda start, length: low_bits(limited(length), start) << limited(start), op.need("b32"), 2)


@instruction("prmt")
def prmt(op: Op) -> Step:
    mode = op.take(*_SELECTORS)

    def permute(a: Array, b: Array, c: Array) -> Any:
        source_bytes = np.concatenate([a, b]).view(int8)
        return np.concatenate([source_bytes, source_bytes >> 7])[_chosen_bytes(mode, c.tobytes())].view(uint32)

    return op.compute(permute, op.need("b32"), "b32", "b32", "b32")


@functools.lru_cache(maxsize=256)
def _chosen_bytes(mode: str, control: bytes) -> Any:
    """Where each byte of the result is, among all lanes' bytes of a, then of b, then the signs of those."""
    c = np.frombuffer(control, uint32)
    selectors = np.array(_SELECTORS[mode])[c & 3] if mode else c
    word, byte = np.divmod(selectors[:, None] >> np.arange(0, 16, 4) & 15, 4)
    return (4 * (word * WARP_SIZE + LANE_IDS[:, None]) + byte).ravel()
