"""Conversions between integers and floats, one value at a time."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, DType, bits
from blackwell_cts.formats import float32, float64, uint64
from blackwell_cts.model.numerics.floats import F32, F64, TF32, Float, rectified, widened
from blackwell_cts.model.numerics.functions import Function, then
from blackwell_cts.model.numerics.rounding import round_fractions, sum_to_odd

_TF32_ULP = 1 << F32.fraction_bits - TF32.fraction_bits  # in the bits of an f32


def clamped(a: Array, dtype: DType) -> Any:
    """Convert integers to another integer type, with saturation."""
    held, wanted = np.iinfo(a.dtype), np.iinfo(dtype)
    return np.clip(a, max(held.min, wanted.min), min(held.max, wanted.max)).astype(dtype)


def float_to_integer(dtype: DType, to_whole: Function) -> Function:
    limits = np.iinfo(dtype)
    top_bit = np.array(1 << limits.bits - 1, uint64).astype(dtype)

    def convert(a: Array) -> Array:
        whole = np.maximum(to_whole(widened(a)), limits.min)
        result = np.where(whole >= float(limits.max), dtype.type(limits.max), whole.astype(dtype))
        return np.where(np.isnan(whole), top_bit if 8 in (a.itemsize, dtype.itemsize) else dtype.type(0), result)

    return convert


def integer_to_float(source: DType, format: Float, mode: str) -> Function:
    if format is F64:
        return widened if mode == "rn" else lambda a: round_fractions(lambda exact: exact, mode, widened(a), a)
    if source.itemsize == 8:
        return lambda a: format.round(sum_to_odd(widened(a >> 32 << 32), widened(a & 0xFFFFFFFF), "rn"), mode)
    if format is F32 and mode == "rn":
        return lambda a: a.astype(format.dtype)
    return lambda a: format.round(widened(a), mode)


def float_to_narrower(format: Float, mode: str, finite: bool, relu: bool) -> Function:
    """Rounds floats into a format, with `.satfinite` and `.relu` if asked. A NaN gives any code."""
    by_numpy = mode == "rn" and format is not TF32

    def narrow(values: Array) -> Array:
        if not (by_numpy and values.itemsize <= 4):  # ml_dtypes would round a float64 twice
            values = format.rounded(widened(values), mode)
        if finite:
            values = np.clip(values.astype(float32), -format.largest, format.largest)
        return values.astype(format.dtype, order="C")

    return then(narrow, rectified) if relu else narrow


def tf32_ties_away(finite: bool) -> Function:
    """Round to tf32 by the assembler's integer arithmetic, in which a NaN with only a low payload becomes a number."""

    def convert(a: Array) -> Any:
        result = np.where(np.isfinite(a), bits(a) + _TF32_ULP // 2, bits(a)) & TF32.mask
        return np.where(np.isfinite(result.view(a.dtype)), result, result - _TF32_ULP) if finite else result

    return convert


def tf32_ties_to_even(words: Array) -> Array:
    """Round the bits of an f32 to tf32, as TMA does."""
    is_odd = words // _TF32_ULP & 1
    rounded = (words + (_TF32_ULP // 2 - 1) + is_odd) & TF32.mask
    return np.where(np.isnan(words.view(float32)), TF32.nan_bits, rounded)


def converted_nan(a: Array, source: Float, result: Float) -> Any:
    """To and from float64, a NaN keeps its sign and the top of its payload, and is made quiet."""
    payload = bits(a).astype(uint64) << 64 - source.fraction_bits >> 64 - result.fraction_bits
    infinity = bits(np.where(np.signbit(a), -np.inf, np.inf).astype(float64).astype(result.dtype))
    return (infinity | payload.astype(infinity.dtype) | 1 << result.fraction_bits - 1).view(result.dtype)
