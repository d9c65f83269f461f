"""Integer arithmetic. Opcodes that floats share are registered in `arithmetic`."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.formats import int32, int64
from blackwell_cts.model.decode.elementwise import elementwise
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.functions import Function, then
from blackwell_cts.model.numerics.types import TYPES

SCALARS = ("u16", "u32", "u64", "s16", "s32", "s64")
PAIRS = ("u16x2", "s16x2")


def add(op: Op) -> Step:
    if op.take("cc"):
        return with_carry(op)
    function = np.add if op.name == "add" else np.subtract
    if op.take("sat"):
        op.need("s32")
        return op.compute(lambda a, b: _saturated(function(a, b, dtype=int64)), "s32", "s32", "s32")
    return elementwise(op, function, op.need(*SCALARS, *PAIRS), 2)


def mul(op: Op) -> Step:
    type, op.is_lanewise = op.need(*SCALARS), True
    product, result = _product(op, type)
    return op.compute(product, result, type, type)


def mad(op: Op) -> Step:
    if op.take("cc"):
        return with_carry(op)
    type, op.is_lanewise = op.need(*SCALARS), True
    product, result = _product(op, type)
    return op.compute(_plus(op, product), result, type, type, result)


@instruction("mul24", "mad24")
def mul24(op: Op) -> Step:
    type, shift = op.need("u32", "s32"), 16 if op.need("lo", "hi") == "hi" else 0

    def product(a: Array, b: Array) -> Any:
        return (np.multiply(a << 8 >> 8, b << 8 >> 8, dtype=int64) >> shift).astype(a.dtype)

    return elementwise(op, product, type, 2) if op.name == "mul24" else elementwise(op, _plus(op, product), type, 3)


def _product(op: Op, type: str) -> tuple[Function, str]:
    """The part of a product that the instruction asks for, and its type."""
    part, width = op.need("lo", "hi", "wide"), int(type[1:])
    if part == "lo":
        return np.multiply, type
    if width == 64:
        return lambda a, b: (a.astype(object) * b.astype(object) >> 64).astype(a.dtype), type
    wide = f"{type[0]}{2 * width}"
    if part == "wide":
        return lambda a, b: np.multiply(a, b, dtype=TYPES[wide]), wide
    return lambda a, b: (np.multiply(a, b, dtype=TYPES[wide]) >> width).astype(a.dtype), type


def _plus(op: Op, product: Function) -> Function:
    if op.take("sat"):
        return lambda a, b, c: _saturated(np.add(product(a, b), c, dtype=int64))
    return lambda a, b, c: product(a, b) + c


def _saturated(values: Array) -> Any:
    return np.clip(values, -(2**31), 2**31 - 1).astype(int32)


@instruction("addc", "subc", "madc")
def with_carry(op: Op) -> Step:
    """The instructions that read or write the carry flag, `add.cc`, `sub.cc` and `mad.cc` among them."""
    reads_carry = op.name.endswith("c")
    writes_carry = not reads_carry or op.take("cc")
    type, subtracts = op.need(*SCALARS), op.name.startswith("sub")
    write, readers = op.destination(0, type), [op.source(operand, type) for operand in op.operands[1:]]
    product: Function = _product(op, type)[0] if op.name.startswith("mad") else lambda a: a

    def step(warp: Warp) -> None:
        *factors, last = [read(warp) for read in readers]
        a, b = bits(product(*factors)), bits(~last if subtracts else last)
        carry = warp.carry if reads_carry else np.bool_(subtracts)
        total = a + b + carry
        write(warp, total)
        if writes_carry:
            carry = (total < a) | (carry & (total == a))
            warp.carry = carry if warp.mask is None else np.where(warp.mask, carry, warp.carry)

    return step


@instruction("sad")
def sad(op: Op) -> Step:
    return elementwise(op, lambda a, b, c: c + np.where(a < b, b - a, a - b), op.need(*SCALARS), 3)


def div(op: Op) -> Step:
    return _division(op, lambda a, b: (a - np.fmod(a, b)) // b)


@instruction("rem")
def rem(op: Op) -> Step:
    return _division(op, np.fmod)


def _division(op: Op, function: Function) -> Step:
    """Division by zero is unspecified; the hardware sets every bit."""
    return elementwise(op, lambda a, b: np.where(b == 0, ~b, function(a, b)), op.need(*SCALARS), 2)


def sign(op: Op) -> Step:
    return elementwise(op, np.abs if op.name == "abs" else np.negative, op.need("s16", "s32", "s64"), 1)


def extreme(op: Op) -> Step:
    function: Function = np.minimum if op.name == "min" else np.maximum
    if op.take("relu"):
        function = then(function, lambda result: np.maximum(result, 0))
    return elementwise(op, function, op.need(*SCALARS, *PAIRS), 2)


@instruction("dp4a", "dp2a")
def dot_product(op: Op) -> Step:
    a_type, b_type, count = op.need("u32", "s32"), op.need("u32", "s32"), int(op.name[2])
    first = 2 if count == 2 and op.need("lo", "hi") == "hi" else 0

    def parts(word: Array, type: str, count: int) -> Any:
        return np.ascontiguousarray(word).view(TYPES[f"{type[0]}{32 // count}"]).reshape(-1, count).astype(int64)

    def dot(a: Array, b: Array, c: Array) -> Any:
        return c + (parts(a, a_type, count) * parts(b, b_type, 4)[:, first : first + count]).sum(axis=1)

    return op.compute(dot, "u32", "u32", "u32", "u32")
