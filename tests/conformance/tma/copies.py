"""Describing a copy. Extents and coordinates are in the driver's order, innermost first."""

import functools
from dataclasses import replace

import numpy as np

from blackwell_cts.reference import tma
from blackwell_cts.tensor_map import ELEMENT_BITS, Im2col, Im2colWide, Tiled

TYPES = [name for name, bits in ELEMENT_BITS.items() if bits >= 8]
FLOAT_TYPES = [name for name in TYPES if "FLOAT" in name]
SWIZZLES = ["32B", "64B", "128B"]

MARGIN = 128  # bytes round a tensor, and after a tile, that must not change


@functools.cache
def _code(words, salt):
    mixed = (np.arange(words, dtype=np.uint32) + np.uint32(1 + (salt << 24))) * np.uint32(0x9E3779B1)
    return (mixed ^ mixed >> 15).view(np.uint8)


def unique_bytes(size, salt=0):
    """Bytes in which no two 32-bit words are alike, for one salt or for different ones."""
    return _code(1 << (size // 4).bit_length(), salt)[:size].copy()


def elements(size, dtype):
    """How many elements of a tensor-map type make `size` bytes."""
    return size * 8 // ELEMENT_BITS[dtype]


def tiled(dtype, dims, box, at=None, **options):
    return _copy(Tiled, dtype, dims, at, box=box, **options)


def im2col(dtype, dims, at=None, *, lower=None, upper=None, offsets=None, **options):
    zeros = (0,) * (len(dims) - 2)
    corners = {"lower_corner": lower or zeros, "upper_corner": upper or zeros}
    return _copy(Im2col, dtype, dims, at, im2col=offsets or zeros, **corners, **options)


def im2col_wide(dtype, dims, at=None, *, lower=0, upper=0, halo=0, shift=0, **options):
    return _copy(Im2colWide, dtype, dims, at, im2col=(halo, shift), lower_corner=lower, upper_corner=upper, **options)


def _copy(kind, dtype, dims, at, *, offset=0, im2col=(), pad=0, **given):
    """Describe a copy. Unless strides are given, each is the least that is legal, plus `pad` bytes."""
    defaults = {"address": MARGIN, "strides": None, "element_strides": (1,) * len(dims)}
    fields = kind(dtype=dtype, dims=dims, **defaults | given)
    count, size = tma.unit(fields)
    alignment = max(16, size)
    extent = -(-dims[0] // count * size // alignment) * alignment
    strides = []
    for axis, dim in enumerate(dims[1:]):
        strides.append(fields.strides[axis] if fields.strides else extent + pad)
        extent += (dim - 1) * strides[-1]
    memory = unique_bytes(fields.address + extent + MARGIN)
    copy = tma.Copy(replace(fields, strides=strides), at or (0,) * len(dims), memory, None, offset, im2col)
    return replace(copy, window=unique_bytes(-(-(offset + tma.footprint(copy) + MARGIN) // 128) * 128, salt=1))
