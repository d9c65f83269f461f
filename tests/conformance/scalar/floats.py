"""Floats that tell one way of rounding, flushing or comparing from another, and the check of float results."""

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits


def edges(dtype):
    """Both signs of zero, the ends of the subnormals and the normals, 1 and what is below it, infinity and two NaNs."""
    sign, normal = 1 << 8 * dtype.itemsize - 1, 1 << ml_dtypes.finfo(dtype).nmant
    infinity = sign - normal
    one = infinity >> 1 & infinity
    codes = [0, 1, normal - 1, normal, one - 1, one, infinity - 1, infinity, infinity + 1, sign - 1]
    return np.array([*codes, *(code | sign for code in codes)], f"u{dtype.itemsize}").view(dtype)


def edge_combinations(rng, dtypes, most=1000):
    """An array for each operand: every combination of edges, or a sample of `most`."""
    columns = [column.ravel() for column in np.meshgrid(*map(edges, dtypes))]
    chosen = rng.permutation(len(columns[0]))[:most]
    return [column[chosen] for column in columns]


def random_floats(rng, dtype, exponents):
    """Floats of either sign, with exponents as near to these as the type has. Half have few digits, to cause ties."""
    limits = ml_dtypes.finfo(dtype)
    digits = np.minimum(rng.integers(2 * limits.nmant, size=exponents.shape), limits.nmant)
    significands = (1 + rng.integers(2**digits) / 2**digits) * rng.choice([-1, 1], exponents.shape)
    return np.ldexp(significands, np.clip(exponents, limits.minexp - limits.nmant, limits.maxexp - 1)).astype(dtype)


def in_pairs(elements):
    """Packed registers in which each element is once the low half and once the high, and their elements in order."""
    halves = np.stack([elements, np.roll(elements, len(elements) // 3)], axis=1).ravel()
    return halves.view(f"u{2 * elements.itemsize}"), halves


def assert_same_floats(actual, expected, what, where=None):
    """As `assert_same_bits`, but any NaN will do for a NaN."""
    __tracebackhide__ = True
    assert_same_bits(_with_one_nan(actual), _with_one_nan(expected), what, where=where)


def _with_one_nan(values):
    codes = bits(values)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return np.where(np.isnan(values), np.iinfo(codes.dtype).max >> 1, codes).view(values.dtype)
