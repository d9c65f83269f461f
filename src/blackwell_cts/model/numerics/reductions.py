"""How atomics, bulk reductions and tcgen05.ld.red combine values."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.model.numerics.bit_operations import LOGIC
from blackwell_cts.model.numerics.floats import F32, F64, F64_QUIET_BIT

OPERATIONS = ("add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas")
INTEGER_UFUNCS: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum, **LOGIC}

_F32_MAGNITUDE = 0x7FFFFFFF  # all but the sign bit


def combine(operation: str, space: str, flushes: bool, old: Array, value: Array, swap: Array | None = None) -> Array:
    """The value that an atomic leaves in memory. `swap` is the second operand of `cas`."""
    if operation == "exch":
        return value
    if swap is not None:
        return np.where((old.view(np.uint8) == value.view(np.uint8)).all(axis=1, keepdims=True), swap, old)
    if old.dtype.kind not in "iu":
        return _combine_floats(operation, space, flushes, old, value)
    if operation == "inc":
        return np.where(old >= value, 0, old + 1)
    if operation == "dec":
        return np.where((old == 0) | (old > value), value, old - 1)
    result: Array = INTEGER_UFUNCS[operation](old, value)
    return result


def _combine_floats(operation: str, space: str, flushes: bool, old: Array, value: Array) -> Array:
    if operation != "add":
        is_less = (value < old) | ((value == old) & np.signbit(value))
        result = np.where(np.isnan(old) | (~np.isnan(value) & (is_less == (operation == "min"))), value, old)
    elif old.dtype == np.float32 and space == "global" and flushes:
        result = F32.flushed(F32.flushed(old) + F32.flushed(value))
    else:
        result = old + value
    if old.dtype == np.float64:
        return _with_payloads(result, space, old, value)
    raw = bits(result)
    return np.where(np.isnan(result), np.iinfo(raw.dtype).max >> 1, raw)


def _with_payloads(total: Array, space: str, old: Array, value: Array) -> Array:
    """A float64 NaN passes through. In global memory the operand's wins, unchanged; in shared, the old one, quieted."""
    result = np.where(np.isnan(total), np.uint64(F64.nan_bits), bits(total))
    operands, quiet = ((old, value), np.uint64(0)) if space == "global" else ((value, old), F64_QUIET_BIT)
    for operand in operands:
        result = np.where(np.isnan(operand), bits(operand) | quiet, result)
    return result


def extreme_of_rows(words: Array, operation: str, type: str, absolute: bool, keeps_nan: bool) -> Any:
    """The min or max down each column of 32-bit words."""
    pick = np.max if operation == "max" else np.min
    if type != "f32":
        return pick(words.view(np.int32 if type == "s32" else np.uint32), axis=0)
    signed = (words & _F32_MAGNITUDE if absolute else words).view(np.int32)
    is_nan, limits = np.isnan(words.view(np.float32)), np.iinfo(np.int32)
    never_picked = limits.min if operation == "max" else limits.max
    best = pick(np.where(is_nan, never_picked, _flip_negatives(signed)), axis=0)
    return np.where(is_nan.any(axis=0) if keeps_nan else is_nan.all(axis=0), F32.nan_bits, _flip_negatives(best))


def _flip_negatives(words: Array) -> Array:
    """Convert either way between the bits of floats and integers that sort like them, with -0 below +0."""
    return np.where(words < 0, words ^ _F32_MAGNITUDE, words)
