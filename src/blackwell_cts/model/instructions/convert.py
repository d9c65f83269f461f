"""cvt between integers and the floats of 16 bits and more, one value to a register."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, DType, bits
from blackwell_cts.formats import int64, uint32
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.instructions import convert_packed
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.numerics.conversions import (
    clamped,
    converted_nan,
    float_to_integer,
    integer_to_float,
    tf32_ties_away,
)
from blackwell_cts.model.numerics.floats import F32, F64, FLOATS, ROUNDING_MODES, TO_INTEGER, Float, saturated, widened
from blackwell_cts.model.numerics.functions import Function, on_each, then
from blackwell_cts.model.numerics.types import TYPES

_INTEGERS = tuple(f"{kind}{width}" for kind in "us" for width in (8, 16, 32, 64))
_SCALARS = (*_INTEGERS, "f16", "bf16", "f32", "f64", "tf32")
_TO_WHOLE = {f"{mode}i": TO_INTEGER[mode] for mode in ROUNDING_MODES}


@instruction("cvt")
def cvt(op: Op) -> Step:
    if not set(op.modifiers).isdisjoint(convert_packed.PACKED):
        return convert_packed.cvt(op)
    result, source = op.need(*_SCALARS), op.need(*_SCALARS)
    flush = op.take("ftz") and result != "f16"  # the hardware ignores it for an f16 result
    if result in _INTEGERS:
        function = (_integer_to_integer if source in _INTEGERS else _float_to_integer)(op, TYPES[result])
    else:
        format = F32.without_subnormals() if flush and result == "f32" else FLOATS[result]
        function = (_integer_to_float if source in _INTEGERS else _float_to_float)(op, format, source)
        if op.take("sat"):
            function = then(function, saturated)
    if flush and source in ("f32", "bf16"):
        function = on_each(then(FLOATS[source].flushed, FLOATS[source].canonical), function)
    op.is_lanewise = True
    return op.compute(function, result, source)


def _integer_to_integer(op: Op, dtype: DType) -> Function:
    if op.take("sat"):
        return lambda a: clamped(a, dtype)
    return lambda a: a.astype(dtype)


def _float_to_integer(op: Op, dtype: DType) -> Function:
    op.skip("sat")  # it always saturates
    return float_to_integer(dtype, _TO_WHOLE[op.need(*_TO_WHOLE)])


def _integer_to_float(op: Op, format: Float, source: str) -> Function:
    return integer_to_float(TYPES[source], format, op.take(*ROUNDING_MODES) or "rn")


def _float_to_float(op: Op, format: Float, source: str) -> Function:
    if to_whole := _TO_WHOLE.get(op.take(*_TO_WHOLE)):
        function: Function = lambda a: to_whole(widened(a)).astype(format.dtype)  # noqa: E731
    elif op.take("rna"):
        return tf32_ties_away(bool(op.take("satfinite")))
    elif source in ("f32", "f64") and format is FLOATS[source]:
        return lambda a: a
    elif source == "bf16" and format is F32:
        op.skip(*ROUNDING_MODES)
        return lambda a: (bits(a).astype(uint32) << 16).view(format.dtype)
    elif format is F64:
        op.skip(*ROUNDING_MODES)
        function = widened
    else:
        function = convert_packed.narrowing(op, format, op.take(*ROUNDING_MODES) or "rn")
    if format is F64 or source == "f64":
        return lambda a: np.where(np.isnan(a), converted_nan(a, FLOATS[source], format), function(a))
    return then(function, format.canonical)


@instruction("cvt.pack")
def pack(op: Op) -> Step:
    op.need("sat")
    part = op.need(*(f"{kind}{width}" for kind in "us" for width in (2, 4, 8, 16)))
    width = int(part[1:])
    lowest, mask = -(1 << width - 1) if part[0] == "s" else 0, (1 << width) - 1

    def packed(a: Array, b: Array, rest: Any = 0) -> Any:
        high, low = (np.clip(value, lowest, lowest + mask).astype(int64) & mask for value in (a, b))
        return rest << 2 * width | high << width | low

    op.need("s32")
    return op.compute(packed, "u32", "s32", "s32", *[op.need("b32")] if width < 16 else [])
