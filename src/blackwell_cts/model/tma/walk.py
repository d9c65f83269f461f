"""Which rows of a tensor a copy visits, in the order that they take in shared memory.

A row is a run along the innermost axis or, in an interleaved tensor, one slice of channels.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.tma.descriptor import slice_bytes
from blackwell_cts.tensor_map import Im2col, Im2colWide, MapFields, Tiled


@dataclass(frozen=True)
class Request:
    """The modifiers and operands of one tensor copy."""

    mode: str  # as PTX spells it: "tile", "tile::gather4", "im2col", ...
    coordinates: Sequence[int]
    info: Sequence[int] = ()  # the im2col offsets, or wHalo and wOffset
    stores: bool = False
    reduction: str = ""
    to_cluster: bool = False  # the destination is named as .shared::cluster


def rows(fields: MapFields, request: Request) -> Array:
    """The coordinates at which each row starts, as (rows, rank)."""
    if isinstance(fields, Im2col):
        return _column(fields, request)
    if isinstance(fields, Im2colWide):
        return _wide_column(fields, request)
    assert isinstance(fields, Tiled)
    if request.mode == "tile":
        return _tile_at_origin(fields) + request.coordinates
    return np.array([(request.coordinates[0], row) for row in request.coordinates[1:]])


def bounding_box(fields: Im2col) -> dict[int, range]:
    """For each axis of W, H and D, where a filter's corner may be."""
    corners = enumerate(zip(fields.lower_corner, fields.upper_corner, strict=True), 0 if slice_bytes(fields) else 1)
    return {axis: range(lower, fields.dims[axis] + upper) for axis, (lower, upper) in corners}


@functools.lru_cache(maxsize=64)
def _tile_at_origin(fields: Tiled) -> Array:
    counts = [-(-extent // step) for extent, step in zip(fields.box, fields.element_strides, strict=True)]
    counts[-2 if slice_bytes(fields) else 0] = 1
    indices = np.indices(counts[::-1]).reshape(fields.rank, -1)[::-1]
    return np.asarray(indices.T * fields.element_strides)


def _step_through(fields: MapFields, at: Sequence[int], box: dict[int, range], steps: Array) -> Array:
    """The coordinates after each of `steps` from `at`. Each axis of `box` carries into the next, then the batch."""
    reached = np.tile(at, (len(steps), 1))
    for axis, bounds in box.items():
        stride = fields.element_strides[axis]
        beyond_first_lap = steps - len(range(at[axis], bounds.stop, stride))
        laps, place = np.divmod(beyond_first_lap, len(bounds[::stride]))
        reached[:, axis] = np.where(beyond_first_lap < 0, at[axis] + steps * stride, bounds.start + place * stride)
        steps = np.where(beyond_first_lap < 0, 0, laps + 1)
    reached[:, -1] += steps * fields.element_strides[-1]
    return reached


def _column(fields: Im2col, request: Request) -> Array:
    box = bounding_box(fields)
    pixels = _step_through(fields, request.coordinates, box, np.arange(fields.pixels))
    for axis, offset in zip(box, request.info, strict=False):  # a store has no offsets
        pixels[:, axis] += offset
    return pixels


def _wide_column(fields: Im2colWide, request: Request) -> Array:
    halo, offset = request.info
    if request.mode == "im2col::w":
        steps = np.arange(fields.pixels + halo)
    else:  # the four runs of 32 take turns to add a pixel to the halo
        turn, run = np.divmod(np.arange(4 * halo), 4)
        steps = np.append(np.arange(128), 32 * (run + 1) + turn)
    along_w = range(fields.lower_corner, fields.dims[1] + fields.upper_corner)
    pixels = _step_through(fields, request.coordinates, {1: along_w}, steps)
    pixels[:, 1] += offset
    return pixels
