"""Instructions that treat each element of a register alike, whether it holds one or, as `f16x2` does, several."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.numerics.functions import Function
from blackwell_cts.model.numerics.types import TYPES, element_name


def elementwise(op: Op, function: Function, type: str, arity: int) -> Step:
    """The step `d = function(a, ...)` on the elements of operands that all have this type.

    `function` must take arrays of any length, and make each result from the same elements of them alone.
    """
    op.is_lanewise = True
    if type == element_name(type):
        return op.compute(function, type, *[type] * arity)
    element, whole = TYPES[element_name(type)], TYPES[type]

    def packed(*operands: Array) -> Any:
        return function(*[np.ascontiguousarray(operand).view(element) for operand in operands]).view(whole)

    return op.compute(packed, type, *[type] * arity)
