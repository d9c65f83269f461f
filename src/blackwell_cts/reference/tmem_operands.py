"""Where tcgen05.mma keeps D, A, sparsity metadata and scales in TMEM.

An image of TMEM is uint32 cells, (CTA of the pair, lane, column). Each function returns a `Cells`, whose
lanes and columns are relative to the operand's address.
"""

from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.descriptors import InstructionDescriptor
from blackwell_cts.formats import uint32

LANES = 128


@dataclass(frozen=True)
class Cells:
    """Element [row, column] of a matrix is `width` bits from `bit` up, in cell [block, lane, column].

    The four arrays broadcast to the matrix's shape, with a leading axis where the hardware needs several copies.
    """

    block: Array
    lane: Array
    column: Array
    bit: Array | int
    width: int

    @property
    def columns(self) -> int:
        return int(self.column.max()) + 1

    def at(self, lane: int, column: int) -> "Cells":
        return Cells(self.block, self.lane + lane, self.column + column, self.bit, self.width)

    def read(self, image: Array) -> Array:
        codes: Array = (image[self.block, self.lane, self.column] >> self.bit) & (2**self.width - 1)
        return codes.astype(uint32)

    def write(self, image: Array, codes: Array | int) -> None:
        block, lane, column, bit, codes = np.broadcast_arrays(self.block, self.lane, self.column, self.bit, codes)
        bit = bit.astype(uint32)
        np.bitwise_and.at(image, (block, lane, column), ~(np.uint32(2**self.width - 1) << bit))
        np.bitwise_or.at(image, (block, lane, column), codes.astype(uint32) << bit)


def layout(instruction: InstructionDescriptor) -> str:
    """The ISA's letter for the instruction's data path layout."""
    if instruction.cta_group == 2:
        return "A" if instruction.m == 256 else "C" if instruction.sparse else "B"
    return {128: "D", 64: "E" if instruction.ws else "F", 32: "G"}[instruction.m]


def accumulator(instruction: InstructionDescriptor) -> Cells:
    """D, (M, N): one element in the low bits of each cell."""
    block, lanes = _rows(instruction)
    part, column = np.divmod(np.arange(instruction.n), instruction.n // len(lanes))
    return Cells(block, lanes[part, :, 0].T, column, 0, 16 if instruction.d == "f16" else 32)


def matrix_a(instruction: InstructionDescriptor) -> Cells:
    """A's 32 bytes a row, (M, 32). Each part of N reads the copy in its own lanes."""
    block, lanes = _rows(instruction)
    column, byte = np.divmod(np.arange(32), 4)
    return Cells(block, lanes, column, 8 * byte, 8)


def metadata(instruction: InstructionDescriptor) -> Cells:
    """A sparse A's 4-bit indices: (M, 8) for kinds f16 and tf32, and (M, 16) for the rest."""
    block, lanes = _rows(instruction)
    if instruction.kind not in ("f16", "tf32"):
        column, nibble = np.divmod(np.arange(16), 8)
        return Cells(block, lanes, column, 4 * nibble, 4)
    # Rows r and r + 8 share two cells: lane r has the first half of K for both, and lane r + 8 the second.
    half, nibble = np.divmod(np.arange(8), 4)
    upper_row = lanes // 8 % 2
    column = np.array(instruction.sparsity_selector)
    return Cells(block, lanes + 8 * (half - upper_row), column, 16 * upper_row + 4 * nibble, 4)


def scales_a(instruction: InstructionDescriptor, count: int) -> Cells:
    """A's scales, (M, count). Each CTA has those of its own rows, 32 rows a column, in every quarter of its lanes."""
    block, row = np.divmod(np.arange(instruction.m)[:, None], instruction.m // instruction.cta_group)
    quarter = np.arange(4)[:, None, None]
    return Cells(block, 32 * quarter + row % 32, *_scale_bytes(row, instruction.scale_a_byte, count), 8)


def scales_b(instruction: InstructionDescriptor, count: int) -> Cells:
    """B's scales, (N, count). Each quarter of a CTA's lanes has those of the part of N that it accumulates."""
    parts = len(_rows(instruction)[1])
    part, row = np.divmod(np.arange(instruction.n)[:, None], instruction.n // parts)
    block, copy = np.divmod(np.arange(instruction.cta_group * 4 // parts)[:, None, None], 4 // parts)
    lane = LANES // parts * part + 32 * copy + row % 32
    return Cells(block, lane, *_scale_bytes(row, instruction.scale_b_byte, count), 8)


def _scale_bytes(row: Array, first: int, count: int) -> tuple[Array, Array]:
    """Each scale's column and bit. With K=96 they may spill into a second cell, 4 columns on for each 128 rows."""
    cell, byte = np.divmod(first + np.arange(count), 4)
    return row // 32 + cell * 4 * (1 + row.max() // 128), 8 * byte


def shifted_down(rows: Array) -> Array:
    """`rows` after `.ashift`: within each 32, every row but the last takes the contents of the next."""
    row = np.arange(len(rows))
    shifted: Array = rows[np.where(row % 32 == 31, row, row + 1)]
    return shifted


def _rows(instruction: InstructionDescriptor) -> tuple[Array, Array]:
    """Each row's CTA, (M, 1), and its lane for each part of N, (parts, M, 1)."""
    height = instruction.m // instruction.cta_group
    block, row = np.divmod(np.arange(instruction.m)[:, None], height)
    if layout(instruction) in "CF":  # 16 of each warp's 32 lanes
        return block, (row // 16 * 32 + row % 16)[None]
    return block, np.arange(0, LANES, height)[:, None, None] + row
