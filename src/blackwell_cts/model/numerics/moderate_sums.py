"""The sum that `accumulate` defines, several times as fast, for values that are neither huge, tiny nor special.

Their products are exact in float32, and an exponent can stay where it is, in the bits of a float32.
"""

import math
from typing import NamedTuple

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.numerics.floats import F32

FACTOR_RANGE = 40  # a factor that is not zero has an exponent within this of 0
ADDEND_RANGE = 2 * FACTOR_RANGE

_BIAS = 127
_MAGNITUDE = np.uint32(0x7FFF_FFFF)
_EXPONENT = np.uint32(0x7F80_0000)
_HIDDEN_BIT = 1 << F32.fraction_bits
_SMALL_RESULT = 2048  # elements, up to which all the products are made at once
_PRODUCTS_IN_INT32 = 16  # each is under 2**27 units
_ROWS_AT_A_TIME = 32


class Moderate(NamedTuple):
    values: Array  # float32
    magnitudes: Array  # as bits, but a subnormal of the values' own format has that format's least exponent
    least: int  # the least exponent of a value that is not zero

    @staticmethod
    def of(values: Array, limit: int, smallest_normal: Array | None) -> "Moderate | None":
        """These values as a `Moderate`, or None if an exponent is beyond the limit."""
        magnitudes = values.view(np.uint32) & _MAGNITUDE
        below = magnitudes - np.uint32(1)  # a zero wraps round to the top
        least = (below.item(below.argmin()) + 1 >> F32.fraction_bits) - _BIAS
        if least < -limit or (magnitudes.item(magnitudes.argmax()) >> F32.fraction_bits) - _BIAS > limit:
            return None
        if smallest_normal is not None:
            magnitudes = np.maximum(magnitudes, smallest_normal.view(np.uint32)) * (magnitudes != 0)
        return Moderate(values, magnitudes, least)

    def lowest_bit(self) -> int:
        """An exponent whose power of two divides every value."""
        bits = int(np.bitwise_or.reduce(self.values.view(np.uint32), axis=None)) | _HIDDEN_BIT
        return self.least - F32.fraction_bits + (bits & -bits).bit_length() - 1


def sum_in_units(x: Moderate, y: Moderate, addend: Moderate | None, fraction_bits: int) -> tuple[Array, Array]:
    """Each element's sum of cut terms in its own units, as float64; and how many units make 1, as float32."""
    top = _largest_products(x, y)
    if addend:
        np.maximum(top, addend.magnitudes, out=top)
    top &= _EXPONENT
    coarsest_unit = (top.item(top.argmax()) >> F32.fraction_bits) - _BIAS - fraction_bits
    # Where every term is zero this overflows into the sign bit, which leaves it finite and not zero.
    per_one = np.subtract(np.uint32(2 * _BIAS + fraction_bits << F32.fraction_bits), top, out=top).view(np.float32)
    if x.lowest_bit() + y.lowest_bit() >= coarsest_unit:  # no product is cut
        units = _product(x.values.astype(np.float64), y.values.astype(np.float64))
        units *= per_one
    else:
        units = _sum_of_cut_products(x.values.T, y.values.T, per_one)
    if addend:
        units += np.trunc(addend.values * per_one)
    return units, per_one


def _product(x: Array, y: Array) -> Array:
    """`x @ y.T`, in pieces too small for BLAS to share among threads, which would spin on a busy machine."""
    product: Array = x.reshape(-1, math.gcd(len(x), _ROWS_AT_A_TIME), x.shape[1]) @ y.T.copy()
    return product.reshape(len(x), len(y))


def _largest_products(x: Moderate, y: Moderate) -> Array:
    """For each element, bits that have the exponent of its largest product where a float32 has its own.

    A float64 has three more bits of exponent. So a float32's exponent e, as a float64's top half, is 2**(8e - 7). Fewer
    than 256 terms 2**(8e) add up to less than the next such power, and so the top half of their sum has the largest e.
    """
    first, second = (((it.magnitudes & _EXPONENT).astype(np.uint64) << np.uint64(32)).view(np.float64) for it in (x, y))
    top_halves: Array = _product(first * 2.0**7, second).view(np.uint32)[:, 1::2]
    return top_halves.copy()


def _sum_of_cut_products(x_columns: Array, y_columns: Array, per_one: Array) -> Array:
    """Truncate each product and add them. A large result takes one k at a time, to stay in the CPU's cache."""
    x_columns, y_columns = x_columns.copy()[:, :, None], y_columns.copy()[:, None, :]
    if per_one.size <= _SMALL_RESULT:
        return np.asarray(np.trunc(x_columns * y_columns * per_one).sum(axis=0, dtype=np.float64))
    sums: list[Array] = []
    product = np.empty_like(per_one)
    flat = product.ravel()
    cut = flat.view(np.int32)
    for k in range(len(x_columns)):
        np.dot(x_columns[k], y_columns[k], out=product)
        product *= per_one
        cut[:] = flat
        if k % _PRODUCTS_IN_INT32:
            sums[-1] += cut
        else:
            sums.append(cut.copy())
    return sum(sums[1:], sums[0].astype(np.float64)).reshape(per_one.shape)
