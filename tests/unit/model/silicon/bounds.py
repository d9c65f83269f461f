"""How far the ISA lets an approximate instruction be from the exact result."""

import numpy as np

from .values import FLOATS, PAIRS, as_floats, width


def halves(rows, type):
    """The values of each thread's elements, and their type."""
    if type not in PAIRS:
        return as_floats(rows, type), type
    element = PAIRS[type]
    return as_floats(np.concatenate([rows, rows >> width(element)]), element), element


@np.errstate(invalid="ignore")
def bound(opcode, type, argument, nearest):
    """The ISA's bound, plus the half unit by which the model's result, `nearest`, may be off itself."""
    magnitude = np.abs(nearest)
    smallest_exponent = {"f16": -14, "f64": -1022}.get(type, -126)
    unit = 2.0 ** (np.maximum(np.frexp(magnitude)[1] - 1, smallest_exponent) - FLOATS[type][1])
    match opcode.split(".")[0], type:
        case _, "f64":  # the ISA gives none; with .ftz only the high word is computed
            allowed = unit * (2**32 if "ftz" in opcode else 1)
        case "rcp", _:
            allowed = unit
        case "div" | "ex2", "f32":
            allowed = 2 * unit
        case "sin" | "cos", _:
            turns = np.abs(argument) / np.pi
            allowed = np.select([turns <= 2, turns <= 100], [2**-20.5, 2**-14.7], 2.0)
        case "lg2", _:
            allowed = 2.0**-22 * np.where((argument > 0.5) & (argument < 2), 1, magnitude)
        case "tanh", "f16" | "bf16":
            allowed = 2.0 ** {"f16": -10.987, "bf16": -8}[type]
        case name, _:
            relative = {"sqrt": -23, "rsqrt": -22.9, "tanh": -11, "ex2": -9.9 if type == "f16" else -7}[name]
            allowed = np.maximum(magnitude * 2.0**relative, unit)
    is_tabulated = (argument == 0) | np.isinf(argument)
    return np.where(is_tabulated, 0, allowed + unit / 2)
