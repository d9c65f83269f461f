"""ldmatrix and stmatrix. A lane gives the address of each 16-byte row, and four lanes hold a row in one register."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import take_packed_width, take_space, vector_source
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.warp import Warp


def _form(op: Op) -> tuple[int, bool]:
    """The number of matrices, and whether they are transposed."""
    op.aligned()
    return int(op.need("x1", "x2", "x4")[1]), bool(op.take("trans"))


def _rows(warp: Warp, space: str, addresses: Array) -> Span:
    span = Span(warp, space, addresses, 16)
    for memory, _, _ in span.parts:
        if memory is not warp.block.shared:
            warp.fault("illegal-address", f"names a row in {memory}, which is not its block's shared memory")
    return span


@instruction("ldmatrix")
def ldmatrix(op: Op) -> Step:
    (count, transposed), space = _form(op), take_space(op, 1)
    height = 16 if op.need("m8n8", "m8n16", "m16n16") == "m16n16" else 8
    type = op.need("b16", "b8", "b8x16", "s8")
    packed_bits = take_packed_width(op) if type == "b8x16" else 0
    if type == "s8":
        packed_bits = int(op.need("s4")[1:])
    address, writers = op.address(1), [op.destination(item, "b32") for item in op.items(0)]

    def step(warp: Warp) -> None:
        span = _rows(warp, space, address(warp)[: height * count])
        rows = _unpacked(span, packed_bits) if packed_bits else span.load()
        if type == "s8":
            rows = (rows << 4).view(np.int8) >> 4
        matrices = rows.view(np.uint16 if type == "b16" else np.uint8).reshape(count, height, -1)
        words = (matrices.transpose(0, 2, 1) if transposed else matrices).ravel().view(np.uint32)
        for write, value in zip(writers, words.reshape(-1, WARP_SIZE), strict=True):
            write(warp, value)

    return step


def _unpacked(rows: Span, width: int) -> Any:
    """The 16 elements at the start of each row, each in the low bits of a byte. The padding need not be written."""
    words = Span(rows.warp, "", (rows.starts()[:, None] + np.arange(0, 2 * width, 4)).ravel(), 4).load()
    elements = np.unpackbits(words, bitorder="little").reshape(-1, 16, width)
    return np.packbits(elements, axis=2, bitorder="little")[..., 0]


@instruction("stmatrix")
def stmatrix(op: Op) -> Step:
    (count, transposed), space = _form(op), take_space(op, 0)
    of_bytes = op.need("m8n8", "m16n8") == "m16n8"
    op.need("b8" if of_bytes else "b16")
    address, read = op.address(0), vector_source(op, 1, "b32")

    def step(warp: Warp) -> None:
        if of_bytes:  # a register has two columns of one row, then of the row eight below
            matrices = read(warp).reshape(8, 4, count, 2, 2).transpose(2, 3, 0, 1, 4).reshape(count, 16, 8)
        else:
            matrices = read(warp).view(np.uint16).reshape(WARP_SIZE, count, 2).transpose(1, 0, 2).reshape(count, 8, 8)
        rows = (matrices.transpose(0, 2, 1) if transposed else matrices).ravel().view(np.uint8).reshape(-1, 16)
        _rows(warp, space, address(warp)[: 8 * count]).store(rows)

    return step
