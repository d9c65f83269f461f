"""Fetching the operands of one tcgen05.mma.

Each function checks its access when the instruction is issued, and returns a way to read it when it completes.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.checks.access import Access, Excuse
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.tmem import split_address
from blackwell_cts.model.numerics.types import WIDTHS
from blackwell_cts.model.tensor_core import datapath
from blackwell_cts.model.tensor_core.instruction_descriptor import Mma
from blackwell_cts.model.tensor_core.smem_descriptor import SmemDescriptor, unpack_elements
from blackwell_cts.model.tensor_core.stream import Operation

Fetch: TypeAlias = Callable[[], Array]
A, B = 0, 1


def _is_padded(mma: Mma, operand: int) -> bool:
    """Whether 4- and 6-bit elements each take the room of a byte."""
    return WIDTHS[mma.formats[operand]] < 8 and mma.form.kind.endswith("f8f6f4")


def _stored(mma: Mma, operand: int) -> tuple[int, int]:
    """The elements that each row holds, and the bytes that they take."""
    depth = mma.k // 2 if operand == A and mma.form.sparse else mma.k
    return depth, depth if _is_padded(mma, operand) else depth * WIDTHS[mma.formats[operand]] // 8


def from_shared(
    operation: Operation,
    block: Block,
    mma: Mma,
    operand: int,
    descriptor: int,
    rows: int,
    results: Callable[[Array], Array] | None = None,
) -> Fetch:
    """Fetch A or B from SMEM. For A, `results` gives the cells of D that are computed from some of its rows."""
    warp, bits, transposed = operation.warp, WIDTHS[mma.formats[operand]], mma.transposed[operand]
    matrix = SmemDescriptor.of_tcgen05(warp, descriptor)
    if transposed and (matrix.swizzle == "128B_ATOM_32B") != (bits == 32):
        warp.fault(
            "illegal-instruction", "a transposed operand must have 32-byte atomicity if it is tf32, and not otherwise"
        )
    if matrix.lbo_is_address and any(mma.transposed):
        warp.fault("illegal-instruction", "with an absolute LBO, A and B must both be K-major")
    depth, row_bytes = _stored(mma, operand)
    if not transposed and not matrix.has_k_major_layout(row_bytes):
        layout = f"{row_bytes} K-major bytes with swizzle {matrix.swizzle}, start {matrix.start} and LBO {matrix.lbo}"
        raise UnsupportedInstruction(f"neither the ISA nor the model has a layout for {layout}, at {warp.instruction}")
    size = max(bits // 8, 1)
    span = matrix.span(warp, block, rows, row_bytes // size, size, transposed)

    def elements(chunks: Array) -> Array:
        return unpack_elements(chunks, rows, depth, bits, transposed, _is_padded(mma, operand))

    def find_excuse(read: Access, write: Access, addresses: Array) -> Excuse | None:
        """A tile with fewer rows than M makes the MMA read whatever follows it, for rows of D that nothing needs."""
        is_hit = np.isin(span.starts(), addresses - addresses % span.width)
        marked = elements(np.repeat(is_hit[:, None], span.width, axis=1) * np.uint8(0xFF))
        hit_rows = marked.max(axis=1) > 0
        return block.tmem.excuse_if_unread(results(hit_rows)) if results and not hit_rows[0] else None

    span.record(operation.read_with(find_excuse) if results else operation.read)
    return lambda: elements(span.read())


def _cells(operation: Operation, block: Block, lanes: Array, columns: Array, column_axis: int | None = None) -> Fetch:
    tmem = block.tmem
    cells = tmem.cells(operation.warp, lanes, columns)
    tmem.record(operation.read, cells, reads=True, column_axis=column_axis)
    return lambda: tmem.pool.read(cells)


def a_from_tmem(operation: Operation, block: Block, mma: Mma, address: int, lanes: Array) -> Fetch:
    if mma.k == 96:
        raise UnsupportedInstruction(f"the model lacks K=96 with A in tensor memory, at {operation.warp.instruction}")
    (depth, row_bytes), bits = _stored(mma, A), WIDTHS[mma.formats[A]]
    words = _cells(operation, block, lanes[:, None], split_address(address)[1] + np.arange(row_bytes // 4), 1)
    if _is_padded(mma, A):
        return lambda: words().view(np.uint8) >> datapath.padding_below(bits)
    return lambda: unpack_elements(words().view(np.uint8), len(lanes), depth, bits)


def sparse_positions(operation: Operation, block: Block, mma: Mma, address: int, lanes: Array) -> Fetch:
    first = split_address(address)[1] + (mma.sparsity_selector if not mma.form.scales else 0)
    words = _cells(operation, block, lanes[:, None], first + np.arange(datapath.metadata_columns(mma)))

    def positions() -> Array:
        try:
            found = datapath.sparse_positions(mma, metadata := words())
        except ValueError as error:
            operation.warp.fault("illegal-instruction", str(error))
        operation.warp.notify("tcgen05.mma metadata", words=metadata)
        return found

    return positions


def scales(operation: Operation, block: Block, mma: Mma, operand: int, address: int, lanes: Array, count: int) -> Fetch:
    """The scales of `count` rows of A or columns of B: 32 to a column, and a copy in each quarter of `lanes`."""
    if split_address(address)[1] % 2:  # reported to fault; CUTLASS uses every even column
        operation.warp.fault("misaligned-address", f"the scales start at the odd column {split_address(address)[1]}")
    rows, quarters = np.arange(count), np.unique(lanes // 32)
    copies = (lanes[None] // 32 if operand == A else quarters[:, None]) * 32 + rows % 32
    first = mma.scale_selectors[operand]
    end = first + mma.scales_per_row
    second_cell = 4 if count <= 128 else 8  # columns further on; only K=96 has scales there
    columns = (split_address(address)[1] + rows // 32)[:, None] + ([0, second_cell] if end > 4 else [0])
    words = _cells(operation, block, copies[..., None], columns)

    def codes() -> Array:
        chosen: Array = words().view(np.uint8)[..., first:end]
        if (chosen != chosen[0]).any():
            operation.warp.fault("illegal-instruction", "the scales of B differ between the quarters of tensor memory")
        return np.asarray(chosen[0])

    return codes
