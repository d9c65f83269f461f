"""Integer arithmetic."""

from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.instructions.opcode import SIGNED_OR_NOT, Instructions, Opcode
from blackwell_cts.reference.instructions.packing import integers, pack, saturated
from blackwell_cts.reference.instructions.results import Exact

_ELEMENTWISE = {"add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum, "abs": abs, "neg": np.negative}


def elementwise(op: Opcode, *sources: Array) -> Exact:
    values = _ELEMENTWISE[op.name](*map(op.integers, sources))  # type: ignore[operator]
    if "relu" in op:
        values = np.maximum(values, 0)
    return op.wrapped(saturated(values, op.type) if "sat" in op else values)


def _add_with_carry(op: Opcode, *sources: Array) -> list[Exact]:
    """The third source of addc is the carry in, and the second result with .cc is the carry out."""
    total = np.sum([integers(source, f"u{op.width}") for source in sources], axis=0)
    return [op.wrapped(total), op.wrapped(total >> op.width)] if "cc" in op else [op.wrapped(total)]


def _sad(op: Opcode, a: Array, b: Array, c: Array) -> Exact:
    return op.wrapped(op.integers(c) + abs(op.integers(a) - op.integers(b)))


def _multiply(op: Opcode, a: Array, b: Array, c: Array | None = None) -> Exact:
    is_24 = op.name.endswith("24")
    factor, result = f"{op.type[0]}24" if is_24 else op.type, f"b{2 * op.width}" if "wide" in op else op.type
    product = integers(a, factor) * integers(b, factor)
    if "hi" in op:
        product >>= 16 if is_24 else op.width
    total = product if c is None else product + integers(c, result)
    return Exact(pack(saturated(total, result) if "sat" in op else total, result))


def _dot_product(op: Opcode, a: Array, b: Array, c: Array) -> Exact:
    a_sign, b_sign = (type[0] for type in op.modifiers[-2:])
    if op.name == "dp4a":
        products = integers(a, f"{a_sign}8x4") * integers(b, f"{b_sign}8x4")
    else:
        products = integers(a, f"{a_sign}16x2") * integers(b >> 16 if "hi" in op else b, f"{b_sign}8x2")
    return op.wrapped(op.integers(c) + products.sum(axis=1, keepdims=True))


def _divide(op: Opcode, a: Array, b: Array) -> Exact:
    """The ISA leaves division by zero to the machine, and likewise the rounding of negative numbers."""
    dividend, divisor = op.integers(a), op.integers(b)
    is_specified = (dividend >= 0) & (divisor > 0)
    divisor = np.where(is_specified, divisor, 1)
    result = op.wrapped(dividend // divisor if op.name == "div" else dividend % divisor)
    return replace(result, is_specified=is_specified[:, 0])


INSTRUCTIONS: Instructions = {
    rf"(add|sub|min|max|abs|neg)\.{SIGNED_OR_NOT}(x2)?": elementwise,
    r"(add|sub)\.sat\.s32|(min|max)\.relu\.(s32|s16x2)": elementwise,
    rf"(add\.cc|addc|addc\.cc)\.{SIGNED_OR_NOT}": _add_with_carry,
    rf"sad\.{SIGNED_OR_NOT}": _sad,
    rf"(mul|mad)(24)?\.(lo|hi|wide)\.{SIGNED_OR_NOT}": _multiply,
    r"mad(24)?\.hi\.sat\.s32": _multiply,
    r"(dp4a|dp2a\.lo|dp2a\.hi)\.[su]32\.[su]32": _dot_product,
    rf"(div|rem)\.{SIGNED_OR_NOT}": _divide,
}
