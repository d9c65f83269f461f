"""The forms of mma.sync that are not one fused sum of `accumulate.py`, as measured on an H200.

Each takes A, B and C, and gives the codes of D. The assembler makes all but f64 out of other instructions.
"""

from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.formats import float16, float32, float64
from blackwell_cts.model.numerics.accumulate import Factor, multiply_accumulate
from blackwell_cts.model.numerics.float_arithmetic import operation, with_payloads
from blackwell_cts.model.numerics.floats import F64, FLOATS


def fp8_through_f16(a: Factor, b: Factor, c: Array, result: str) -> Array:
    """Two f16 products, each of every other pair of A's stored elements, and then an ordinary addition of C."""
    k, format = b.codes.shape[1], FLOATS[result]
    is_second = np.arange(k) // (2 if a.present is None else 4) % 2 == 1
    total = None
    for half in ~is_second, is_second:
        total = multiply_accumulate(_as_f16(a, half), _as_f16(b, half), total, result)
    assert total is not None
    return bits(format.canonical(total.astype(c.dtype).view(format.dtype) + c.view(format.dtype)))


def _as_f16(factor: Factor, columns: Array) -> Factor:
    values = factor.codes[:, columns].view(FLOATS[factor.format].dtype).astype(float16)
    return Factor(bits(values), "f16", present=None if factor.present is None else factor.present[:, columns])


def f16_by_scalar_arithmetic(a: Factor, b: Factor, c: Array, result: str) -> Array:
    """The f16 m8n8k4, whose products are exact in f32, and whose sums are each rounded to nearest."""
    x, y = (factor.codes.view(float16).astype(float32) for factor in (a, b))
    p0, p1, p2, p3 = x.T[:, :, None] * y.T[:, None, :]
    addend = c.view(f"f{c.itemsize}").astype(float32)
    total = addend + (p0 + p1) + (p2 + p3) if result == "f16" else 0 + p0 + p1 + p2 + p3 + addend
    return bits(FLOATS[result].canonical(total.astype(FLOATS[result].dtype)))


def f64_chain(a: Factor, b: Factor, c: Array, mode: str) -> Array:
    """One fma for each k in turn, starting from C."""
    fma, total = operation("fma", F64, mode, ftz=False), c.view(float64).ravel()
    for a_column, b_column in zip(a.codes.view(float64).T, b.codes.view(float64).T, strict=True):
        x, y = a_column.repeat(len(b_column)), np.tile(b_column, len(a_column))
        total = with_payloads(fma(x, y, total), [x, total, y])
    return bits(total).reshape(c.shape)


def four_bit_integers(a: Factor, b: Factor, c: Array, saturate: bool) -> Array:
    return multiply_accumulate(_as_bytes(a), _as_bytes(b), c, "s32", saturate=saturate)


def _as_bytes(factor: Factor) -> Factor:
    return replace(factor, codes=(factor.codes ^ 8) - 8 if factor.format == "s4" else factor.codes, format="s8")


def population_count(a: Factor, b: Factor, c: Array, bit_operation: str) -> Array:
    combine = np.bitwise_xor if bit_operation == "xor" else np.bitwise_and
    total: Array = c + combine(a.codes[:, None], b.codes).sum(axis=2, dtype=c.dtype)
    return total
