"""Runs one ldmatrix, stmatrix or movmatrix in each of four warps, through `matrix_move.cu`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint8, uint32
from blackwell_cts.reference import matrix_moves as reference

from .form_tables import form_list, vector

WARPS = 4  # one for each quarter of the SM
ROWS = 256  # in SMEM, of which the lanes name half


@dataclass(frozen=True)
class Move:
    """The qualifiers of an ldmatrix or a stmatrix."""

    shape: str
    matrices: int
    transposed: bool
    type: str
    space: str

    def __str__(self):
        space = "" if self.space == "generic" else f".{self.space}"
        return f"{self.shape}.x{self.matrices}{'.trans' * self.transposed}{space}.{self.type}"

    @property
    def count(self):
        return reference.register_count(self.shape, self.matrices)

    def ptx(self, name):
        operands = [vector("r", self.count), "[generic]" if self.space == "generic" else "[shared]"]
        return f"{name}.sync.aligned.{self} {', '.join(operands if name == 'ldmatrix' else operands[::-1])}"


def moves(shape, types, transposes):
    """Every number of matrices in `.shared`, and the greatest in each other way to address it."""
    counts = (1, 2) if shape == "m16n16" else (1, 2, 4)
    variants = [*((count, "shared") for count in counts), (counts[-1], "shared::cta"), (counts[-1], "generic")]
    return [
        Move(shape, count, trans, type, space) for type in types for trans in transposes for count, space in variants
    ]


class State(NamedTuple):
    registers: Array  # (warp, lane, 4)
    shared: Array  # (row, 16)


def run(device, instruction, table):
    """The row that each (warp, lane) names, and the state before and after. All of `table` shares one compile."""
    rng = np.random.default_rng(0)
    named = rng.permutation(ROWS)[: WARPS * 32].reshape(WARPS, 32)
    before = State(
        rng.integers(2**32, size=(WARPS, 32, 4), dtype=uint32), rng.integers(256, size=(ROWS, 16), dtype=uint8)
    )
    buffers = [device.array(part) for part in before]
    kernel = device.module("mma/matrix_move.cu", FORMS=form_list(table)).kernel("matrix_move")
    arguments = uint32.type(table.index(instruction)), device.array(16 * named.astype(uint32)), *map(per_sm, buffers)
    launch_on_every_sm(kernel, *arguments, uint32.type(ROWS), block=32 * WARPS, shared=16 * ROWS + 1024)
    return named, before, State(*(buffer.numpy() for buffer in buffers))


def assert_loads(device, move, siblings):
    __tracebackhide__ = True
    named, expected, after = run(device, move.ptx("ldmatrix"), [each.ptx("ldmatrix") for each in siblings])
    for registers, rows in zip(expected.registers, expected.shared[named], strict=True):
        registers[:, : move.count] = reference.load(rows, move.shape, move.matrices, move.transposed, move.type)
    _assert_state(after, expected)


def assert_stores(device, move, siblings):
    __tracebackhide__ = True
    named, expected, after = run(device, move.ptx("stmatrix"), [each.ptx("stmatrix") for each in siblings])
    for registers, rows in zip(expected.registers[..., : move.count], named, strict=True):
        expected.shared[rows] = reference.store(
            expected.shared[rows], registers, move.shape, move.transposed, move.type
        )
    _assert_state(after, expected)


def _assert_state(actual, expected):
    __tracebackhide__ = True
    assert_same_bits(actual.registers, expected.registers, "registers[warp, lane, register]")
    assert_same_bits(actual.shared, expected.shared, "SMEM[row, byte]")
