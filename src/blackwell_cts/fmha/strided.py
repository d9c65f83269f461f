"""Strided numpy views on a device, with their strides kept."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from blackwell_cts.arrays import Array, bits
from blackwell_cts.device import Buffer, Device

_LARGEST_GAP = 1 << 20  # bytes between slices that are cheaper to copy than to step over


def upload(device: Device, view: Array) -> Buffer:
    """A buffer in which each element lies as far from the first as it does in `view`. No stride may be negative."""
    view = bits(view)
    buffer = device.empty(_span(view), np.uint8)
    for offset, piece in _pieces(view, 0):
        buffer.write(as_strided(piece, (_span(piece) // view.itemsize,), (view.itemsize,)), offset)
    return buffer


def _span(view: Array) -> int:
    return view.itemsize + sum((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))


def _pieces(view: Array, offset: int) -> Iterator[tuple[int, Array]]:
    """The view, cut wherever its slices lie far apart."""
    axis = max(range(view.ndim), key=lambda axis: view.strides[axis] * (view.shape[axis] > 1))
    before = (slice(None),) * axis
    if view.shape[axis] == 1 or view.strides[axis] - _span(view[*before, :1]) <= _LARGEST_GAP:
        yield offset, view
        return
    for index in range(view.shape[axis]):
        yield from _pieces(view[*before, index : index + 1], offset + index * view.strides[axis])
