"""The results that the ISA allows for the .approx functions of one argument, such as `ex2.approx.ftz.bf16x2`."""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.formats import float16, float64
from blackwell_cts.reference.arithmetic import element_type, flushed

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "cos": np.cos,
    "ex2": np.exp2,
    "lg2": np.log2,
    "rcp": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
}

# The ISA's tables: the results for these arguments.
_TABULATED = [-np.inf, -0.0, 0.0, np.inf, np.nan]
_TABLES = {
    "cos": [np.nan, 1.0, 1.0, np.nan, np.nan],
    "ex2": [0.0, 1.0, 1.0, np.inf, np.nan],
    "lg2": [np.nan, -np.inf, -np.inf, np.inf, np.nan],
    "rcp": [-0.0, -np.inf, np.inf, 0.0, np.nan],
    "rsqrt": [np.nan, -np.inf, np.inf, 0.0, np.nan],
    "sin": [np.nan, -0.0, 0.0, np.nan, np.nan],
    "sqrt": [np.nan, -0.0, 0.0, np.inf, np.nan],
    "tanh": [-1.0, -0.0, 0.0, 1.0, np.nan],
}

# A 16-bit tanh is the f32 approximation, truncated, so it can be off by a little more than a step of its format. The
# ISA's bound for f16 allows this much more. Its bound for bf16 allows none, and an H200 exceeds that at 0.74609375.
_TANH_EXCESS = 2**-10.987 - 2**-11

LOW_WORD = 0xFFFFFFFF  # which an f64 function with .ftz ignores in its argument, and clears in its result


class Allowed(NamedTuple):
    centre: Array  # float64
    bound: Array
    is_specified: Array  # not where there is no bound, or it holds both results that overflow or are flushed and others


def special_values(opcode: str) -> tuple[Array, Array]:
    """The arguments for which the ISA gives an exact result, and those results."""
    name, dtype = opcode.partition(".")[0], element_type(opcode)
    arguments, results, limits = list(_TABULATED), list(_TABLES[name]), ml_dtypes.finfo(dtype)
    normal, subnormal = float(limits.smallest_normal), float(limits.smallest_subnormal)
    subnormals = [-subnormal, subnormal - normal, subnormal, normal - subnormal]
    if name in ("lg2", "rsqrt", "sqrt"):
        arguments += [-normal, -1.0, -float(limits.max)]
        results += [np.nan] * 3
    if ".ftz" in opcode:
        arguments += subnormals
        results += [_TABLES[name][_TABULATED.index(0) + (value > 0)] for value in subnormals]
    elif opcode == "tanh.approx.f32":
        arguments += subnormals
        results += subnormals
    return np.array(arguments).astype(dtype), np.array(results).astype(dtype)


@np.errstate(all="ignore")
def allowed(opcode: str, arguments: Array) -> Allowed:
    name, dtype, flushes = opcode.partition(".")[0], element_type(opcode), ".ftz" in opcode
    x = arguments.astype(np.float64)
    if flushes and dtype == float64:
        x = (x.view(np.uint64) & ~np.uint64(LOW_WORD)).view(np.float64)
    x = flushed(x, dtype) if flushes else x
    centre, bound = centre_and_bound(name, dtype, x)

    limits = ml_dtypes.finfo(dtype)
    least, most = np.abs(centre) - bound, np.abs(centre) + bound
    overflows = least >= np.ldexp(1.0, limits.maxexp)
    is_specified = overflows | ~(most > float(limits.max))
    is_specified &= np.isnan(x) == np.isnan(arguments)  # the ISA has two answers for a NaN that is all in the low word
    if flushes:
        underflows = most < float(limits.smallest_normal)
        holds_zero = name in ("lg2", "sin", "cos")  # the bound is absolute, so a flushed result keeps to it
        is_specified &= underflows | ~(least < float(limits.smallest_normal)) | holds_zero
        centre, bound = np.where(underflows, np.copysign(0, centre), centre), np.where(underflows, 0, bound)
    return Allowed(np.where(overflows, centre * np.inf, centre), bound, is_specified)


@np.errstate(all="ignore")
def centre_and_bound(name: str, dtype: DType, x: Array) -> tuple[Array, Array]:
    """The ISA's error bound, before any overflow or flushing. It is 0 for a special value, and infinite if unknown."""
    centre, bound = _stated_bound(name, dtype, x, _FUNCTIONS[name](x))
    return centre, np.where(np.isfinite(centre) & ~np.isin(x, _TABULATED), bound, 0)


def _stated_bound(name: str, dtype: DType, x: Array, exact: Array) -> tuple[Array, Array]:
    match name, dtype.name:
        case _, "float64":  # the ISA states none, so this holds only the sign and the rough size
            return exact, np.abs(exact) / 2
        case "ex2", "float32":  # the one bound that is from the correctly rounded result
            nearest = np.rint(exact / ulp(exact, dtype)) * ulp(exact, dtype)
            return nearest, 2 * ulp(nearest, dtype)
        case "ex2", "float16":  # no subnormal result can keep to a relative bound, so it may be one step further off
            return exact, 2**-9.9 * exact + np.where(exact < 2**-14, 2**-24, 0)
        case "ex2", _:
            return exact, 2**-7 * exact
        case "lg2", _:
            return exact, 2**-22 * np.where((x > 0.5) & (x < 2), 1, np.abs(exact))
        case "rcp", _:
            return exact, ulp(exact, dtype)
        case "rsqrt", _:
            return exact, 2**-22.9 * exact
        case "sin" | "cos", _:
            return exact, np.select([np.abs(x) <= 2 * np.pi, np.abs(x) <= 100 * np.pi], [2**-20.5, 2**-14.7], np.inf)
        case "sqrt", _:
            return exact, 2**-23 * exact
        case "tanh", "float32":
            return exact, 2**-11 * np.abs(exact)
        case _:
            return exact, np.full(x.shape, (2**-11 if dtype == float16 else 2**-8) + _TANH_EXCESS)


def ulp(values: Array, dtype: DType) -> Array:
    limits = ml_dtypes.finfo(dtype)
    exponents = np.frexp(np.maximum(np.abs(values), float(limits.smallest_normal)))[1] - 1
    units: Array = np.ldexp(1.0, exponents - limits.nmant)
    return units
