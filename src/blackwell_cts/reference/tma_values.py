"""What TMA does to the values that it moves: fill, rounding, packing and reductions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from blackwell_cts import formats
from blackwell_cts.arrays import Array, bits
from blackwell_cts.reference.accumulation import TF32_DROPPED_BITS

NUMBERS = {
    "UINT32": formats.uint32,
    "INT32": formats.int32,
    "UINT64": formats.uint64,
    "INT64": formats.int64,
    "FLOAT16": formats.float16,
    "BFLOAT16": formats.bfloat16,
    "FLOAT64": formats.float64,
    **dict.fromkeys(("FLOAT32", "FLOAT32_FTZ", "TFLOAT32", "TFLOAT32_FTZ"), formats.float32),
}
_ROUNDINGS = (np.floor, np.rint, np.ceil)


@dataclass(frozen=True)
class Image:
    """Bytes as Hopper leaves them. `unspecified` marks those that the specification does not fix."""

    bytes: Array
    unspecified: Array

    @classmethod
    def fully_specified(cls, data: Array) -> Self:
        return cls(data, np.zeros(data.shape, bool))

    @classmethod
    def of_elements(cls, values: Array, is_unspecified: Array) -> Self:
        return cls(values.view(np.uint8), is_unspecified.repeat(values.itemsize, axis=-1))

    def updated(self, positions: Array | slice, new: Self) -> Self:
        image = type(self)(self.bytes.copy(), self.unspecified.copy())
        image.bytes[positions], image.unspecified[positions] = new.bytes, new.unspecified
        return image


def fill(rows: Image, outside: Array, mode: str) -> Image:
    """Fill the out-of-bounds elements. For NaN fill the ISA promises some NaN; Hopper's is 0x7FF7 in every 16 bits."""
    is_nan = mode == "NAN"
    filler = np.full(outside.shape[-1] // 2, 0x7FF7, "<u2").view(np.uint8) if is_nan else np.uint8(0)
    return Image(np.where(outside, filler, rows.bytes), np.where(outside, is_nan, rows.unspecified))


def converted(data: Array, dtype: str, is_load: bool) -> Image:
    """The ISA does not say what a copy does to tf32 and _FTZ types. Hopper only rounds tf32 loads, to nearest even."""
    if not dtype.startswith("TF") and not dtype.endswith("FTZ"):
        return Image.fully_specified(data)
    words, is_nan = data.view(np.uint32), np.isnan(data.view(np.float32))
    may_change = np.where(is_nan | _is_subnormal(data.view(np.float32)), np.uint32(2**32 - 1), np.uint32(0))
    if dtype.startswith("TF"):
        ulp = 2**TF32_DROPPED_BITS
        below, nearest, above = ((way(words / ulp).astype("u8") * ulp).astype("u4") for way in _ROUNDINGS)
        may_change |= words ^ below | words ^ above
        words = np.where(is_nan, np.uint32(0x7FFFE000), nearest) if is_load else words
    return Image(words.view(np.uint8), may_change.view(np.uint8) != 0)


def pack_sixes(rows: Array) -> Array:
    """The low six bits of each byte, end to end."""
    kept = np.unpackbits(rows[..., None], axis=-1, count=6, bitorder="little")
    return np.packbits(kept.reshape(len(rows), -1), axis=-1, bitorder="little")


def reduce(operation: str, dtype: str, old: Array, operand: Array) -> Image:
    """The bytes `old` after the bytes `operand` are reduced into them as the tensor-map type `dtype`."""
    a, b = old.view(NUMBERS[dtype]), operand.view(NUMBERS[dtype])
    if "FLOAT" in dtype:
        with np.errstate(all="ignore"):
            return _add(a, b, dtype.endswith("FTZ")) if operation == "add" else _extreme(a, b, operation == "max")
    results: dict[str, Callable[[], Array]] = {
        "add": lambda: a + b,
        "min": lambda: np.minimum(a, b),
        "max": lambda: np.maximum(a, b),
        "inc": lambda: np.where(a >= b, 0, a + 1),
        "dec": lambda: np.where((a == 0) | (a > b), b, a - 1),
        "and": lambda: a & b,
        "or": lambda: a | b,
        "xor": lambda: a ^ b,
    }
    return Image.fully_specified(results[operation]().view(np.uint8))


def _is_subnormal(x: Array) -> Array:
    return np.asarray((x != 0) & (np.abs(x) < np.finfo(np.float32).smallest_normal))


def flushed(x: Array) -> Array:
    return np.where(_is_subnormal(x), np.copysign(np.float32(0), x), x)


def _with_one_nan(x: Array) -> Array:
    """The values with every NaN made all ones but the sign."""
    return np.where(np.isnan(x), np.iinfo(bits(x).dtype).max >> 1, bits(x))


def _add(a: Array, b: Array, flush: bool) -> Image:
    total = flushed(flushed(a) + flushed(b)) if flush else a + b
    is_unspecified = np.isnan(total)
    if a.dtype == np.float64:  # Hopper passes an operand's NaN on unchanged
        nan = np.select([np.isnan(b), np.isnan(a)], [bits(b), bits(a)], np.uint64(0xFFF8 << 48))
        return Image.of_elements(np.where(is_unspecified, nan, bits(total)), is_unspecified)
    if a.dtype == np.float32:  # the ISA says that "the current implementation" flushes; Hopper does not
        is_unspecified |= _is_subnormal(a) | _is_subnormal(b) | _is_subnormal(a + b)
    return Image.of_elements(_with_one_nan(total), is_unspecified)


def _extreme(a: Array, b: Array, largest: bool) -> Image:
    """The ISA does not order NaN or the zeros. Hopper prefers a number to NaN, and puts -0 below +0."""
    zeros = (a == 0) & (b == 0)
    b_is_above = np.where(zeros, np.signbit(a), b > a)
    take_b = np.isnan(a) | (~np.isnan(b) & (b_is_above == largest))
    is_unspecified = np.isnan(a) | np.isnan(b) | (zeros & (bits(a) != bits(b)))
    return Image.of_elements(_with_one_nan(np.where(take_b, b, a)), is_unspecified)
