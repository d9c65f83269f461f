"""The arithmetic of one tensor-core instruction, bit for bit.

Every term (each product, and the accumulator) is cut toward zero a fixed number of bits below the largest exponent
among the terms that are not zero. The terms are then added exactly, and the sum is cut toward zero to fp32 or rounded
to fp16. Exponents are those of the encodings: a product's is the sum of its factors', and a subnormal's is the least
normal one.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.numerics.flags import any_set
from blackwell_cts.model.numerics.floats import F16, F32, F64, FLOATS
from blackwell_cts.model.numerics.moderate_sums import ADDEND_RANGE, FACTOR_RANGE, Moderate, sum_in_units
from blackwell_cts.model.numerics.types import TYPES

FRACTION_BITS = 25
HOPPER_FP8_FRACTION_BITS = 13  # of wgmma's terms, and of its fp32 result
LEAST_ALIGNMENT = -133  # smaller terms are aligned to this exponent: measured on an H200, and assumed of a Blackwell
FP4_FRACTION_BITS = 35  # mxf4 and nvf4, whose terms are exact sums of FP4_GROUP products
FP4_GROUP = 16

_NO_EXPONENT = -1000  # of a zero: below any other, even when added to the largest
_F64_BIAS = 1023
_F64_EXPONENT_MASK = 0x7FF
_F16_NEGATIVE_ZERO = 0x8000


@dataclass(frozen=True)
class Factor:
    """One matrix of a product: A as (M, K), or B as (N, K)."""

    codes: Array  # unsigned; one element each, in the low bits
    format: str
    negate: bool = False
    scales: Array | None = None  # (rows, S) codes, each covering K / S elements; S is 1 but for mxf4 and nvf4
    scale_format: str = "ue8m0"
    present: Array | None = None  # which elements of a sparse A exist


class _Terms(NamedTuple):
    values: Array  # float64, which holds every product and every sum of cut terms exactly
    exponents: Array  # int16

    def finite(self) -> "_Terms":
        """These terms, with zero in place of each infinity and NaN."""
        is_finite = np.isfinite(self.values)
        return _Terms(np.where(is_finite, self.values, 0.0), np.where(is_finite, self.exponents, _NO_EXPONENT))


@np.errstate(invalid="ignore", over="ignore", under="ignore")
def multiply_accumulate(
    a: Factor,
    b: Factor,
    c: Array | None,
    result: str,
    *,
    saturate: bool = False,
    c_shift: int = 0,
    fraction_bits: int = FRACTION_BITS,
) -> Array:
    """`a @ b.T + c / 2**c_shift`, as (M, N) uint32 cells of `result`: "f32", "f16" (in the low half) or "s32"."""
    if result == "s32":
        return _integer_cells(a, b, c, saturate)
    if (cells := _moderate_cells(a, b, c, result, c_shift, fraction_bits)) is not None:
        return cells
    if c is None:
        addend = _Terms(np.zeros((1, 1)), np.full((1, 1), _NO_EXPONENT, np.int16))
    else:
        addend = _decode(c, result)
        if c_shift:
            addend = _Terms(addend.values * 2.0**-c_shift, addend.exponents - c_shift)
    x, y = _scaled(a), _scaled(b)
    special = None
    if not np.isfinite(x.values.sum() + y.values.sum() + addend.values.sum()):
        special = _ieee_sum(x.values, y.values, addend.values, a.present)
        x, y, addend = x.finite(), y.finite(), addend.finite()
    if a.scales is not None and a.scales.shape[1] > 1:
        total = _sum_of_groups(a, b, x.values, y.values, addend)
    else:
        total = _sum_of_products(x, y, addend, fraction_bits)
    if special is not None:
        total = np.where(np.isfinite(special), total, special)
    return _f16_cells(total) if result == "f16" else _f32_cells(total, min(fraction_bits, F32.fraction_bits))


def _moderate_cells(a: Factor, b: Factor, c: Array | None, result: str, c_shift: int, bits: int) -> Array | None:
    """The result by `moderate_sums`, if that can give it."""
    if not ((x := _moderate_factor(a)) and (y := _moderate_factor(b))):
        return None
    addend = None
    if c is not None and not (addend := _moderate(c, result, ADDEND_RANGE, 2.0**-c_shift if c_shift else None)):
        return None
    units, per_one = sum_in_units(x, y, addend, bits)
    if result == "f16":
        return _f16_cells(units / per_one)
    values = _cut(units, min(bits, F32.fraction_bits)).astype(np.float32)
    values /= per_one
    values += np.float32(0)  # makes every zero positive
    return values.view(np.uint32)


def _moderate_factor(factor: Factor) -> Moderate | None:
    scales = None
    if factor.scales is not None:
        if factor.scales.shape[1] > 1 or factor.scale_format != "ue8m0":
            return None
        scales = _values(factor.scales, factor.scale_format, np.float32)
    terms = _moderate(_present_codes(factor), factor.format, FACTOR_RANGE, scales)
    return terms._replace(values=-terms.values) if terms and factor.negate else terms


def _moderate(codes: Array, name: str, limit: int, scales: Array | float | None) -> Moderate | None:
    values, least = _values(codes, name, np.float32), FLOATS[name].min_exponent
    if least < -limit:  # so a subnormal is not moderate
        terms = Moderate.of(values, limit, None)
        return terms if scales is None or not terms else Moderate.of(values * scales, limit, None)
    smallest_normal = np.array(2.0**least, np.float32)
    if scales is not None:
        values, smallest_normal = values * scales, np.asarray(smallest_normal * scales)
    return Moderate.of(values, limit, smallest_normal)


def _values(codes: Array, name: str, dtype: type = np.float64) -> Array:
    format = FLOATS[name]
    codes = codes.astype(f"u{format.dtype.itemsize}", copy=False)
    if format.mask.bit_count() < 8 * codes.itemsize:
        codes = codes & format.mask
    return codes.view(format.dtype).astype(dtype, copy=False)


def _decode(codes: Array, name: str) -> _Terms:
    if FLOATS[name].dtype.itemsize > 2:
        return _terms_of(codes, name)
    (values, exponents), indices = _terms_of_every_code(name), codes.astype(np.intp) & FLOATS[name].mask
    return _Terms(values[indices], exponents[indices])


@functools.cache
def _terms_of_every_code(name: str) -> _Terms:
    return _terms_of(np.arange(FLOATS[name].mask + 1), name)


def _terms_of(codes: Array, name: str) -> _Terms:
    values = _values(codes, name)
    exponents = (values.view(np.int64) >> F64.fraction_bits).astype(np.int16) & _F64_EXPONENT_MASK
    exponents = np.maximum(exponents - _F64_BIAS, FLOATS[name].min_exponent)
    exponents[values == 0] = _NO_EXPONENT
    return _Terms(values, exponents)


def _present_codes(factor: Factor) -> Array:
    return factor.codes if factor.present is None else np.where(factor.present, factor.codes, 0)


def _scaled(factor: Factor) -> _Terms:
    codes = _present_codes(factor)
    values, exponents = _decode(codes, factor.format)
    if factor.scales is not None:
        scales = _decode(factor.scales.repeat(codes.shape[1] // factor.scales.shape[1], axis=1), factor.scale_format)
        values, exponents = values * scales.values, exponents + scales.exponents
    return _Terms(-values if factor.negate else values, exponents)


def _ieee_sum(x: Array, y: Array, addend: Array, present: Array | None) -> Array:
    """The plain float sum, which is right wherever the result is an infinity or a NaN. Absent products are left out."""
    exists = True if present is None else present[:, None, :]
    total: Array = np.sum(x[:, None, :] * y[None, :, :], axis=2, where=exists) + addend
    return total


def _power_of_two(exponents: Array) -> Array:
    powers: Array = ((exponents + _F64_BIAS).astype(np.int64) << F64.fraction_bits).view(np.float64)
    return powers


def _units_per_one(exponents: Array, addend: _Terms, fraction_bits: int) -> Array:
    """The power of two that puts each element's last kept bit at 1."""
    return _power_of_two(fraction_bits - np.maximum(exponents, addend.exponents))


def _sum_of_products(x: _Terms, y: _Terms, addend: _Terms, fraction_bits: int) -> Array:
    largest = np.full((len(x.values), len(y.values)), LEAST_ALIGNMENT, np.int16)
    for x_exponents, y_exponents in zip(x.exponents.T.copy(), y.exponents.T.copy(), strict=True):
        np.maximum(largest, x_exponents[:, None] + y_exponents, out=largest)
    per_one = _units_per_one(largest, addend, fraction_bits)
    total: Array = np.trunc(addend.values * per_one)
    for x_column, y_column in zip(x.values.T, y.values.T, strict=True):
        total += np.trunc(np.outer(x_column, y_column) * per_one)
    total /= per_one
    return total


def _sum_of_groups(a: Factor, b: Factor, x: Array, y: Array, addend: _Terms) -> Array:
    """Add the sums of groups of products. A group has its scales' exponent, unless its products are all zero."""
    count = x.shape[1] // (FP4_GROUP if a.present is None else 2 * FP4_GROUP)
    x_groups = x.reshape(len(x), count, -1).transpose(1, 0, 2)
    y_groups = y.reshape(len(y), count, -1).transpose(1, 2, 0)
    exponents = _scale_exponents(a, count)[:, :, None] + _scale_exponents(b, count)[:, None, :]
    exponents[np.abs(x_groups) @ np.abs(y_groups) == 0] = _NO_EXPONENT // 2  # still low, and within float64's range
    per_one = _units_per_one(exponents.max(axis=0), addend, FP4_FRACTION_BITS)
    total: Array = np.trunc(x_groups @ y_groups * per_one).sum(axis=0) + np.trunc(addend.values * per_one)
    total /= per_one
    return total


def _scale_exponents(factor: Factor, groups: int) -> Array:
    assert factor.scales is not None
    return _decode(factor.scales, factor.scale_format).exponents.T.repeat(groups // factor.scales.shape[1], axis=0)


def _cut(values: Array, fraction_bits: int) -> Array:
    """Truncate float64s toward zero, to `fraction_bits`."""
    cut: Array = (values.view(np.int64) & (-1 << F64.fraction_bits - fraction_bits)).view(np.float64)
    return cut


def _f32_cells(total: Array, fraction_bits: int) -> Array:
    """The f32 bits of each total. It is rounded toward zero, but overflows to infinity."""
    cut = _cut(total, fraction_bits)
    tiny = np.abs(cut) < 2.0**F32.min_exponent
    if any_set(tiny):
        cut[tiny] = np.trunc(cut[tiny] * 2.0**149) * 2.0**-149 + 0.0  # adding +0 makes every zero positive
    cells: Array = cut.astype(np.float32).view(np.uint32)
    cells[np.isnan(total)] = F32.nan_bits
    return cells


def _f16_cells(total: Array) -> Array:
    cells: Array = total.astype(np.float16).view(np.uint16).astype(np.uint32)
    cells[cells == _F16_NEGATIVE_ZERO] = 0
    cells[np.isnan(total)] = F16.nan_bits
    return cells


def _integers(factor: Factor) -> Array:
    values = _present_codes(factor).astype(np.uint8, copy=False).view(TYPES[factor.format]).astype(np.float64)
    return -values if factor.negate else values


def _integer_cells(a: Factor, b: Factor, c: Array | None, saturate: bool) -> Array:
    total: Array = (_integers(a) @ _integers(b).T).astype(np.int64)
    if c is not None:
        total += c.view(np.int32)
    if saturate:
        total = total.clip(-(2**31), 2**31 - 1)
    return total.astype(np.uint32)
