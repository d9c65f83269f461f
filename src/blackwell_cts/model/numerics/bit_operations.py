"""Operations on the bits of integers. numpy's shifts by the whole width or more act as PTX's do."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.formats import int32, uint8

LOGIC: dict[str, np.ufunc] = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=uint8)), bitorder="little")


def low_bits(count: Array, like: Array) -> Any:
    return ~(~np.zeros_like(like) << count.astype(like.dtype))


def bit_length(values: Array) -> Any:
    for count in (1, 2, 4, 8, 16, 32):
        values = values | values >> count
    return np.bitwise_count(values).astype(int32)


def reversed_bits(values: Array) -> Any:
    return _REVERSED_BYTES[values.byteswap().view(uint8)].view(values.dtype)


def extract_field(a: Array, start: Array, length: Array) -> Any:
    """A bit field of `a`, zero- or sign-extended according to the type of `a`."""
    width = 8 * a.itemsize
    spare = (width - np.minimum(length, width)).astype(a.dtype)
    return a >> start.astype(a.dtype) << spare >> spare
