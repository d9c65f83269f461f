"""Rounding a result once, in any mode.

Results of up to 32 bits are worked out in float64, rounded to odd if that is not exact, so that the second rounding
gives what one would have. float64 results that numpy cannot round as asked are worked out as fractions.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from blackwell_cts.arrays import Array, bits


def signed_sum(a: Array, b: Array, mode: str) -> Array:
    """a + b to nearest, but an exact zero has the sign that `mode` gives it."""
    total: Array = -(-a - b) if mode == "rm" else a + b
    return total


def sum_to_odd(a: Array, b: Array, mode: str) -> Array:
    """The sum of float64s, with its last bit set if anything was lost."""
    total = signed_sum(a, b, mode)
    b_part = total - a
    lost = (a - (total - b_part)) + (b - b_part)
    move = (np.abs(lost) > 0) & (bits(total) & 1 == 0)
    return np.where(move, np.nextafter(total, lost * np.inf), total)


def round_fractions(exact: Callable[..., Fraction], mode: str, specials: Array, *operands: Array) -> Array:
    """`exact(*operands)` as float64. `specials` has the results that are zero or come from an infinity or NaN."""
    result = specials.copy()
    for lane, values in enumerate(zip(*(operand.tolist() for operand in operands), strict=True)):
        if all(map(math.isfinite, values)) and (value := exact(*map(Fraction, values))):
            result[lane] = _round_fraction(value, mode)
    return result


def _round_fraction(value: Fraction, mode: str) -> float:
    try:
        nearest = float(value)
    except OverflowError:
        nearest = math.inf if value > 0 else -math.inf
    if mode == "rz":
        mode = "rm" if value > 0 else "rp"
    if mode == "rm" and nearest > value:
        return math.nextafter(nearest, -math.inf)
    if mode == "rp" and nearest < value:
        return math.nextafter(nearest, math.inf)
    return nearest
