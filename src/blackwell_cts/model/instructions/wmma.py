"""wmma.load, wmma.store and wmma.mma.

The ISA leaves the fragments open, and these are not the hardware's. A matrix's bytes are dealt out in order, an equal
run to each lane, and repeated if there is room. A and B keep the order that they had in memory; C and D go by rows.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.formats import uint8
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import take_space, vector_source
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics import wmma
from blackwell_cts.model.numerics.floats import ROUNDING_MODES

_SHAPES = ("m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8", "m8n8k4", "m8n8k32", "m8n8k128")
_WIDEST_ACCESS = 16  # bytes


@dataclass(frozen=True)
class _Matrix:
    rows: int
    columns: int
    type: str
    by_columns: bool = False

    @property
    def lines(self) -> tuple[int, int]:
        """How many rows or columns the matrix is stored as, and the elements in each."""
        return (self.columns, self.rows) if self.by_columns else (self.rows, self.columns)

    @property
    def size(self) -> int:
        return self.rows * self.columns * wmma.BITS[self.type] // 8

    @property
    def register_type(self) -> str:
        return "b64" if self.type == "f64" else "b32"

    def codes(self, data: Array) -> Array:
        """The matrix whose bytes `data` starts with."""
        lines = wmma.unpacked(data.ravel()[: self.size], self.type).reshape(self.lines)
        return lines.T if self.by_columns else lines


def _take_sizes(op: Op) -> dict[str, tuple[int, int]]:
    op.aligned()
    m, n, k = map(int, re.findall(r"\d+", op.need(*_SHAPES)))
    return {"a": (m, k), "b": (k, n), "c": (m, n), "d": (m, n)}


def _take_matrix(op: Op, name: str) -> _Matrix:
    return _Matrix(*_take_sizes(op)[name], op.need(*wmma.BITS), op.need("row", "col") == "col")


def _fragment_writer(op: Op, matrix: _Matrix) -> Callable[[Warp, Array], None]:
    writers = [op.destination(item, matrix.register_type) for item in op.items(0)]
    word = np.dtype("u8" if matrix.type == "f64" else "u4")

    def write_all(warp: Warp, data: Array) -> None:
        words = np.resize(data.ravel().view(word), (WARP_SIZE, len(writers)))
        for write, value in zip(writers, words.T.copy(), strict=True):
            write(warp, value)

    return write_all


def _memory(op: Op, position: int, matrix: _Matrix) -> Callable[[Warp], Span]:
    """Reads the address and the stride, and gives the matrix's bytes."""
    (count, length), bits = matrix.lines, wmma.BITS[matrix.type]
    space, address = take_space(op, position), op.uniform(position, "address")
    stride = op.uniform(2, "u32") if len(op.operands) > 2 else lambda warp: length
    fragment_bytes = len(op.items(1 - position)) * (8 if matrix.type == "f64" else 4)
    alignment = min(
        fragment_bytes, _WIDEST_ACCESS
    )  # the ISA asks for a whole fragment, which its default strides break

    def locate(warp: Warp) -> Span:
        if stride(warp) < length:
            raise UnsupportedInstruction(f"a stride below {length} is undefined, at {warp.instruction}")
        if stride(warp) * bits % (8 * alignment):
            warp.fault("misaligned-address", f"a stride of {stride(warp)} is not a multiple of {alignment} bytes")
        starts = address(warp) + stride(warp) * bits // 8 * np.arange(count)
        span = Span(warp, space, (starts[:, None] + np.arange(0, length * bits // 8, alignment)).ravel(), alignment)
        for memory, _, _ in span.parts:
            if memory.space not in ("global", "shared"):
                warp.fault("illegal-address", f"names {memory}, which is neither global nor shared")
        return span

    return locate


@instruction("wmma.load")
def load(op: Op) -> Step:
    name = op.need("a", "b", "c")
    matrix = _take_matrix(op, name)
    locate, write = _memory(op, 1, matrix), _fragment_writer(op, matrix)

    def step(warp: Warp) -> None:
        data = locate(warp).load()
        write(warp, matrix.codes(data) if name == "c" else data)

    return step


@instruction("wmma.store")
def store(op: Op) -> Step:
    matrix = _take_matrix(op, op.need("d"))
    locate, read = _memory(op, 0, matrix), vector_source(op, 1, matrix.register_type)

    def step(warp: Warp) -> None:
        span, rows = locate(warp), _Matrix(matrix.rows, matrix.columns, matrix.type).codes(read(warp))
        span.store((rows.T if matrix.by_columns else rows).ravel().view(uint8).reshape(-1, span.width))

    return step


@instruction("wmma.mma")
def mma(op: Op) -> Step:
    sizes, by_columns = _take_sizes(op), [op.need("row", "col") == "col" for _ in "ab"]
    types = [op.need(*wmma.BITS), op.need(*wmma.BITS)]
    if operand := op.take(*wmma.BITS):
        result, addend = types[0], op.need(*wmma.BITS)
    else:
        (result, addend), operand = types, "f16"
    if operand == "b1":
        op.need("popc")
    option = op.need("and", "xor") if operand == "b1" else op.take("satfinite", *ROUNDING_MODES)
    a, b = (_Matrix(*sizes[name], operand, turned) for name, turned in zip("ab", by_columns, strict=True))
    matrices = a, b, _Matrix(*sizes["c"], addend)
    readers = [vector_source(op, position, it.register_type) for position, it in enumerate(matrices, 1)]
    write = _fragment_writer(op, _Matrix(*sizes["d"], result))

    def step(warp: Warp) -> None:
        x, y, z = (matrix.codes(read(warp)) for matrix, read in zip(matrices, readers, strict=True))
        write(warp, wmma.multiply(x, y.T, z, operand, result, option))

    return step
