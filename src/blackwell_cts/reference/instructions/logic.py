"""Moves, logic, shifts, bit counts and bit fields."""

from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.instructions.opcode import Instructions, Opcode
from blackwell_cts.reference.instructions.packing import integers, pack, unpack
from blackwell_cts.reference.instructions.results import Exact

_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert}


def bitwise(op: Opcode, *sources: Array) -> Exact:
    return op.wrapped(_BITWISE[op.name](*map(op.integers, sources)))


def _cnot(op: Opcode, a: Array) -> Exact:
    return Exact((op.integers(a)[:, 0] == 0).astype(np.uint64))


def _mov(op: Opcode, *parts: Array) -> Exact:
    """Two sources are the low half and the high half."""
    return Exact(pack(np.stack(parts[::-1], axis=1), op.type if len(parts) == 1 else f"b{op.width // 2}x2"))


def _lop3(op: Opcode, a: Array, b: Array, c: Array, table: Array) -> Exact:
    rows = 4 * unpack(a, "b1x32") + 2 * unpack(b, "b1x32") + unpack(c, "b1x32")
    return Exact(pack(table[:, None] >> rows, "b1x32"))


def _shift(op: Opcode, a: Array, b: Array) -> Exact:
    count = np.minimum(integers(b, "u32"), op.width)
    return op.wrapped(op.integers(a) << count if op.name == "shl" else op.integers(a) >> count)


def _funnel_shift(op: Opcode, a: Array, b: Array, c: Array) -> Exact:
    both, count = op.integers(b) << 32 | op.integers(a), _up_to_32(op, c)
    return op.wrapped(both << count >> 32 if "l" in op else both >> count)


def _prmt(op: Opcode, a: Array, b: Array, c: Array) -> Exact:
    selectors = unpack(c, "b4x4")
    chosen = (b << 32 | a & 0xFFFFFFFF)[:, None] >> 8 * (selectors & 7) & 0xFF
    return Exact(pack(np.where(selectors & 8, 0xFF * (chosen >> 7), chosen), "b8x4"))


def _popc(op: Opcode, a: Array) -> Exact:
    return Exact(unpack(a, f"b1x{op.width}").sum(axis=1))


def _clz(op: Opcode, a: Array) -> Exact:
    return op.wrapped(op.width - _bit_length(op.integers(a)))


def _brev(op: Opcode, a: Array) -> Exact:
    single_bits = f"b1x{op.width}"
    return Exact(pack(unpack(a, single_bits)[:, ::-1], single_bits))


def _bfind(op: Opcode, a: Array) -> Exact:
    values = op.integers(a)
    return Exact(pack(_bit_length(np.where(values < 0, ~values, values)) - 1, "u32"))


def _bfe(op: Opcode, a: Array, start: Array, length: Array) -> Exact:
    return _of_field(_extended(op, op.integers(a) >> integers(start, "u8"), integers(length, "u8")), start, length)


def _szext(op: Opcode, a: Array, length: Array) -> Exact:
    return _extended(op, op.integers(a), _up_to_32(op, length))


def _bfi(op: Opcode, a: Array, b: Array, start: Array, length: Array) -> Exact:
    position = integers(start, "u8")
    mask = _ones(integers(length, "u8")) << position
    return _of_field(op.wrapped(op.integers(a) << position & mask | op.integers(b) & ~mask), start, length)


def _bmsk(op: Opcode, start: Array, length: Array) -> Exact:
    return op.wrapped(_ones(_up_to_32(op, length)) << _up_to_32(op, start))


def _of_field(result: Exact, start: Array, length: Array) -> Exact:
    """The ISA restricts a field's start and length to 0..255. Its pseudocode masks them, but an H200 may not."""
    return replace(result, is_specified=(start | length) < 256)


def _extended(op: Opcode, values: Array, length: Array) -> Exact:
    """The low `length` bits of each value, extended with their sign if the opcode's type has one."""
    sign = 1 << length >> 1 if op.type.startswith("s") else 0
    return op.wrapped((values & _ones(length) ^ sign) - sign)


def _bit_length(values: Array) -> Array:
    return np.asarray(np.frompyfunc(int.bit_length, 1, 1)(values))


def _ones(length: Array) -> Array:
    ones: Array = (1 << length) - 1
    return ones


def _up_to_32(op: Opcode, count: Array) -> Array:
    limited: Array = np.minimum(integers(count, "u32"), 32) if "clamp" in op else integers(count, "u5")
    return limited


INSTRUCTIONS: Instructions = {
    r"(and|or|xor|not)\.(pred|b16|b32|b64)": bitwise,
    r"cnot\.b(16|32|64)": _cnot,
    r"mov\.(pred|b16|b32|b64)": _mov,
    r"lop3\.b32": _lop3,
    r"sh[lr]\.[bsu](16|32|64)": _shift,
    r"shf\.[lr]\.(clamp|wrap)\.b32": _funnel_shift,
    r"prmt\.b32": _prmt,
    r"popc\.b(32|64)": _popc,
    r"clz\.b(32|64)": _clz,
    r"brev\.b(32|64)": _brev,
    r"bfind\.[su](32|64)": _bfind,
    r"bfe\.[su](32|64)": _bfe,
    r"szext\.(clamp|wrap)\.[su]32": _szext,
    r"bfi\.b(32|64)": _bfi,
    r"bmsk\.(clamp|wrap)\.b32": _bmsk,
}
