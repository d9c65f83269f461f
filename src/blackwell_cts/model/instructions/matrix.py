"""ldmatrix and stmatrix."""

import numpy as np

from blackwell_cts.model import hazards
from blackwell_cts.model.hazards import Unit
from blackwell_cts.model.instructions.memory import take_space, vector_source
from blackwell_cts.model.lanes import WARP_SIZE
from blackwell_cts.model.memory import Span
from blackwell_cts.model.op import Op, Step, instruction
from blackwell_cts.model.warp import Warp


def _form(op: Op) -> tuple[int, bool]:
    """How many 8x8 matrices, and whether they are transposed. Four lanes hold each row."""
    op.aligned()
    op.need("m8n8")
    op.need("b16")
    return int(op.need("x1", "x2", "x4")[1]), bool(op.take("trans"))


@instruction("ldmatrix")
def ldmatrix(op: Op) -> Step:
    (count, transposed), space = _form(op), take_space(op, 1)
    address, writers = op.address(1), [op.target(item, "b32") for item in op.items(0)]

    def step(warp: Warp) -> None:
        span = Span(warp, space, address(warp)[: 8 * count], 16)
        span.record(hazards.begin(warp, Unit.THREAD, writes=False))
        matrices = span.read().view(np.uint16).reshape(count, 8, 8)
        for write, matrix in zip(writers, matrices, strict=True):
            write(warp, (matrix.T if transposed else matrix).ravel().view(np.uint32))

    return step


@instruction("stmatrix")
def stmatrix(op: Op) -> Step:
    (count, transposed), space = _form(op), take_space(op, 0)
    address, read = op.address(0), vector_source(op, 1, "b32")

    def step(warp: Warp) -> None:
        matrices = read(warp).view(np.uint16).reshape(WARP_SIZE, count, 2).transpose(1, 0, 2).reshape(count, 8, 8)
        rows = (matrices.transpose(0, 2, 1) if transposed else matrices).ravel().view(np.uint8).reshape(-1, 16)
        span = Span(warp, space, address(warp)[: 8 * count], 16)
        span.record(hazards.begin(warp, Unit.THREAD, writes=True), rows)
        span.write(rows)

    return step
