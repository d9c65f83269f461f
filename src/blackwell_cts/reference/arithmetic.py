"""What add, sub, mul, fma, min and max give in f32. Sums are worked out exactly, in integers, and rounded once.

An opcode is as PTX spells it, such as `fma.rz.ftz.f32x2`. Arrays hold single elements, of any float type.
"""

import math
from typing import NamedTuple

import numpy as np

from blackwell_cts.arrays import Array

_UNIT = -298  # the exponent of the integers' unit, which is the square of the smallest subnormal
_SMALLEST, _SMALLEST_NORMAL = -149, -126  # exponents
_PRECISION = 24
_LARGEST = float(np.finfo(np.float32).max)


class Result(NamedTuple):
    values: Array  # float32; a NaN stands for any NaN
    is_specified: Array


@np.errstate(invalid="ignore")
def rounded(opcode: str, *operands: Array) -> Result:
    """add, sub, mul or fma. The ISA leaves two things open.

    They are whether .ftz flushes a subnormal that rounds up to a normal, and whether .sat keeps the sign of -0.
    """
    name, *modifiers = opcode.split(".")
    mode = next((modifier for modifier in modifiers if modifier in ("rz", "rm", "rp")), "rn")
    a, b, *c = (_operand(operand, modifiers) for operand in operands)
    product = a * b if name in ("mul", "fma") else a  # exact, in float64
    addend = {"add": b, "sub": -b, "mul": np.copysign(0, product)}[name] if name != "fma" else c[0]

    values = product + addend  # right if it is an infinity or a NaN, and has the sign of a zero for three of the modes
    if mode == "rm":
        values = np.where((values == 0) & (np.signbit(product) | np.signbit(addend)), -0.0, values)
    is_tiny = np.zeros(values.shape, bool)
    for at in np.flatnonzero(np.isfinite(values) & (values != 0)).tolist():
        exact = int(math.ldexp(product.item(at), -_UNIT)) + int(math.ldexp(addend.item(at), -_UNIT))
        values.flat[at], is_tiny.flat[at] = _round(exact, mode), abs(exact) < 1 << _SMALLEST_NORMAL - _UNIT

    is_specified = np.ones(values.shape, bool)
    if "ftz" in modifiers:
        values = flushed(values)
        is_specified &= ~is_tiny | (values == 0)
    if "sat" in modifiers:
        is_specified &= (values != 0) | ~np.signbit(values)
        values = np.where(values > 0, np.minimum(values, 1), 0.0)
    return Result(values.astype(np.float32), is_specified)


def _round(exact: int, mode: str) -> float:
    dropped = max(abs(exact).bit_length() - _PRECISION, _SMALLEST - _UNIT)
    kept, rest = divmod(abs(exact), 1 << dropped)
    is_outward = mode == ("rm" if exact < 0 else "rp")
    if mode == "rn":
        kept += 2 * rest + kept % 2 > 1 << dropped
    elif is_outward:
        kept += rest > 0
    magnitude = math.ldexp(kept, dropped + _UNIT)
    if magnitude > _LARGEST:
        magnitude = math.inf if mode == "rn" or is_outward else _LARGEST
    return -magnitude if exact < 0 else magnitude


@np.errstate(invalid="ignore", under="ignore")
def extreme(opcode: str, operands: Array) -> Array:
    """min or max along the last axis, whether of an instruction's operands or of the lanes of a redux.sync."""
    modifiers = opcode.split(".")
    values = _operand(operands, modifiers)
    values = np.abs(values) if "abs" in modifiers else values
    values = np.where(values == 0, np.copysign(1e-300, values), values)  # so that -0 is below +0, until the last cast
    with_nan, without_nan = (np.minimum, np.fmin) if "min" in modifiers else (np.maximum, np.fmax)
    result: Array = (with_nan if "NaN" in modifiers else without_nan).reduce(values, axis=-1).astype(np.float32)
    return result


def _operand(values: Array, modifiers: list[str]) -> Array:
    return flushed(values.astype(np.float64)) if "ftz" in modifiers else values.astype(np.float64)


def flushed(values: Array) -> Array:
    """.ftz, for f32 or bf16 values held as float64."""
    return np.where(np.abs(values) < 2.0**_SMALLEST_NORMAL, np.copysign(0, values), values)
