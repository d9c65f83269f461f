"""The elements of a register, for a type such as `s32` or `bf16x2`.

Bits are uint64, one for each thread. Elements have a row for each thread and a column for each, the highest first.
"""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.convert import decode

_ELEMENT_BITS = {"pred": 1, "e2m1": 4, "e2m3": 8, "e3m2": 8, "e4m3": 8, "e5m2": 8, "ue8m0": 8}


def element(type: str) -> str:
    return type.partition("x")[0]


def element_bits(type: str) -> int:
    return _ELEMENT_BITS.get(element(type)) or int(element(type).lstrip("bfstu"))


def unpack(bits: Array, type: str) -> Array:
    codes: Array = bits[:, None] >> _shifts(type) & (1 << element_bits(type)) - 1
    return codes


def pack(elements: Array, type: str) -> Array:
    """The elements are codes or Python integers, and wrap round if they do not fit."""
    codes = (elements & (1 << element_bits(type)) - 1).astype(np.uint64)
    bits: Array = np.bitwise_or.reduce(codes << _shifts(type), axis=1)
    return bits


def integers(bits: Array, type: str) -> Array:
    """The elements as Python integers, which never overflow."""
    sign = 1 << element_bits(type) - 1 if type.startswith("s") else 0
    values: Array = (unpack(bits, type).astype(object) ^ sign) - sign
    return values


def saturated(values: Array, type: str) -> Array:
    """The nearest integers that the type holds."""
    size = element_bits(type)
    least = -(1 << size - 1) if type.startswith("s") else 0
    clipped: Array = np.clip(values, least, least + (1 << size) - 1)
    return clipped


def floats(bits: Array, type: str) -> Array:
    """The elements as float64."""
    values: Array = decode(unpack(bits, type), element(type))
    return values


def _shifts(type: str) -> Array:
    count = int(type.partition("x")[2] or 1)
    return np.arange(count, dtype=np.uint64)[::-1] * np.uint64(element_bits(type))
