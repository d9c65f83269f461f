"""cvt to and from registers that hold two or four floats. Arrays here have a row for each lane, low element first."""

import functools
from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.decode.registers import Reader
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.numerics.conversions import float_to_narrower
from blackwell_cts.model.numerics.flags import any_set
from blackwell_cts.model.numerics.floats import FLOATS, ROUNDING_MODES, Float, widened
from blackwell_cts.model.numerics.functions import Function
from blackwell_cts.model.numerics.packed_floats import packed, rounded_stochastically, to_s2f6, to_ue8m0, unpacked
from blackwell_cts.model.numerics.types import TYPES, element_name

_NARROW = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1")
PACKED = ("f16x2", "bf16x2", "ue8m0x2", "s2f6x2", *(f"{name}x{count}" for name in _NARROW for count in (2, 4)))


def cvt(op: Op) -> Step:
    result, source = op.need(*PACKED), op.need("f32", *PACKED)
    name, count = element_name(result), int(result[-1])
    read, rest = _values(op, source, count)
    if op.take("scaled::n2::ue8m0"):
        read = _scaled(read, op.source(rest, "b16"), np.divide if name == "s2f6" else np.multiply)
    mode = op.need(*ROUNDING_MODES, "rs")
    if mode == "rs":
        read, mode = _stochastic(read, op.source(rest, "b32"), name), "rn"
    encode, op.is_lanewise = _encoder(op, name, mode), True
    write, register = op.destination(0, _register(result)), TYPES[_register(result)]
    return lambda warp: write(warp, packed(encode(read(warp)), name).view(register))


def _register(type: str) -> str:
    return "b16" if type == "s2f6x2" else type


def _values(op: Op, source: str, count: int) -> tuple[Reader, int]:
    """Reads the values to convert, and gives the position of the operand after them."""
    if source == "f32":
        operands = op.items(1) if count == 4 else op.operands[1:3]
        rows = op.rows(operands[::-1], source)
        return lambda warp: rows(warp).T, 2 if count == 4 else 3
    read = op.source(1, _register(source))
    return lambda warp: unpacked(read(warp), element_name(source)), 2


def _scaled(read: Reader, scales: Reader, apply: Function) -> Reader:
    return lambda warp: apply(widened(read(warp)), unpacked(scales(warp), "ue8m0"))


def _stochastic(read: Reader, random: Reader, name: str) -> Reader:
    return lambda warp: rounded_stochastically(widened(read(warp)), random(warp), name)


def narrowing(op: Op, format: Float, mode: str) -> Function:
    finite, relu = op.take("satfinite"), op.take("relu")
    return float_to_narrower(format, mode, bool(finite), bool(relu))


def _encoder(op: Op, name: str, mode: str) -> Function:
    """A function from values to the codes of one element type."""
    if name == "ue8m0":
        return functools.partial(to_ue8m0, mode=mode, finite=bool(op.take("satfinite")))
    if name == "s2f6":
        op.need("satfinite")
        return functools.partial(to_s2f6, relu=bool(op.take("relu")))
    format = FLOATS[name]
    narrow = narrowing(op, format, mode)

    def encode(values: Array) -> Any:
        is_nan = np.isnan(values)
        return np.where(is_nan, format.nan, narrow(values)) if any_set(is_nan) else narrow(values)

    return encode
