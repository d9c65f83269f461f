"""What a TMA copy must leave in shared or global memory.

Both sides of a copy are found by slicing arrays of byte positions: `_sources` cuts the box out of the tensor, and
`_places` lays its rows out in SMEM by the ISA's swizzle tables.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.tma_values import Image, converted, fill, pack_sixes, reduce
from blackwell_cts.tensor_map import ELEMENT_BITS, Im2col, Im2colWide, MapFields, Tiled

OUTSIDE = -1  # the position of a byte that is not in the tensor

# For each 128-byte line of a pattern, the 16-byte chunk that each of its places holds.
_LINES = ("01234567", "10325476", "23016745", "32107654", "45670123", "54761032", "67452301", "76543210")
_PATTERNS = {
    "NONE": _LINES[:1],
    "32B": _LINES[:2],
    "64B": _LINES[:4],
    "96B": _LINES[:2],
    "128B": _LINES,
    "128B_ATOM_32B": _LINES[::2],
    "128B_ATOM_32B_FLIP_8B": _LINES[::2],
    "128B_ATOM_64B": _LINES[::4],
}


@dataclass(frozen=True)
class Copy:
    """One tensor copy and the memory round it. The map's address counts from the start of `memory`."""

    map: MapFields
    at: Sequence[int]  # innermost first; for gather4 and scatter4, a column and four rows
    memory: Array
    window: Array  # SMEM, from a 1,024-byte boundary
    offset: int = 0  # of the tile in the window
    im2col: Sequence[int] = ()  # the offsets along W, H and D, or wHalo and wOffset


@dataclass(frozen=True)
class Reading:
    """Choices that the specification's text leaves open."""

    narrow_rows_fill_span: bool = True  # as on Hopper, B200 and GB300


USUAL = Reading()


def moved_bytes(copy: Copy) -> int:
    """The transaction bytes that a load counts on its mbarrier: the whole box, at its size in global memory."""
    return math.prod(_shape(copy))


def footprint(copy: Copy) -> int:
    """The most bytes of SMEM that the tile can take."""
    rows, width = _shape(copy)
    if copy.map.dtype.endswith("ALIGN16B"):
        width = 128
    return int(rows * (max(width, span(copy.map)) if copy.map.interleave == "NONE" else width))


def has_narrow_rows(copy: Copy) -> bool:
    """Whether the tile's rows are narrower than its swizzle's span."""
    fields = copy.map
    return fields.interleave == "NONE" and not fields.dtype.endswith("ALIGN16B") and _shape(copy)[1] < span(fields)


def load(copy: Copy, reading: Reading = USUAL) -> Image:
    """The window of SMEM after a load."""
    sources = _sources(copy)
    rows = converted(copy.memory.take(sources), copy.map.dtype, is_load=True)
    if (outside := sources == OUTSIDE).any():
        rows = fill(rows, outside, copy.map.oob_fill)
    if copy.map.dtype.endswith("ALIGN16B"):
        rows = _pad_groups(rows, 2 * ELEMENT_BITS[copy.map.dtype])
    return Image.fully_specified(copy.window).updated(_places(copy, rows.bytes.shape, reading), rows)


def filled(copy: Copy, reading: Reading = USUAL) -> Array:
    """The position in the window of each byte that a load fills, element by element. Not for padded types."""
    outside = _sources(copy) == OUTSIDE
    return np.asarray(_places(copy, outside.shape, reading)[outside])


def store(copy: Copy, operation: str | None = None, reading: Reading = USUAL) -> Image:
    """Global memory after a store, or after a reduction by `operation`."""
    within = _sources(copy)
    elements, size = unit(copy.map)
    overrun = -(copy.map.dims[0] // elements) * size % 16 // size  # Hopper writes on to the next multiple of 16 bytes
    targets = _sources(copy, overrun) if overrun else within
    written = targets != OUTSIDE
    if copy.map.dtype == "16U6_ALIGN16B":
        rows = pack_sixes(copy.window[_places(copy, (len(targets), targets.shape[1] * 8 // 6), reading)])
    else:
        rows = copy.window[_places(copy, targets.shape, reading)]
    if operation:
        new = reduce(operation, copy.map.dtype, copy.memory[targets[written]], rows[written])
    else:
        new = converted(rows[written], copy.map.dtype, is_load=False)
    return Image.fully_specified(copy.memory).updated(
        targets[written], Image(new.bytes, new.unspecified | (within[written] == OUTSIDE))
    )


def unit(fields: MapFields) -> tuple[int, int]:
    """The smallest run along the innermost axis that is whole bytes: how many elements, and how many bytes."""
    if fields.interleave != "NONE":
        return 1, int(fields.interleave.removesuffix("B"))
    return {4: (2, 1), 6: (4, 3)}.get(bits := ELEMENT_BITS[fields.dtype], (1, bits // 8))


def span(fields: MapFields) -> int:
    """The swizzle's span in bytes, or 0."""
    return 0 if fields.swizzle == "NONE" else int(fields.swizzle.partition("B")[0])


def _shape(copy: Copy) -> tuple[int, ...]:
    """The tile's rows, and the bytes of each in global memory."""
    if not isinstance(copy.map, Tiled) or len(copy.at) > copy.map.rank:
        return _sources(copy).shape
    width, *others = map(len, _box(copy.map, copy.at))
    return math.prod(others), width * unit(copy.map)[1]


def _sources(copy: Copy, overrun: int = 0) -> Array:
    """The position in `memory` of each byte of each row of the tile, were the tensor `overrun` units wider."""
    fields = copy.map
    elements, size = unit(fields)
    width = fields.dims[0] // elements + overrun
    positions = np.arange(copy.memory.size, dtype=np.int32)
    strides = [4 * stride for stride in (*fields.strides[::-1], size, 1)]
    tensor: Array = np.ndarray((*fields.dims[:0:-1], width, size), np.int32, positions, 4 * fields.address, strides)
    if isinstance(fields, Tiled):
        return _tile(tensor, fields, copy.at)
    assert isinstance(fields, Im2col | Im2colWide)
    pixels = _pixels(fields, copy) if isinstance(fields, Im2col) else _wide_pixels(fields, copy)
    if fields.interleave == "NONE":
        first = copy.at[0] // elements
        tensor = _cut(tensor, [range(first, first + fields.channels // elements), range(size)])
        tensor = tensor.reshape(*tensor.shape[:-2], -1)
    within = ((pixels >= 0) & (pixels < tensor.shape[:-1])).all(axis=1)
    rows = np.full((len(pixels), tensor.shape[-1]), OUTSIDE)
    rows[within] = tensor[tuple(pixels[within].T)]
    return rows


def _cut(array: Array, wanted: Sequence[range]) -> Array:
    """`array[..., *wanted]`, with OUTSIDE where a range leaves the array."""
    lead = array.ndim - len(wanted)
    taken, placed = [slice(None)] * lead, [slice(None)] * lead
    for indices, extent in zip(wanted, array.shape[lead:], strict=True):
        skipped = len(range(indices.start, 0, indices.step))
        inside = indices[skipped : len(range(indices.start, extent, indices.step))] or range(0)
        taken.append(slice(inside.start, inside.stop, inside.step))
        placed.append(slice(skipped, skipped + len(inside)))
    box = np.full((*array.shape[:lead], *map(len, wanted)), OUTSIDE, np.int32)
    box[tuple(placed)] = array[tuple(taken)]
    return box


def _tile(tensor: Array, fields: Tiled, at: Sequence[int]) -> Array:
    if len(at) > fields.rank:
        return np.concatenate([_tile(tensor, fields, (at[0], row)) for row in at[1:]])
    wanted, size = _box(fields, at), tensor.shape[-1]
    return _cut(tensor, [*wanted[::-1], range(size)]).reshape(-1, len(wanted[0]) * size)


def _box(fields: Tiled, at: Sequence[int]) -> list[range]:
    """The indices that a box takes along each axis, innermost first and in units along that one."""
    elements, _ = unit(fields)
    wanted = [range(x, x + n, step) for x, n, step in zip(at, fields.box, fields.element_strides, strict=True)]
    if fields.interleave == "NONE":
        wanted[0] = range(at[0] // elements, (at[0] + fields.box[0]) // elements)
    else:
        wanted[-2] = wanted[-2][:1]  # one slice of channels, whatever the box says
    return wanted


def _walk(first: Sequence[int], axes: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """Positions from `first` on, the last axis fastest. An axis that runs out starts again where its range does."""
    if not axes:
        yield ()
        return
    rest = first[1:]
    for index in range(first[0], axes[0].stop, axes[0].step):
        yield from ((index, *inner) for inner in _walk(rest, axes[1:]))
        rest = [axis.start for axis in axes[1:]]


def _pixels(fields: Im2col, copy: Copy) -> Array:
    """Each pixel's index in the tensor, outermost first: N, D, H, W, or when interleaved N, slice, D, H, W."""
    spatial = slice(1, -1) if fields.interleave == "NONE" else slice(0, -2)
    bounds = zip(fields.lower_corner, fields.dims[spatial], fields.upper_corner, strict=True)
    axes = [range(lower, dim + upper) for lower, dim, upper in bounds] + [range(2**31)]
    steps = [*fields.element_strides[spatial], fields.element_strides[-1]]
    walk = _walk([copy.at[-1], *copy.at[spatial][::-1]], [a[::s] for a, s in zip(axes, steps, strict=True)][::-1])
    pixels = np.array(list(itertools.islice(walk, fields.pixels)))
    if copy.im2col:
        pixels[:, 1:] += copy.im2col[::-1]
    return pixels if fields.interleave == "NONE" else np.insert(pixels, 1, copy.at[-2], axis=1)


def _wide_pixels(fields: Im2colWide, copy: Copy) -> Array:
    halo, shift = copy.im2col
    if fields.mode == "W":
        order = np.arange(fields.pixels + halo)
    else:  # each run of 32 has its halo; they come after the 128 pixels, one from each run by turns
        runs = 32 * np.arange(4)[:, None] + np.arange(32 + halo)
        order = np.concatenate([runs[:, :32], runs[:, 32:].T], axis=None)
    along_w = range(fields.lower_corner, fields.dims[1] + fields.upper_corner, fields.element_strides[1])
    walk = _walk([copy.at[-1], copy.at[1]], [range(2**31), along_w])
    visited = list(itertools.islice(walk, order.max() + 1))
    return np.array([(n, *copy.at[-2:1:-1], w + shift) for n, w in visited])[order]


def _places(copy: Copy, shape: tuple[int, ...], reading: Reading) -> Array:
    """The position in the window of each byte of each row of the tile."""
    fields, (rows, width) = copy.map, shape
    window = np.arange(0, copy.window.size, 1024)[:, None] + _swizzled_kibibyte(fields.swizzle)
    pitch = max(width, span(fields)) if fields.interleave == "NONE" and reading.narrow_rows_fill_span else width
    return window.ravel()[copy.offset : copy.offset + rows * pitch].reshape(rows, pitch)[:, :width]


@functools.cache
def _swizzled_kibibyte(swizzle: str) -> Array:
    """Where each of 1,024 bytes goes. Every pattern repeats within them."""
    pattern = np.array([[line.index(str(chunk)) for chunk in range(8)] for line in _PATTERNS[swizzle]])
    lines = np.arange(1024).reshape(-1, len(pattern), 8, 2, 8)
    lines = lines[:, np.arange(len(pattern))[:, None], pattern]
    if swizzle.endswith("FLIP_8B"):
        lines[:, 1::2] = lines[:, 1::2, :, ::-1]
    return lines.ravel()


def _pad_groups(rows: Image, size: int) -> Image:
    """Each group of 16 packed elements takes 16 bytes, of which the ISA leaves the last uninitialised."""

    def padded(array: Array, value: int) -> Array:
        groups = array.reshape(len(array), -1, size)
        return np.pad(groups, ((0, 0), (0, 0), (0, 16 - size)), constant_values=value).reshape(len(array), -1)

    return Image(padded(rows.bytes, 0), padded(rows.unspecified, True))
