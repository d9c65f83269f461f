"""Rounding, subnormals, infinities and NaN, in one instruction.

The ISA gives the types, and leaves the order of addition, the rounding and subnormals open. These cases fail only on
what no order or rounding could give. Each also records how much of D has the bits of the published rule.
"""

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts.compare import assert_within
from blackwell_cts.formats import float32
from blackwell_cts.marks import cases, marked, spec

from ..measurements import MEASURED_ARITHMETIC, MEASURED_ON_GB300
from .arithmetic import any_order_bound, exact_sum, follows_published_rule, inexact_operands
from .grades import TCGEN05_MMA
from .launch import multiply
from .operands import exact_operands, zero_operands
from .program import ONE_STEP, SCALED, Program, instruction

pytestmark = [*TCGEN05_MMA, MEASURED_ON_GB300, MEASURED_ARITHMETIC, spec("ptx", "tcgen05-mma-instructions-mma")]

RULE = "elements that follow the published rule"


def one_instruction(kind, **fields):
    return Program(instruction(kind, **fields), steps=ONE_STEP)


def assert_either(d, first, second):
    assert_within(d, np.where(d == second, second, first), 0, "D")


def add_control_row(x):
    """Make D's last row 1, by an ordinary product. The other rows may be 0 even if the MMA does nothing."""
    x.a[0, -1], x.c[-1] = 0, 0
    x.a[0, -1, -1] = x.b[0, :, -1] = 1


def flushed(x):
    """D if every row but the control is flushed to zero."""
    d = np.zeros(x.c.shape)
    d[-1] = 1
    return d


@cases(
    *({"kind": kind, "d": "f32", "sparse": False} for kind in ("f16", "tf32", "f8f6f4", *SCALED)),
    marked({"kind": "bf16", "d": "f32", "sparse": False}, pytest.mark.smoke),
    *({"kind": kind, "d": "f16", "sparse": False} for kind in ("f16", "f8f6f4")),
    *({"kind": kind, "d": "f32", "sparse": True} for kind in ("bf16", "tf32", "f8f6f4")),
)
def test_a_sum_is_as_accurate_as_its_type(device, observe, kind, d, sparse):
    program = one_instruction(kind, d=d, sparse=sparse)
    x = inexact_operands(program)

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_within(result.d, exact_sum(x), any_order_bound(program, x), "D")


@cases(kind=["f16", "bf16", "tf32"])
def test_a_term_below_the_last_place_moves_the_sum_by_at_most_that(device, observe, kind):
    """D starts as 1 or -1, and gains two equal terms of 2^-18 down to 2^-28, of either sign."""
    program = one_instruction(kind)
    x = zero_operands(program)
    x.a[0, :, :2] = np.resize(np.outer([1, -1, 1.5, -1.5], 2.0 ** -np.arange(4, 15)), (128, 1))
    x.b[..., :2] = 2.0**-14
    x.c[:] = np.resize([1, -1], x.c.shape)

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_within(result.d, exact_sum(x), 2 * np.finfo(float32).eps, "D")


def test_tf32_keeps_at_least_ten_fraction_bits(device, observe):
    program = one_instruction("tf32")
    x = zero_operands(program)
    x.a[0] = np.random.default_rng(0).standard_normal(x.a[0].shape)
    x.b[0] = np.resize(np.eye(8), x.b[0].shape)

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_within(result.d, x.ab, 2.0**-10 * np.abs(x.ab), "D")


@cases(kind=["f16", "bf16", "tf32"])
def test_a_subnormal_operand_is_exact_or_zero(device, observe, kind):
    program = one_instruction(kind)
    x = zero_operands(program)
    x.a[0, :, 0] = np.arange(-64, 64) / 128 * float(ml_dtypes.finfo(x.a.dtype).smallest_normal)
    x.b[0, :, 0] = 2.0**14
    add_control_row(x)

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_either(result.d, x.ab, flushed(x))


@cases({"kind": "bf16", "d": "f32"}, {"kind": "f16", "d": "f16"}, source=["product", "input"])
def test_a_subnormal_result_is_exact_or_zero(device, observe, kind, d, source):
    program = one_instruction(kind, d=d)
    x = zero_operands(program)
    smallest_normal, fractions = float(np.finfo(x.c.dtype).smallest_normal), np.arange(-64, 64) / 128
    if source == "product":
        x.a[0, :, 0], x.b[0, :, 0] = fractions, smallest_normal
    else:
        x.c[:] = fractions[:, None] * smallest_normal
    add_control_row(x)

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_either(result.d, exact_sum(x), flushed(x))


@cases({"kind": "bf16", "d": "f32"}, {"kind": "tf32", "d": "f32"}, {"kind": "f16", "d": "f16"})
def test_an_overflow_is_infinite_or_the_largest_number(device, observe, kind, d):
    program = one_instruction(kind, d=d)
    x = zero_operands(program)
    limits, signs = np.finfo(x.c.dtype), np.resize([1.0, -1.0], (128, 1))
    x.a[0], x.b[0] = signs * 2.0 ** (limits.maxexp - 1), 1

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_either(result.d, signs * np.inf, signs * float(limits.max))


@cases(
    *({"kind": kind, "a": kind, "d": "f32"} for kind in ("f16", "bf16", "tf32")),
    {"kind": "f16", "a": "f16", "d": "f16"},
    *({"kind": "f8f6f4", "a": a, "d": d} for a in ("e4m3", "e5m2") for d in ("f32", "f16")),
    {"kind": "mxf8f6f4", "a": "e5m2", "d": "f32"},
    {"kind": "nvfp4", "a": "e2m1", "d": "f32"},
)
def test_infinities_and_nan_spread_as_in_ieee_754(device, observe, kind, a, d):
    """Infinities and NaNs meet zeros, finite numbers and each other, and reach only their own rows and columns."""
    program = one_instruction(kind, a=a, d=d)
    x, rng = exact_operands(program), np.random.default_rng(0)
    for matrix in (x.c,) if a == "e2m1" else (x.a, x.b, x.c):
        chosen = rng.random(matrix.shape) < 0.5 / program.instruction.k
        matrix[chosen] = rng.choice([np.inf, -np.inf, np.inf, -np.inf, np.nan, 0, 0], chosen.sum())

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_within(result.d, exact_sum(x), 0, "D")


@cases(kind=SCALED)
def test_a_nan_scale_makes_its_row_or_column_nan(device, observe, kind):
    program = one_instruction(kind)
    x = exact_operands(program)
    x.scale_a[0, 5::17, -1] = x.scale_b[0, 3::11, 0] = np.nan

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_within(result.d, exact_sum(x), 0, "D")


@cases(kind=["bf16", "f8f6f4", "nvfp4"])
def test_a_sum_of_negative_zeros_is_a_zero(device, observe, kind):
    program = one_instruction(kind)
    x = zero_operands(program)
    x.a[:], x.b[:], x.c[:] = -0.0, 1, -0.0
    add_control_row(x)

    result = multiply(device, program, x)

    observe(RULE, follows_published_rule(result, x))
    assert_within(result.d, flushed(x), 0, "D")
