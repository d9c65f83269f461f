"""Comparison and selection."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.registers import Reader
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.bit_operations import LOGIC
from blackwell_cts.model.numerics.floats import FLOATS
from blackwell_cts.model.numerics.functions import Function, on_each
from blackwell_cts.model.numerics.types import TYPES, element_name, elements

_OF_INTEGERS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    **dict.fromkeys(("lt", "lo"), np.less),
    **dict.fromkeys(("le", "ls"), np.less_equal),
    **dict.fromkeys(("gt", "hi"), np.greater),
    **dict.fromkeys(("ge", "hs"), np.greater_equal),
}
_OF_FLOATS: dict[str, Function] = {
    **{name: _OF_INTEGERS[name] for name in ("eq", "lt", "le", "gt", "ge")},
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}


def _comparison(op: Op, type: str) -> Reader:
    """Compares operands 1 and 2. A packed type gives a row for each of its elements."""
    format = FLOATS.get(element_name(type))
    tests = _OF_FLOATS if format else _OF_INTEGERS
    test, a, b = tests[op.need(*tests)], op.source(1, type), op.source(2, type)
    if op.take("ftz") and format:
        test = on_each(format.flushed, test)
    if type != element_name(type):
        test = on_each(lambda packed: elements(packed, type).reshape(-1, 2).T, test)
    return lambda warp: test(a(warp), b(warp))


def _combination(op: Op) -> Function:
    """Applies the optional Boolean operator and its operand to a comparison's result."""
    if not (name := op.take(*LOGIC)):
        return lambda warp, holds: holds
    other = op.source(3, "pred")
    return lambda warp, holds: LOGIC[name](holds, other(warp))


@instruction("setp")
def setp(op: Op) -> Step:
    type = op.type()
    compare, combine = _comparison(op, type), _combination(op)
    write, *second = [op.destination(item, "pred") for item in op.items(0)]
    if not second and type == element_name(type):
        op.is_lanewise = True
        return lambda warp: write(warp, combine(warp, compare(warp)))

    def step(warp: Warp) -> None:
        holds = compare(warp)
        results = combine(warp, np.array([holds, ~holds]) if holds.ndim == 1 else holds.copy())
        for write_one, result in zip((write, *second), results, strict=False):
            write_one(warp, result)

    return step


@instruction("set")
def set_(op: Op) -> Step:
    result, type = op.type(), op.type()
    compare, combine, write = _comparison(op, type), _combination(op), op.destination(0, result)
    if element_name(result) in FLOATS:
        true = np.array(1, TYPES[element_name(result)])
    else:
        true = np.array(-1, TYPES[f"s{result[1:]}" if type == element_name(type) else "s16"])

    def step(warp: Warp) -> None:
        values = np.where(combine(warp, compare(warp)), true, np.zeros_like(true))
        write(warp, values.T.ravel().view(TYPES[result]))

    return step


@instruction("selp")
def selp(op: Op) -> Step:
    type, op.is_lanewise = op.type(), True
    write, a, b, choice = op.destination(0, type), op.source(1, type), op.source(2, type), op.source(3, "pred")
    return lambda warp: write(warp, np.where(choice(warp), a(warp), b(warp)))


@instruction("slct")
def slct(op: Op) -> Step:
    type, sign_type, flush = op.type(), op.need("s32", "f32"), op.take("ftz")

    def select(a: Array, b: Array, c: Array) -> Array:
        return np.where((FLOATS["f32"].flushed(c) if flush else c) >= 0, a, b)

    return op.compute(select, type, type, type, sign_type)
