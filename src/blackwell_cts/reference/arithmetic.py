"""What float arithmetic gives in f16, bf16, f32 and f64. Results are worked out exactly, in integers, and rounded once.

An opcode is as PTX spells it, such as `fma.rz.ftz.f32x2`. Arrays hold single elements, of any float type.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.formats import bfloat16, float16, float32, float64

FLOATS = {"f16": float16, "bf16": bfloat16, "f32": float32, "f64": float64}

_Scaled = tuple[int, int]  # an integer, and the exponent of the power of two that multiplies it
_SIGNIFICAND_BITS = 53  # of each operand's integer
_EXTRA_BITS = 64  # take a quotient or a root well past the last place of f64


class Result(NamedTuple):
    values: Array  # a NaN stands for any NaN
    is_specified: Array


def element_type(opcode: str) -> DType:
    """The type of each element of the result, which is the first that the opcode names."""
    return next(FLOATS[name] for name in opcode.replace("x2", "").split(".") if name in FLOATS)


@np.errstate(all="ignore")
def rounded(opcode: str, *operands: Array) -> Result:
    """add, sub, mul, fma, div, rcp or sqrt. The ISA leaves two things open.

    They are whether .ftz flushes a subnormal that rounds up to a normal, and whether .sat keeps the sign of -0.
    """
    (name, *modifiers), dtype = opcode.split("."), element_type(opcode)
    mode = next((modifier for modifier in modifiers if modifier in ("rz", "rm", "rp")), "rn")
    exact, arguments = _operation(name, *(_operand(operand, opcode) for operand in operands))

    values, needs_rounding = _special_results(arguments, mode)
    is_tiny, round_once = np.zeros(values.shape, bool), _rounder(dtype, mode)
    results = map(exact, *(_scaled(argument[needs_rounding]) for argument in arguments))
    for at, (integer, exponent) in zip(np.flatnonzero(needs_rounding).tolist(), results, strict=True):
        if integer:
            values.flat[at], is_tiny.flat[at] = round_once(integer, exponent)

    is_specified = np.ones(values.shape, bool)
    if "ftz" in modifiers:
        values = flushed(values, dtype)
        is_specified &= ~is_tiny | (values == 0)
    if "sat" in modifiers:
        is_specified &= (values != 0) | ~np.signbit(values)
        values = np.where(values > 0, np.minimum(values, 1), 0.0)
    return Result(values.astype(dtype), is_specified)


def _operation(name: str, a: Array, *others: Array) -> tuple[Callable[..., _Scaled], list[Array]]:
    """Each instruction as a multiply-add, a quotient or a root, and the arguments of that."""
    one = np.ones_like(a)
    match name, others:
        case "add" | "sub", [b]:
            return _multiply_add, [a, one, b if name == "add" else -b]
        case "mul", [b]:
            return _multiply_add, [a, b, np.copysign(0, a) * np.copysign(0, b)]
        case "fma", [b, c]:
            return _multiply_add, [a, b, c]
        case "div", [b]:
            return _quotient, [a, b]
        case "rcp", []:
            return _quotient, [one, a]
        case "sqrt", []:
            return _root, [a]
    raise ValueError(f"no reference for {name} of {1 + len(others)} operands")


def _special_results(arguments: list[Array], mode: str) -> tuple[Array, Array]:
    """The results that are an infinity, a NaN or an exact zero, and where a result may be anything else."""
    match [np.where(np.isfinite(x) & (x != 0), np.sign(x), x) for x in arguments]:  # as +-1, so that none overflows
        case [a, b, c]:
            values = -(-(a * b) - c) if mode == "rm" else a * b + c  # rounding down makes x - x negative
            return values, np.isfinite(values) & ((a * b != 0) | (c != 0))
        case [a, b]:
            values = a / b
        case [a]:
            values = np.sqrt(a)
    return values, np.isfinite(values) & (values != 0)


def _scaled(values: Array) -> list[_Scaled]:
    fractions, exponents = np.frexp(values)
    integers = np.ldexp(fractions, _SIGNIFICAND_BITS).astype(np.int64)
    return list(zip(integers.tolist(), (exponents - _SIGNIFICAND_BITS).tolist(), strict=True))


def _multiply_add(a: _Scaled, b: _Scaled, c: _Scaled) -> _Scaled:
    product, gap = a[0] * b[0], a[1] + b[1] - c[1]
    return ((product << gap) + c[0], c[1]) if gap > 0 else (product + (c[0] << -gap), c[1] + gap)


def _quotient(a: _Scaled, b: _Scaled) -> _Scaled:
    """The quotient, whose lowest bit is a sticky bit, as is that of `_root`."""
    quotient, rest = divmod(a[0] << _EXTRA_BITS, b[0])
    return 2 * quotient + (rest != 0), a[1] - b[1] - _EXTRA_BITS - 1


def _root(a: _Scaled) -> _Scaled:
    shift = _EXTRA_BITS + a[1] % 2
    root = math.isqrt(a[0] << shift)
    return 2 * root + (root * root != a[0] << shift), (a[1] - shift) // 2 - 1


def _rounder(dtype: DType, mode: str) -> Callable[[int, int], tuple[float, bool]]:
    """A function that rounds a scaled integer other than 0, and says whether it was below the smallest normal."""
    limits = ml_dtypes.finfo(dtype)
    fraction_bits, least, most, largest = int(limits.nmant), int(limits.minexp), int(limits.maxexp), float(limits.max)

    def round_once(integer: int, exponent: int) -> tuple[float, bool]:
        leading = integer.bit_length() - 1 + exponent
        last_place = max(max(leading, least) - fraction_bits, exponent)
        unit = 1 << last_place - exponent
        kept, rest = divmod(abs(integer), unit)
        is_outward = mode == ("rm" if integer < 0 else "rp")
        if mode == "rn":
            kept += 2 * rest + kept % 2 > unit
        elif is_outward:
            kept += rest > 0
        if kept.bit_length() + last_place <= most:
            magnitude = math.ldexp(kept, last_place)
        else:
            magnitude = math.inf if mode == "rn" or is_outward else largest
        return -magnitude if integer < 0 else magnitude, leading < least

    return round_once


def extreme(opcode: str, operands: Array) -> Array:
    """min or max along the last axis, whether of an instruction's operands or of the lanes of a redux.sync."""
    modifiers = opcode.split(".")
    values = _operand(operands, opcode)
    values = np.abs(values) if "abs" in modifiers else values
    values = -values if "min" in modifiers else values
    greatest = (np.maximum if "NaN" in modifiers else np.fmax).reduce(values, axis=-1)
    has_positive_zero = ((values == 0) & ~np.signbit(values)).any(axis=-1)
    greatest = np.where((greatest == 0) & has_positive_zero, 0.0, greatest)  # +0 is above -0
    result: Array = (-greatest if "min" in modifiers else greatest).astype(element_type(opcode))
    return result


@np.errstate(invalid="ignore")
def _operand(values: Array, opcode: str) -> Array:
    values = np.where(np.isnan(values), np.nan, values.astype(np.float64))  # C's fmax lets a signalling NaN win
    return flushed(values, element_type(opcode)) if ".ftz" in opcode else values


def flushed(values: Array, dtype: DType) -> Array:
    """The values with subnormals of `dtype` flushed to zero, as .ftz does. They are held as float64."""
    return np.where(np.abs(values) < float(ml_dtypes.finfo(dtype).smallest_normal), np.copysign(0, values), values)
