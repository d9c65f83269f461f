"""What the ISA allows of ex2, lg2, rcp, rsqrt and tanh with .approx. An opcode is such as `ex2.approx.ftz.bf16x2`."""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.formats import bfloat16, float16, float32
from blackwell_cts.reference.arithmetic import flushed

_ELEMENTS = {"f32": float32, "f16": float16, "bf16": bfloat16}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "rcp": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "tanh": np.tanh,
}

# The ISA's tables: the results for these arguments.
_TABULATED = [-np.inf, -0.0, 0.0, np.inf, np.nan]
_TABLES = {
    "ex2": [0.0, 1.0, 1.0, np.inf, np.nan],
    "lg2": [np.nan, -np.inf, -np.inf, np.inf, np.nan],
    "rcp": [-0.0, -np.inf, np.inf, 0.0, np.nan],
    "rsqrt": [np.nan, -np.inf, np.inf, 0.0, np.nan],
    "tanh": [-1.0, -0.0, 0.0, 1.0, np.nan],
}

# A 16-bit tanh is the f32 approximation, truncated, so it can be off by a little more than a step of its format. The
# ISA's bound for f16 allows this much more. Its bound for bf16 allows none, and an H200 exceeds that at 0.74609375.
_TANH_EXCESS = 2**-10.987 - 2**-11


class Allowed(NamedTuple):
    centre: Array  # float64
    bound: Array
    is_specified: Array  # not where the bound holds both results that overflow or are flushed, and others


def element_type(opcode: str) -> DType:
    return _ELEMENTS[opcode.rpartition(".")[2].removesuffix("x2")]


def special_values(opcode: str) -> tuple[Array, Array]:
    """The arguments for which the ISA gives the very result, and those results."""
    name, dtype = opcode.partition(".")[0], element_type(opcode)
    arguments, results, limits = list(_TABULATED), list(_TABLES[name]), ml_dtypes.finfo(dtype)
    normal, subnormal = float(limits.smallest_normal), float(limits.smallest_subnormal)
    subnormals = [-subnormal, subnormal - normal, subnormal, normal - subnormal]
    if name in ("lg2", "rsqrt"):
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
    x = flushed(arguments.astype(np.float64)) if flushes else arguments.astype(np.float64)
    centre, bound = _centre_and_bound(name, dtype, x, _FUNCTIONS[name](x))

    limits = ml_dtypes.finfo(dtype)
    bound = np.where(np.isfinite(centre), bound, 0)
    least, most = np.abs(centre) - bound, np.abs(centre) + bound
    overflows = least >= 2.0**limits.maxexp
    is_specified = overflows | ~(most > float(limits.max))
    if flushes:
        underflows = most < float(limits.smallest_normal)
        is_specified &= underflows | ~(least < float(limits.smallest_normal)) | (name == "lg2")
        centre, bound = np.where(underflows, 0, centre), np.where(underflows, 0, bound)
    return Allowed(np.where(overflows, centre * np.inf, centre), bound, is_specified)


def _centre_and_bound(name: str, dtype: DType, x: Array, exact: Array) -> tuple[Array, Array]:
    match name, dtype.name:
        case "ex2", "float32":  # the one bound that is from the correctly rounded result
            nearest = np.rint(exact / _ulp(exact, dtype)) * _ulp(exact, dtype)
            return nearest, 2 * _ulp(nearest, dtype)
        case "ex2", "float16":  # no subnormal result can keep to a relative bound, so it may be one step further off
            return exact, 2**-9.9 * exact + np.where(exact < 2**-14, 2**-24, 0)
        case "ex2", _:
            return exact, 2**-7 * exact
        case "lg2", _:
            return exact, 2**-22 * np.where((x > 0.5) & (x < 2), 1, np.abs(exact))
        case "rcp", _:
            return exact, _ulp(exact, dtype)
        case "rsqrt", _:
            return exact, 2**-22.9 * exact
        case "tanh", "float32":
            return exact, 2**-11 * np.abs(exact)
        case _:
            return exact, np.full(x.shape, (2**-11 if dtype == float16 else 2**-8) + _TANH_EXCESS)


def _ulp(values: Array, dtype: DType) -> Array:
    limits = ml_dtypes.finfo(dtype)
    exponents = np.frexp(np.maximum(np.abs(values), float(limits.smallest_normal)))[1] - 1
    ulp: Array = np.ldexp(1.0, exponents - limits.nmant)
    return ulp
