"""Float arithmetic in every width and rounding mode, with the hardware's zeros and NaNs."""

import functools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.formats import float32, float64
from blackwell_cts.model.numerics.flags import any_set
from blackwell_cts.model.numerics.floats import F32, F64, F64_QUIET_BIT, OUT_OF_BOUNDS_NAN, Float, widened
from blackwell_cts.model.numerics.functions import Function
from blackwell_cts.model.numerics.rounding import round_fractions, signed_sum, sum_to_odd

_HIGH_WORD = np.uint64(0xFFFF_FFFF_0000_0000)
_JUST_ABOVE, _JUST_BELOW = np.array(1 + 2.0**-50), np.array(1 - 2.0**-50)


def _add(format: Float, mode: str) -> Function:
    if mode == "rn":
        return np.add
    if format is F64:
        return lambda a, b: round_fractions(Fraction.__add__, mode, signed_sum(a, b, mode), a, b)
    return lambda a, b: format.round(sum_to_odd(widened(a), widened(b), mode), mode)


def _sub(format: Float, mode: str) -> Function:
    add = _add(format, mode)
    return np.subtract if mode == "rn" else lambda a, b: add(a, -b)


def _rounded(format: Float, mode: str, nearest: Function, exact: Function) -> Function:
    """An operation whose float64 result is close enough to round again, and whose `exact` form takes fractions."""
    if mode == "rn" and format.has_subnormals:
        return nearest
    if format is F64:
        return lambda *operands: round_fractions(exact, mode, nearest(*operands), *operands)
    return lambda *operands: format.round(nearest(*map(widened, operands)), mode)


def _mul(format: Float, mode: str) -> Function:
    return _rounded(format, mode, np.multiply, Fraction.__mul__)


def _div(format: Float, mode: str) -> Function:
    return _rounded(format, mode, np.divide, lambda a, b: a / b if b else 0)


def _rcp(format: Float, mode: str) -> Function:
    return _rounded(format, mode, np.reciprocal, lambda a: 1 / a if a else 0)


def _sqrt(format: Float, mode: str) -> Function:
    def refined(a: Fraction) -> Fraction:
        """A step of Newton's method lands on the same side of the nearest float as the true root."""
        root = Fraction(math.sqrt(a) if a > 0 else 0)
        return (root + a / root) / 2 if root else root

    return _rounded(format, mode, np.sqrt, refined)


def _fma(format: Float, mode: str) -> Function:
    def double(a: Array, b: Array, c: Array) -> Array:
        product = np.where(np.isinf(c) & np.isfinite(a) & np.isfinite(b), 0, a * b)
        return round_fractions(lambda a, b, c: a * b + c, mode, signed_sum(product, c, mode), a, b, c)

    def narrow(a: Array, b: Array, c: Array) -> Array:
        return format.round(sum_to_odd(widened(a) * widened(b), widened(c), mode), mode)

    def single(a: Array, b: Array, c: Array) -> Any:
        """Rounding twice is harmless unless the float64 lies next to a tie."""
        total = (product := widened(a) * b) + (addend := widened(c))
        result = (total * _JUST_ABOVE).astype(float32)
        if result.tobytes() == (total * _JUST_BELOW).astype(float32).tobytes():
            return result
        return sum_to_odd(product, addend, mode).astype(float32)

    if format is F64:
        return double
    return single if format is F32 and mode == "rn" else narrow


_OPERATIONS = {"add": _add, "sub": _sub, "mul": _mul, "div": _div, "rcp": _rcp, "sqrt": _sqrt, "fma": _fma, "mad": _fma}


@functools.cache
def operation(name: str, format: Float, mode: str, ftz: bool) -> Function:
    """The correctly rounded add, sub, mul, fma, mad, div, rcp or sqrt. With `ftz`, the caller flushes its result."""
    with_subnormals = _OPERATIONS[name](format, mode)
    if not ftz:
        return with_subnormals
    without_subnormals = _OPERATIONS[name](format.without_subnormals(), mode)

    def function(*operands: Array) -> Any:
        """The two functions differ only where a subnormal rounds up to the smallest normal."""
        result = with_subnormals(*operands)
        return without_subnormals(*operands) if any_set(np.abs(result) == format.smallest_normal) else result

    return function


def zero_if_out_of_bounds(fma: Function) -> Function:
    def guarded(a: Array, b: Array, c: Array) -> Any:
        outside = (bits(np.abs(a)) == OUT_OF_BOUNDS_NAN) | (bits(np.abs(b)) == OUT_OF_BOUNDS_NAN)
        return np.where(outside, np.zeros_like(a), fma(a, b, c))

    return guarded


def with_payloads(result: Array, operands: list[Array]) -> Array:
    """A float64 NaN keeps its sign and payload, and is made quiet."""
    is_nan = np.isnan(result)
    if not any_set(is_nan):
        return result
    result = np.where(is_nan, F64.nan, result)
    for operand in operands:
        result = np.where(is_nan & np.isnan(operand), (bits(operand) | F64_QUIET_BIT).view(float64), result)
    return result


@functools.cache
def extreme_of_two(name: str, keep_nan: bool) -> Function:
    """min or max, where -0 is less than +0. Unless `keep_nan`, a number wins over a NaN."""
    choose, choose_sign = (np.minimum, np.bitwise_or) if name == "min" else (np.maximum, np.bitwise_and)

    def extreme(a: Array, b: Array) -> Any:
        result = choose(a, b)
        if any_set(np.logical_not(result)):  # numpy may choose either zero
            result = np.copysign(result, choose_sign(bits(a), bits(b)).view(a.dtype))
        if not any_set(np.isnan(result)):
            return result
        return result if keep_nan else np.where(np.isnan(a), b, np.where(np.isnan(b), a, result))

    return extreme


def with_xor_of_signs(magnitude: Function) -> Function:
    def signed(a: Array, b: Array) -> Any:
        result = magnitude(a, b)
        return np.where(np.signbit(a) ^ np.signbit(b), -result, result)

    return signed


def of_high_word(function: Function, a: Array) -> Any:
    """An `.approx.ftz.f64` function, which ignores the low 32 bits of its operand and clears the result's."""
    result = F64.flushed(function(F64.flushed((bits(a) & _HIGH_WORD).view(float64))))
    return np.where(np.isnan(result), np.uint64(0x7FFF_FFFF_0000_0000), bits(result) & _HIGH_WORD)
