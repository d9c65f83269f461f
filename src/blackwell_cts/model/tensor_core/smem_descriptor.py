"""Matrices in SMEM, as the descriptors of tcgen05 and wgmma describe them.

https://docs.nvidia.com/cuda/parallel-thread-execution/#tcgen05-shared-memory-descriptor
"""

import functools
from dataclasses import dataclass

import numpy as np

from blackwell_cts import arch
from blackwell_cts.arrays import Array
from blackwell_cts.model.bit_fields import BitField
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.swizzle import span_of, swizzled
from blackwell_cts.model.machine.warp import Warp

CHUNK = 16  # bytes; the unit of a descriptor's address and offsets
_K96_BYTES = 48  # of each row of a 4-bit operand

_START = BitField(0, 14)
_LBO = BitField(16, 14)
_SBO = BitField(32, 14)
_BASE_OFFSET = BitField(49, 3)
_WGMMA_SWIZZLE = BitField(62, 2)
# Of tcgen05 only:
_FIXED_ONE = BitField(46, 3)
_LBO_IS_ABSOLUTE = BitField(52, 1)
_FIXED_ZERO = BitField(53, 8)
_TCGEN05_SWIZZLE = BitField(61, 3)

_TCGEN05_SWIZZLES = {0: "NONE", 1: "128B_ATOM_32B", 2: "128B", 4: "64B", 6: "32B"}
_WGMMA_SWIZZLES = ("NONE", "128B", "64B", "32B")


@dataclass(frozen=True)
class SmemDescriptor:
    start: int
    lbo: int  # leading dimension byte offset
    sbo: int  # stride dimension byte offset
    base_offset: int
    swizzle: str
    lbo_is_address: bool = False  # of the tile in which rows go on, once they reach the end of their span

    @staticmethod
    def of_wgmma(word: int) -> "SmemDescriptor":
        return _common_fields(word, _WGMMA_SWIZZLES[_WGMMA_SWIZZLE.of(word)])

    @staticmethod
    def of_tcgen05(warp: Warp, word: int) -> "SmemDescriptor":
        may_be_absolute = bool(_LBO_IS_ABSOLUTE.of(word)) and arch.has(warp.grid.program.target, "tcgen05_k96")
        try:
            return _tcgen05_fields(word, may_be_absolute)
        except ValueError as error:
            warp.fault("illegal-instruction", f"in the shared-memory descriptor {word:#018x}, {error}")

    def has_k_major_layout(self, row_bytes: int) -> bool:
        """Whether the ISA, CUTLASS or a measurement gives a layout for K-major rows of this width."""
        span = span_of(self.swizzle)
        if self.swizzle == "NONE":
            return True
        if self.swizzle == "128B_ATOM_32B" or (row_bytes == _K96_BYTES and self.swizzle != "128B"):
            return False
        if self.start % span + row_bytes > span and (self.lbo_is_address or row_bytes == _K96_BYTES):
            return self.lbo_is_address and row_bytes == _K96_BYTES and self.lbo % span == 0
        return row_bytes <= span

    def span(self, warp: Warp, block: Block, rows: int, depth: int, size: int, mn_major: bool) -> Span:
        """The chunks of `rows` by `depth` elements of `size` bytes, the contiguous axis last."""
        if not (span := warp.operand_spans.get(key := (self, block, rows, depth, size, mn_major))):
            span = warp.operand_spans[key] = block.span(warp, _chunk_offsets(self, rows, depth, size, mn_major), CHUNK)
        return span


@functools.lru_cache(maxsize=1024)
def _tcgen05_fields(word: int, may_be_absolute: bool) -> SmemDescriptor:
    is_absolute, mode = _LBO_IS_ABSOLUTE.of(word), _TCGEN05_SWIZZLE.of(word)
    for broken, rule in (
        (_FIXED_ONE.of(word) != 1, "bits 46 to 48 must hold 1"),
        (is_absolute and not may_be_absolute, "bits 52 to 60 must be clear"),
        (_FIXED_ZERO.of(word), "bits 53 to 60 must be clear"),
        (mode not in _TCGEN05_SWIZZLES, f"there is no swizzle mode {mode}"),
        (is_absolute and _TCGEN05_SWIZZLES.get(mode) != "128B", "an absolute LBO needs the 128B swizzle"),
        (is_absolute and _BASE_OFFSET.of(word), "an absolute LBO needs a base offset of 0"),
    ):
        if broken:
            raise ValueError(rule)
    return _common_fields(word, _TCGEN05_SWIZZLES[mode], bool(is_absolute))


@functools.lru_cache(maxsize=1024)
def _common_fields(word: int, swizzle: str, lbo_is_address: bool = False) -> SmemDescriptor:
    start, lbo, sbo = (CHUNK * field.of(word) for field in (_START, _LBO, _SBO))
    return SmemDescriptor(start, lbo, sbo, _BASE_OFFSET.of(word), swizzle, lbo_is_address)


@functools.lru_cache(maxsize=1024)
def _chunk_offsets(matrix: SmemDescriptor, rows: int, depth: int, size: int, mn_major: bool) -> Array:
    """An atom is 8 lines of one swizzle span (4 with 32-byte atomicity). LBO and SBO say where atoms repeat."""
    span, is_swizzled = span_of(matrix.swizzle), matrix.swizzle != "NONE"
    lines_in_atom = 4 if mn_major and matrix.swizzle == "128B_ATOM_32B" else 8
    lines, length = (depth, rows) if mn_major else (rows, depth)
    line, byte = np.arange(lines)[:, None], np.arange(0, length * size, CHUNK)
    next_lines, next_bytes = matrix.sbo, matrix.lbo
    if mn_major and not is_swizzled:
        next_lines, next_bytes = next_bytes, next_lines
    along = byte if is_swizzled and not mn_major else byte // span * next_bytes + byte % span
    if matrix.lbo_is_address:
        line_end = (matrix.start // span + 1) * span
        along = along + (matrix.start + along >= line_end) * (matrix.lbo - line_end)
    offsets = matrix.start + line // lines_in_atom * next_lines + line % lines_in_atom * span + along
    return swizzled(offsets, matrix.swizzle, matrix.base_offset).ravel()


def unpack_elements(
    chunks: Array, rows: int, depth: int, bits: int, mn_major: bool = False, padded: bool = False
) -> Array:
    """The (rows, depth) codes in what `SmemDescriptor.span` read. `padded` chunks hold 16 narrow elements each."""
    if bits < 8:
        stream = np.unpackbits(chunks[:, : 2 * bits] if padded else chunks, axis=1, bitorder="little")
        codes = np.packbits(stream.reshape(-1, bits), axis=1, bitorder="little")
    else:
        codes = chunks.view(f"u{bits // 8}")
    return codes.reshape(depth, -1)[:, :rows].T if mn_major else codes.reshape(rows, depth)
