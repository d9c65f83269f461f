"""Moving data into and within TMEM, for tcgen05.cp and tcgen05.shift."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.tmem import split_address
from blackwell_cts.model.tensor_core.datapath import padding_below
from blackwell_cts.model.tensor_core.smem_descriptor import SmemDescriptor, unpack_elements
from blackwell_cts.model.tensor_core.stream import Operation

_SHIFTED_COLUMNS = 8
_QUARTERS = np.arange(128).reshape(4, 32)

# For each shape and multicast, the lanes that the source's rows go to, once for each copy.
COPY_LANES: dict[tuple[str, str], Array] = {
    ("128x256b", ""): _QUARTERS.reshape(1, 128),
    ("128x128b", ""): _QUARTERS.reshape(1, 128),
    ("4x256b", ""): _QUARTERS[None, :, 0],
    ("64x128b", "warpx2::02_13"): _QUARTERS.reshape(2, 64),
    ("64x128b", "warpx2::01_23"): _QUARTERS[[0, 2, 1, 3]].reshape(2, 64),
    ("32x128b", "warpx4"): _QUARTERS,
}


def start_copy(
    operation: Operation, block: Block, matrix: SmemDescriptor, address: int, lanes: Array, row_bytes: int, bits: int
) -> None:
    """Copy rows from the block's SMEM to `lanes`, counted from a TMEM address. Elements of `bits` become bytes."""
    warp, tmem, rows = operation.warp, block.tmem, lanes.shape[1]
    if matrix.lbo_is_address:
        raise UnsupportedInstruction(f"the ISA gives an absolute LBO no meaning in a copy, at {warp.instruction}")
    lane, column = split_address(address)
    span = matrix.span(warp, block, rows, row_bytes, 1, mn_major=False)
    span.record(operation.read)
    cells = tmem.cells(warp, lane + lanes[:, :, None], column + np.arange(row_bytes // 4))
    tmem.record(operation.write, cells, reads=False)
    warp.notify("tcgen05.cp", matrix=matrix, first_lane=lane, bits=bits)

    def complete() -> None:
        codes = unpack_elements(span.read(), rows, row_bytes, bits, padded=True) << padding_below(bits)
        tmem.pool.write(cells, codes.view(np.uint32))

    warp.cluster.defer(warp, complete)


def start_shift(operation: Operation, blocks: list[Block], column: int) -> None:
    """In all four quarters, every lane but the last takes 32 bytes from the next."""
    lanes = _QUARTERS[:, :, None]
    cells_in = {
        block: block.tmem.cells(operation.warp, lanes, column + np.arange(_SHIFTED_COLUMNS)) for block in blocks
    }
    for block, cells in cells_in.items():
        block.tmem.record(operation.write, cells, reads=True)

    def complete() -> None:
        for block, cells in cells_in.items():
            pool = block.tmem.pool
            pool.write(cells[:, :-1], pool.read(cells[:, 1:]))

    operation.warp.cluster.defer(operation.warp, complete)
