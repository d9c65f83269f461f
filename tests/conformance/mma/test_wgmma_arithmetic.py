"""wgmma's rounding and special values. A case asserts what the ISA says, and records if the published rule held."""

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits, assert_within
from blackwell_cts.marks import cases, needs, provisional, spec
from blackwell_cts.reference.accumulation import accumulate

from .wgmma import multiply
from .wgmma_forms import WIDE, Form, inexact_operands, siblings
from .wgmma_program import run
from .wgmma_sums import assert_rounded_sum, measured_result
from .wgmma_values import TYPES, exact, inexact, product, rounding_bound, wide

pytestmark = [
    pytest.mark.mma,
    needs("wgmma"),
    spec("ptx", "asynchronous-warpgroup-level-matrix-instructions-wgmma-mma"),
    provisional(),
]


def follows_the_published_rule(d, a, b, c):
    return bool((bits(d[0]) == bits(accumulate(a[0], b[0], c[0]))).all())


def without_subnormals(operand):
    return np.where(np.abs(wide(operand)) < ml_dtypes.finfo(operand.dtype).smallest_normal, 0 * operand, operand)


@cases(*TYPES, values=["normal", "wide", "cancelling", "subnormal", "underflowing"])
def test_the_sum_has_the_precision_of_its_type(device, observe, operands, result, values):
    a, b, c = inexact(values, operands, result)
    if values == "underflowing":
        a[:, 0] = b[:, 0] = 1  # one sum that does not, or an instruction that did nothing would pass

    d = multiply(device, a, b, c)

    observe("follows the published rule", follows_the_published_rule(d, a, b, c))
    kept = [np.abs(without_subnormals(operand)) for operand in (a, b)]
    may_be_flushed = product(np.abs(a), np.abs(b)) - product(*kept)
    assert_within(d, product(a, b) + c, rounding_bound(a, b, c) + may_be_flushed)


def check_one_sum(device, observe, form, values):
    x = inexact_operands(form, values)

    d = run(device, [form], x, table=siblings(form))

    observe("follows the published rule", bool((bits(d) == bits(measured_result(form, x))).all()))
    assert_rounded_sum(form, x, d)


@cases(types=["f32.e4m3.e5m2", "f16.e5m2.e4m3"], sparse=[False, True], values=["wide", "cancelling"])
def test_an_fp8_sum_keeps_13_fraction_bits(device, observe, types, sparse, values):
    check_one_sum(device, observe, Form(types, sparse), values)


@cases(types=WIDE)
def test_a_sparse_sum_has_the_precision_of_its_type(device, observe, types):
    check_one_sum(device, observe, Form(types, sparse=True), "normal")


@cases(*TYPES)
def test_infinities_and_nans_reach_their_own_rows_and_columns(device, observe, operands, result):
    a, b, c = exact(operands, result, steps=1)
    a[0, 3, 0], a[0, 5, 1], a[0, 9, 2], a[0, 20, :2] = np.inf, -np.inf, np.nan, np.inf
    b[0, 4, 0], b[0, 7, 3], b[0, 11, 4] = 0, np.inf, np.nan
    c[0, 3, ::2], c[0, 40, 1], c[0, 41, 2] = -np.inf, np.nan, np.inf

    d = multiply(device, a, b, c)

    observe("follows the published rule", follows_the_published_rule(d, a, b, c))
    with np.errstate(invalid="ignore"):
        assert_within(d, product(a, b) + c, bound=0)


def test_tf32_drops_the_low_13_bits_of_each_operand(device):
    a, b, c = exact("tf32", steps=1)
    noisy = [(bits(operand) | 0x1FFF).view(operand.dtype) for operand in (a, b)]

    assert_same_bits(multiply(device, *noisy, c), (product(a, b) + c).astype(c.dtype))


@pytest.mark.observed
@cases(*TYPES, values=["overflowing", "special", "any_bits"])
def test_whether_the_published_rule_holds_at_the_extremes(device, observe, operands, result, values):
    a, b, c = inexact(values, operands, result)

    observe("follows the published rule", follows_the_published_rule(multiply(device, a, b, c), a, b, c))
