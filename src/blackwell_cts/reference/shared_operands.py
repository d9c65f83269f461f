"""Where tcgen05.mma finds a matrix in SMEM: the PTX ISA's canonical layouts, counted in bytes."""

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import Array, DType, bits
from blackwell_cts.descriptors import SharedDescriptor
from blackwell_cts.formats import uint8

# The contiguous bytes in one row of a swizzle atom.
SPANS = {"NONE": 16, "32B": 32, "64B": 64, "128B": 128, "128B_ATOM_32B": 128}
PADDING = 0xFF  # where 4- and 6-bit elements leave part of 16 bytes unused


def element_bits(dtype: DType) -> int:
    return 8 * dtype.itemsize if dtype.kind in "iu" else int(ml_dtypes.finfo(dtype).bits)


def pack_rows(matrix: Array, padded: bool) -> Array:
    """Each row's bytes, low bits first. With `padded`, every 16 narrow elements start their own 16 bytes."""
    matrix, width = np.ascontiguousarray(matrix), element_bits(matrix.dtype)
    if width >= 8:
        return matrix.view(uint8)
    stream = np.unpackbits(bits(matrix)[..., None], axis=-1, count=width, bitorder="little")
    groups = np.packbits(stream.reshape(len(matrix), -1, 16 * width), axis=-1, bitorder="little")
    if padded:
        groups = np.pad(groups, [(0, 0), (0, 0), (0, 16 - 2 * width)], constant_values=PADDING)
    return groups.reshape(len(matrix), -1)


def addresses(descriptor: SharedDescriptor, major: str, shape: tuple[int, ...]) -> Array:
    """The address of each byte of one instruction's matrix, whose rows run along its `major` axis.

    `shape` is (M or N, bytes along K) for a K-major matrix, and (K, bytes along M or N) for an MN-major one.
    """
    row, byte = np.indices(shape, sparse=True)
    span = SPANS[descriptor.swizzle]
    if descriptor.leading_is_address:
        return _swizzled(_in_two_tiles(descriptor, row, byte), descriptor)
    if major == "K" and descriptor.swizzle != "NONE" and descriptor.address % span + shape[1] > span:
        raise ValueError(f"the ISA has no layout for {shape[1]} bytes along K that cross a {span}-byte swizzle span")
    atom_rows = 4 if descriptor.swizzle == "128B_ATOM_32B" else 8
    down, across = descriptor.stride_bytes, descriptor.leading_bytes
    if major == "MN" and descriptor.swizzle == "NONE":
        down, across = across, down
    atom = row // atom_rows * down + byte // span * across
    return _swizzled(descriptor.address + atom + row % atom_rows * span + byte % span, descriptor)


def _in_two_tiles(descriptor: SharedDescriptor, row: Array, byte: Array) -> Array:
    """Addresses with an absolute LBO: a K-major row that passes its 128 bytes goes on in the tile at the LBO."""
    room = 128 - descriptor.address % 128
    in_first_row = np.where(byte < room, descriptor.address + byte, descriptor.leading_bytes + byte - room)
    address: Array = in_first_row + row // 8 * descriptor.stride_bytes + row % 8 * 128
    return address


def _swizzled(address: Array, descriptor: SharedDescriptor) -> Array:
    """Within each 128 bytes, the index of a chunk is XORed with the number of lines since the pattern's start."""
    chunk = 32 if descriptor.swizzle == "128B_ATOM_32B" else 16
    line = address // 128 - descriptor.base_offset
    swizzled: Array = address ^ (line % (SPANS[descriptor.swizzle] // chunk) * chunk)
    return swizzled
