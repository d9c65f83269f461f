"""Comparison and selection."""

import operator

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.instructions.logic import bitwise
from blackwell_cts.reference.instructions.opcode import FLOAT, SIGNED_OR_NOT, Instructions, Opcode
from blackwell_cts.reference.instructions.packing import pack
from blackwell_cts.reference.instructions.results import Exact

_COMPARISON = "(eq|ne|lt|le|gt|ge)u?"


def _holds(op: Opcode, a: Array, b: Array) -> Array:
    """Whether the comparison holds for each element. With a NaN, only an unordered one such as `ltu` does."""
    read = op.floats if "f" in op.type else op.integers
    x, y = read(a), read(b)
    comparison = op.modifiers[0]
    return np.where((x == x) & (y == y), getattr(operator, comparison[:2])(x, y), comparison.endswith("u"))


def _setp(op: Opcode, a: Array, b: Array, c: Array | None = None) -> Exact:
    holds = _holds(op, a, b)[:, 0].astype(np.uint64)
    return Exact(holds) if c is None else bitwise(Opcode(f"{op.modifiers[1]}.pred"), holds, c)


def _set(op: Opcode, a: Array, b: Array) -> Exact:
    return Exact(pack(np.where(_holds(op, a, b), -1, 0), "b16x2" if op.type.endswith("x2") else "b32"))


def _selp(op: Opcode, a: Array, b: Array, c: Array) -> Exact:
    return op.wrapped(np.where(c, a, b)[:, None])


def _slct(op: Opcode, a: Array, b: Array, c: Array) -> Exact:
    return Exact(pack(np.where(op.integers(c) >= 0, a[:, None], b[:, None]), op.modifiers[0]))


INSTRUCTIONS: Instructions = {
    rf"setp\.{_COMPARISON}(\.and|\.or|\.xor)?\.({SIGNED_OR_NOT}|b?f16|f32|f64)": _setp,
    rf"set\.{_COMPARISON}\.[su]32\.({SIGNED_OR_NOT}|{FLOAT})": _set,
    r"selp\.[bsu](16|32|64)": _selp,
    r"slct\.b(16|32|64)\.s32": _slct,
}
