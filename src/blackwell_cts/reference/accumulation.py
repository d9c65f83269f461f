"""The published bit-exact rule by which a tensor core adds the products of one instruction.

The PTX ISA promises none of this. Others measured it on H100, B200 and GB300 GPUs.
`a` is (M, K) and `b` is (N, K), each in its own dtype; float32 stands for tf32. `c` is (M, N), float32 or float16.
Every step before the last is exact in float64.
"""

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import Array, DType, bits
from blackwell_cts.formats import float16, float32, float64

TF32_DROPPED_BITS = 13  # the low bits of a float32, which tf32 does not have

_NO_EXPONENT = -2000  # of a zero, which takes no part in the alignment
_LEAST_ALIGNMENT = -133  # measured on an H200


def truncate_to_tf32(values: Array) -> Array:
    return (bits(values) >> TF32_DROPPED_BITS << TF32_DROPPED_BITS).view(float32)


def accumulate(
    a: Array, b: Array, c: Array, scale_a: Array | None = None, scale_b: Array | None = None, *, kept_bits: int = 25
) -> Array:
    """`a @ b.T + c` for every floating-point kind but mxf4 and mxf4nvf4. The scales are (M, 1) and (N, 1)."""
    a, b = (truncate_to_tf32(x) if x.dtype == float32 else x for x in (a, b))
    products, exponents = _products(a, b)
    if scale_a is not None and scale_b is not None:
        scales, scale_exponents = _products(scale_a, scale_b)
        with np.errstate(invalid="ignore"):
            products, exponents = products * scales, exponents + scale_exponents
    return _add(products, np.where(products == 0, _NO_EXPONENT, exponents).clip(_LEAST_ALIGNMENT), c, kept_bits)


def accumulate_fp4(a: Array, b: Array, c: Array, scale_a: Array, scale_b: Array) -> Array:
    """`a @ b.T + c` for mxf4 and mxf4nvf4. Each 16 products add exactly, and only their scales align that sum."""
    groups = _products(a, b)[0].reshape(*c.shape, -1, 16)
    scales, exponents = (x.repeat(groups.shape[2] // x.shape[2], axis=2) for x in _products(scale_a, scale_b))
    aligns = groups.any(axis=3) & (scales != 0)  # sources differ on a zero scale; this follows sf-tensor
    return _add(groups.sum(axis=3) * scales, np.where(aligns, exponents, _NO_EXPONENT), c, kept_bits=35)


def _products(a: Array, b: Array) -> tuple[Array, Array]:
    """(M, N, K) products, and their exponents: the sums of their operands', without normalising."""
    with np.errstate(invalid="ignore"):
        return a.astype(float64)[:, None] * b.astype(float64), _exponents(a)[:, None] + _exponents(b)


def _exponents(values: Array) -> Array:
    """Each value's exponent as it is encoded, so a subnormal has that of the smallest normal number."""
    with np.errstate(invalid="ignore"):
        wide = values.astype(float64)
    smallest_normal = float(ml_dtypes.finfo(values.dtype).smallest_normal)
    exponents: Array = np.frexp(np.maximum(np.abs(wide), smallest_normal))[1] - 1
    return exponents


def _add(terms: Array, exponents: Array, c: Array, kept_bits: int) -> Array:
    """Cuts each term and `c` toward zero, `kept_bits` below the largest exponent, and adds what is left."""
    with np.errstate(invalid="ignore", over="ignore"):
        largest = np.maximum(exponents.max(axis=2), np.where(c == 0, _NO_EXPONENT, _exponents(c)))
        terms = np.concatenate([terms, c.astype(float64)[..., None]], axis=2)
        special = np.where(np.isfinite(terms), 0, terms).sum(axis=2)
        units = np.trunc(np.ldexp(terms, (kept_bits - largest)[..., None])).sum(axis=2)
        return _round(np.where(special == 0, np.ldexp(units, largest - kept_bits), special), c.dtype, kept_bits)


def _round(total: Array, dtype: DType, kept_bits: int) -> Array:
    """Round toward zero to float32, or to nearest even to float16. Overflow gives inf, zero is +0, NaN is all ones."""
    if dtype != float16:
        last_place = np.maximum(np.frexp(total)[1] - 1 - min(kept_bits, 23), -149)
        total = np.ldexp(np.trunc(np.ldexp(total, -last_place)), last_place)
    result = total.astype(dtype)
    result[result == 0] = 0
    bits(result)[np.isnan(result)] = 2 ** (8 * dtype.itemsize - 1) - 1
    return result
