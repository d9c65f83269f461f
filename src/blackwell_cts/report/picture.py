"""Where an array is wrong, as a small image."""

import base64
import struct
import zlib
from dataclasses import dataclass, field

import numpy as np

from blackwell_cts.arrays import Array

_MOST_PIXELS = 256  # along each side
_FOLD = 128  # the width at which a vector is wrapped
_MOST_RINGS = 8
_RIGHT, _WRONG, _NOTHING = range(3)
_PALETTE = bytes.fromhex("8a94a6 e5383b 000000")
_OPACITY = bytes([56, 255, 0])  # so that it suits a light page and a dark one


@dataclass(frozen=True)
class Picture:
    png: str  # in base64
    width: int
    height: int
    caption: str
    rings: list[list[int]] = field(default_factory=list)  # each wrong pixel's row and column, if few enough to miss

    def size_within(self, width: int, height: int, largest_cell: int) -> tuple[int, int]:
        """The size at which to show the picture. It is scaled by whole numbers, so that no cell is lost or blurred."""
        across, down = (min(largest_cell, room) for room in (width // self.width, height // self.height))
        return self.width * across, self.height * down


def draw(wrong: Array) -> Picture:
    """The last axis runs across and the others down. A pixel is marked if any element under it is wrong."""
    cells, layout = _as_rows(wrong)
    row_step, column_step = (-(-size // _MOST_PIXELS) for size in cells.shape)
    marked = np.logical_or.reduceat(cells, np.arange(0, cells.shape[0], row_step), axis=0)
    marked = np.logical_or.reduceat(marked, np.arange(0, cells.shape[1], column_step), axis=1)
    pixels = np.where(marked, _WRONG, _RIGHT).astype(np.uint8)
    if (padding := cells.size - wrong.size) and row_step == 1:
        pixels[-1, -padding:] = _NOTHING

    rows, columns = (np.flatnonzero(cells.any(axis=axis)) for axis in (1, 0))
    caption = f"{layout}. {np.count_nonzero(wrong):,} of {wrong.size:,} wrong"
    if rows.size:
        caption += f", in {_span('row', rows)} and {_span('column', columns)}"
    if row_step * column_step > 1:
        caption += f". Each cell is {row_step} x {column_step} elements"
    rings = np.argwhere(marked).tolist() if np.count_nonzero(marked) <= _MOST_RINGS else []
    return Picture(base64.b64encode(_png(pixels)).decode(), pixels.shape[1], pixels.shape[0], caption + ".", rings)


def _as_rows(wrong: Array) -> tuple[Array, str]:
    shape = " x ".join(map(str, wrong.shape))
    if wrong.ndim >= 2:
        stacked = ", with the leading axes stacked as rows" if wrong.ndim > 2 else ""
        return wrong.reshape(-1, wrong.shape[-1]), f"{shape} elements{stacked}"
    width = min(wrong.size, _FOLD)
    return np.pad(wrong.reshape(-1), (0, -wrong.size % width)).reshape(-1, width), f"A vector in rows of {width}"


def _span(axis: str, indices: Array) -> str:
    return f"{axis} {indices[0]}" if indices.size == 1 else f"{axis}s {indices[0]} to {indices[-1]}"


def _png(pixels: Array) -> bytes:
    height, width = pixels.shape
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),  # a byte a pixel, into the palette
        b"PLTE" + _PALETTE,
        b"tRNS" + _OPACITY,
        b"IDAT" + zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes()),  # each row opens with filter 0
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
