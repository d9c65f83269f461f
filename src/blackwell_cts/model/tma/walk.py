"""Which bytes a tensor copy moves, in chunks of 16."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blackwell_cts.formats import Array
from blackwell_cts.model.swizzle import span_of, swizzled
from blackwell_cts.model.tma.descriptor import Descriptor
from blackwell_cts.tensor_map import ELEMENT_BITS

CHUNK = 16


@dataclass(frozen=True)
class Chunks:
    shared: Array  # the offset of each in shared memory
    addresses: Array  # and its global address
    inside: Array  # how many of its bytes lie within the tensor


def tile_rows(descriptor: Descriptor, coordinates: Sequence[int]) -> list[Array]:
    """The coordinates of a box's rows along each axis but the innermost."""
    outer = zip(coordinates[1:], descriptor.box[1:], descriptor.element_strides[1:], strict=True)
    axes = [np.arange(start, start + size, step) for start, size, step in outer]
    return [grid.ravel() for grid in np.meshgrid(*axes[::-1], indexing="ij")][::-1]


def chunks(descriptor: Descriptor, column: int, rows: Sequence[Array], shared: int) -> Chunks:
    """Cut rows that start at element `column` into chunks, and lay them out from the offset `shared`."""
    size = ELEMENT_BITS[descriptor.dtype] // 8
    starts, is_inside = np.full(1, descriptor.address), np.ones(1, bool)
    for along, extent, stride in zip(rows, descriptor.dims[1:], descriptor.strides, strict=True):
        starts, is_inside = starts + along * stride, is_inside & (along >= 0) & (along < extent)
    within_row = np.arange(0, descriptor.box[0] * size, CHUNK)
    position = column * size + within_row
    inside = np.where(position < 0, 0, np.clip(descriptor.dims[0] * size - position, 0, CHUNK))
    pitch = max(descriptor.box[0] * size, span_of(descriptor.swizzle))
    unswizzled = shared + np.arange(len(starts))[:, None] * pitch + within_row
    return Chunks(
        swizzled(unswizzled, descriptor.swizzle).ravel(),
        (starts[:, None] + position).ravel(),
        (is_inside[:, None] * inside).ravel(),
    )


def loaded(descriptor: Descriptor, rows: Array, inside: Array) -> Array:
    """What a load delivers, given the bytes that it read for each chunk."""
    if descriptor.dtype.startswith("TFLOAT32"):
        rows = _rounded_to_tf32(rows.view(np.uint32)).view(np.uint8)
    fill = np.full(CHUNK // 2, 0x7FF7 if descriptor.oob_fill == "NAN" else 0, np.uint16).view(np.uint8)
    return np.where(np.arange(CHUNK) < inside[:, None], rows, fill)


def _rounded_to_tf32(words: Array) -> Array:
    nearest_even = (words + 0xFFF + (words >> 13 & 1)) & 0xFFFFE000
    return np.where(words & 0x7FFFFFFF > 0x7F800000, 0x7FFFE000, nearest_even)
