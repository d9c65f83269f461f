"""How wmma keeps a matrix in memory, and what it computes. Its fragments are unspecified."""

import math
from fractions import Fraction

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.formats import float64, uint8


def lines(matrix: Array, layout: str, bits: int) -> Array:
    """The bytes of each row, or with "col" each column. Elements under a byte are packed, the first lowest."""
    elements = np.ascontiguousarray(matrix if layout == "row" else matrix.T).view(uint8)
    if bits >= 8:
        return elements
    stream = np.unpackbits(elements[..., None], axis=2, count=bits, bitorder="little")
    return np.packbits(stream.reshape(len(elements), -1), axis=1, bitorder="little")


def product(a: Array, b: Array, operation: str = "") -> Array:
    """The product of (..., M, K) and (..., K, N), in float64. For single bits, `operation` is "and" or "xor"."""
    x, y = a.astype(float64), b.astype(float64)
    total: Array = x @ (1 - y) + (1 - x) @ y if operation == "xor" else x @ y
    return total


def rounded_sum(x: float, y: float, mode: str) -> float:
    """x + y in one of the ISA's rounding modes."""
    nearest = x + y
    error = Fraction(x) + Fraction(y) - Fraction(nearest)
    if not error or mode == "rn":
        return nearest
    neighbours = nearest, math.nextafter(nearest, math.inf if error > 0 else -math.inf)
    return {"rm": min(neighbours), "rp": max(neighbours), "rz": min(neighbours, key=abs)}[mode]
