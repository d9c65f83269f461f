"""A copy as 16-byte chunks of shared memory, and what happens to each on its way."""

import functools
from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.machine.swizzle import span_of, swizzled
from blackwell_cts.model.numerics.conversions import tf32_ties_to_even
from blackwell_cts.model.numerics.flags import any_set
from blackwell_cts.model.numerics.floats import OUT_OF_BOUNDS_NAN
from blackwell_cts.model.tma.descriptor import slice_bytes
from blackwell_cts.tensor_map import ELEMENT_BITS, MapFields

CHUNK = 16
_PADDING = 0xA5  # the ISA leaves it uninitialised


@dataclass(frozen=True)
class Chunks:
    fields: MapFields
    size: int  # of each in global memory, where padded types take less than 16 bytes
    addresses: Array
    inside: Array  # how many of each one's bytes lie within the tensor
    shared: Array  # the offset of each in shared memory
    flipped: Array  # whether its halves change places there

    @property
    def is_whole(self) -> bool:
        """Whether every chunk has 16 bytes within the tensor."""
        return bool(self.inside.item(self.inside.argmin()) == CHUNK)

    def loaded(self, fetched: Array) -> Array:
        """The bytes that a load delivers, given those of each chunk that is at least partly inside the tensor."""
        if self.fields.dtype.startswith("TFLOAT32"):
            fetched = tf32_ties_to_even(fetched.view(np.uint32)).view(np.uint8)
        if self.is_whole:
            return self._flip(fetched)
        rows = np.full((len(self.inside), CHUNK), _PADDING, np.uint8)
        rows[self.inside > 0, : self.size] = fetched.reshape(-1, self.size)
        pattern = OUT_OF_BOUNDS_NAN if self.fields.oob_fill == "NAN" else 0
        fill = np.full(CHUNK // 2, pattern, np.uint16).view(np.uint8)
        place = np.arange(CHUNK)
        return self._flip(np.where((place >= self.inside[:, None]) & (place < self.size), fill, rows))

    def stored(self, rows: Array) -> Array:
        """The bytes that a store writes, given every chunk. A chunk partly inside the tensor is written whole."""
        rows = self._flip(rows)[self.inside > 0]
        if self.size == CHUNK:
            return rows
        # Four 6-bit elements, each from a byte of its own, pack into three bytes.
        words = sum((rows[:, i::4] & 0x3F).astype(np.uint32) << 6 * i for i in range(4))
        return np.asarray(words)[..., None].view(np.uint8)[..., :3].reshape(-1, self.size)

    def _flip(self, rows: Array) -> Array:
        return (
            np.where(self.flipped[:, None], np.roll(rows, CHUNK // 2, axis=1), rows) if any_set(self.flipped) else rows
        )


def cut(fields: MapFields, rows: Array, elements: int, shared: int) -> Chunks:
    """Cut up rows of `elements` that start at the coordinates `rows`, and lay them out from the offset `shared`."""
    bits = 8 * slice_bytes(fields) or ELEMENT_BITS[fields.dtype]
    size = 2 * bits if fields.dtype.endswith("ALIGN16B") and not slice_bytes(fields) else CHUNK
    count = (slice_bytes(fields) or elements * bits // 8) // size
    position = rows[:, :1] * bits // 8 + size * np.arange(count)
    outer = rows[:, 1:]
    is_inside = ((outer >= 0) & (outer < fields.dims[1:])).all(axis=1, keepdims=True) & (position >= 0)
    inside = np.where(is_inside, np.minimum(np.maximum(fields.dims[0] * bits // 8 - position, 0), size), 0)
    addresses = fields.address + outer @ np.array(fields.strides, np.int64)[:, None] + position
    # A row takes at least the swizzle's span, but slices of channels follow each other closely.
    pitch = CHUNK * count if slice_bytes(fields) else max(CHUNK * count, span_of(fields.swizzle))
    return Chunks(fields, size, addresses.ravel(), inside.ravel(), *_laid_out(fields, shared, pitch, len(rows), count))


@functools.lru_cache(maxsize=256)
def _laid_out(fields: MapFields, shared: int, pitch: int, rows: int, count: int) -> tuple[Array, Array]:
    """Each chunk's offset in shared memory, and whether it is flipped there."""
    unswizzled = shared + pitch * np.arange(rows)[:, None] + CHUNK * np.arange(count)
    places = swizzled(unswizzled.ravel(), fields.swizzle)
    return places & -CHUNK, places & CHUNK // 2 > 0
