"""Approximate functions. The model gives the nearest value, which is within the ISA's bound but not the silicon's."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.elementwise import elementwise
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.instructions.floating import (
    correctly_rounded,
    float_type,
    rounded_operation,
    with_ftz_sat_and_nan,
)
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.numerics.float_arithmetic import of_high_word
from blackwell_cts.model.numerics.floats import F32, F64, widened
from blackwell_cts.model.numerics.functions import Function, then

_FUNCTIONS: dict[str, Function] = {
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
}


@instruction(*_FUNCTIONS)
def function(op: Op) -> Step:
    if op.name in ("rcp", "sqrt") and "approx" not in op.modifiers:
        return correctly_rounded(op)
    op.need("approx")
    (type, format), exact = float_type(op), _FUNCTIONS[op.name]
    if format is F64 and op.take("ftz"):
        return op.compute(lambda a: of_high_word(exact, a), type, type)

    def nearest(a: Array) -> Any:
        return exact(widened(a)).astype(a.dtype)

    if op.name == "ex2" and op.take("ftz"):  # a subnormal gives 1 whether it is flushed or not
        return elementwise(op, with_ftz_sat_and_nan(op, format, then(nearest, format.flushed)), type, 1)
    return elementwise(op, with_ftz_sat_and_nan(op, format, nearest), type, 1)


def div(op: Op) -> Step:
    if op.take("approx", "full") != "approx":
        return correctly_rounded(op)
    divide = rounded_operation(op, F32)

    def by_reciprocal(a: Array, b: Array) -> Any:
        """The reciprocal of anything above 2**126 is flushed to zero."""
        return divide(a, np.where(np.abs(b) > 2.0**126, b * np.inf, b))

    return elementwise(op, with_ftz_sat_and_nan(op, F32, by_reciprocal), op.need("f32"), 2)
