"""Operands that make one instruction round, and the two things that its result is compared with."""

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import bits
from blackwell_cts.formats import float64
from blackwell_cts.reference import accumulation
from blackwell_cts.reference.mma import DTYPES, expand_sparse

from .operands import every_value, random_operands


def between(name, least, most):
    with np.errstate(invalid="ignore"):
        size = np.abs(every_value(name).astype(float64))
    return every_value(name)[(least <= size) & (size <= most)]


def inexact_operands(program, seed=0):
    """Terms that span more bits than D has, and come nowhere near the ends of its range."""
    shape, rng = program.instruction, np.random.default_rng(seed)
    reach = 2**3 if shape.d == "f16" else 2**6
    c = rng.standard_normal(4096) * np.float64(reach) ** rng.uniform(-1, 2, 4096)
    scales = between(shape.scale, 1 / reach, reach) if shape.scale else None
    x = random_operands(program, lambda name: between(name, 1 / reach, reach), c, scales, seed)
    if shape.kind == "tf32":  # the three bits that it has beyond bf16
        for matrix in x.a, x.b:
            bits(matrix)[:] |= rng.integers(8, size=matrix.shape, dtype=np.uint32) << accumulation.TF32_DROPPED_BITS
    return x


def exact_sum(x):
    """The unrounded result, in which infinities and NaN follow IEEE 754, term by term."""
    with np.errstate(invalid="ignore"):
        return x.c.astype(float64) + (x.dense_a(0)[:, None] * x.dense_b(0)).sum(axis=2)


def any_order_bound(program, x):
    """The most that K additions in D's precision can lose, in any order and rounding in any direction."""
    limits = ml_dtypes.finfo(DTYPES[program.instruction.d])
    with np.errstate(invalid="ignore"):
        size = np.abs(x.c.astype(float64)) + np.abs(x.dense_a(0)) @ np.abs(x.dense_b(0)).T
    return (program.instruction.k + 1) * (float(limits.eps) * size + float(limits.smallest_subnormal))


def published_result(program, x):
    a = x.a[0] if x.metadata is None else expand_sparse(x.a[0], x.metadata[0])
    scales = () if x.scale_a is None else (x.scale_a[0], x.scale_b[0])
    four_bit = program.instruction.kind in ("mxf4", "mxf4nvf4")
    return (accumulation.accumulate_fp4 if four_bit else accumulation.accumulate)(a, x.b[0], x.c, *scales)


def follows_published_rule(result, x):
    """How many elements of D have the bits that the published rule gives, for `observe`."""
    same = bits(result.d) == bits(published_result(result.program, x))
    return f"{same.sum()} of {same.size}"
