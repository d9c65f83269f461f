"""Runs wmma from memory to memory through `wmma.cu`, with different matrices for each of four warps."""

import re
from dataclasses import dataclass

import numpy as np

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import float64, int8, uint8, uint32
from blackwell_cts.reference import mma, wmma

from .form_tables import form_list, vector

WARPS = 4  # one for each quarter of the SM
MATRIX_BYTES = 2048
FILL = 0x7F  # between the matrices' bytes

DTYPES = mma.DTYPES | {"f64": float64, "s4": int8, "u4": uint8, "b1": uint8}
_SUB_BYTE = {"s4": 4, "u4": 4, "b1": 1}


def width(name):
    return _SUB_BYTE.get(name, 8 * DTYPES[name].itemsize)


@dataclass(frozen=True)
class Form:
    shape: str
    types: str  # of D, of A and B, and of C, with dots between
    option: str = ""  # satfinite, a rounding mode, or what replaces the product of two bits
    layouts: str = "row.col.row.col"  # of A, B, C and D
    space: str = "global"  # or after "generic-", where the address leads
    strided: bool = True

    def __str__(self):
        parts = self.shape, self.types, self.option, self.layouts, self.space, "" if self.strided else "packed"
        return ",".join(filter(None, parts))

    def type_of(self, matrix):
        d, operands, c = self.types.split(".")
        return {"c": c, "d": d}.get(matrix, operands)

    def layout_of(self, matrix):
        return self.layouts.split(".")["abcd".index(matrix)]

    def shape_of(self, matrix):
        m, n, k = map(int, re.findall(r"\d+", self.shape))
        return {"a": (m, k), "b": (k, n)}.get(matrix, (m, n))

    def ptx(self):
        """The instruction's PTX, with the operands that `wmma.cu` declares."""
        return "; ".join([*map(self._move, "abc"), self._mma(), self._move("d")])

    def _fragment(self, matrix):
        name, (rows, columns) = self.type_of(matrix), self.shape_of(matrix)
        if name == "f64":
            return vector(f"wide_{matrix}", rows * columns // 32)
        return vector(matrix, 8 if name == "f16" and matrix in "ab" else rows * columns * width(name) // (32 * 32))

    def _move(self, matrix):
        space = "" if self.space.startswith("generic") else f".{self.space}"
        qualifiers = f"{matrix}.sync.aligned.{self.layout_of(matrix)}.{self.shape}{space}.{self.type_of(matrix)}"
        fragment, stride = self._fragment(matrix), f", stride_{matrix}" * self.strided
        if matrix == "d":
            return f"wmma.store.{qualifiers} [at_d], {fragment}{stride}"
        return f"wmma.load.{qualifiers} {fragment}, [at_{matrix}]{stride}"

    def _mma(self):
        d, operands, c = self.types.split(".")
        parts = ["sync.aligned", self.layout_of("a"), self.layout_of("b"), self.shape]
        types = [d, c] if operands == "f16" else [d, operands, operands, c]
        if operands == "b1":
            parts = [self.option, "popc", *parts, *types]
        else:
            parts += [self.option, *types] if operands == "f64" else [*types, self.option]
        return f"wmma.mma.{'.'.join(filter(None, parts))} {', '.join(map(self._fragment, 'dabc'))}"


def multiply(device, form, a, b, c, table=()):
    """D, from (warp, M, K), (warp, K, N) and (warp, M, N). Checks that no other byte changes.

    If `form` is in `table`, it shares a compile with those there that have its type of operand.
    """
    siblings = [each for each in table if each.type_of("a") == form.type_of("a")] if form in table else [form]
    d = np.zeros(c.shape, DTYPES[form.type_of("d")])
    before, strides = np.full((WARPS, 4, MATRIX_BYTES), FILL, uint8), []
    for index, (name, matrices) in enumerate(zip("abcd", (a, b, c, d), strict=True)):
        bits = width(form.type_of(name))
        lines = np.array([wmma.lines(matrix, form.layout_of(name), bits) for matrix in matrices])
        pitch = max(lines.shape[2], 32) + 32 if form.strided else lines.shape[2]
        offsets = pitch * np.arange(lines.shape[1])[:, None] + np.arange(lines.shape[2])
        if name != "d":
            before[:, index, offsets] = lines
        strides.append(pitch * 8 // bits)

    memory = device.array(before)
    launch_on_every_sm(
        device.module("mma/wmma.cu", FORMS=form_list(each.ptx() for each in siblings)).kernel("wmma"),
        *map(uint32.type, (siblings.index(form), "shared" in form.space, "generic" in form.space)),
        *(np.array(strides, uint32).tobytes(), per_sm(memory)),
        block=32 * WARPS,
        shared=before.size + 1024,
    )

    after, untouched = memory.numpy(), np.ones(before.shape, bool)
    untouched[:, 3, offsets] = False
    assert_same_bits(after, before, "memory[warp, matrix, byte] outside D", where=untouched)
    d = np.ascontiguousarray(after[:, 3, offsets]).view(d.dtype)
    return d if form.layout_of("d") == "row" else d.swapaxes(1, 2)
