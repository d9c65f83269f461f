import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.model.numerics.accumulate import Factor, multiply_accumulate
from blackwell_cts.reference import accumulation
from blackwell_cts.reference.mma import DTYPES
from blackwell_cts.reference.shared_operands import element_bits

NARROW = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]
seeds = st.integers(0, 2**32)
quickly = settings(max_examples=60, derandomize=True, deadline=None)


def row(values, name="bf16", **fields):
    return Factor(bits(np.array([values]).astype(DTYPES[name])), name, **fields)


def dot(a, b, c=None, result="f32", **options):
    cells = None if c is None else bits(np.array([[c]], DTYPES[result])).astype(np.uint32)
    cell = multiply_accumulate(a, b, cells, result, **options)
    return cell.astype(f"u{DTYPES[result].itemsize}").view(DTYPES[result]).item()


def draw(rng, name, shape):
    """Any codes at all, or normal values, or small integers, which take the path on which nothing is cut."""
    dtype = DTYPES[name]
    codes = rng.integers(0, 2 ** element_bits(dtype), shape, f"u{dtype.itemsize}").view(dtype)
    return [codes, rng.standard_normal(shape).astype(dtype), rng.integers(-4, 5, shape).astype(dtype)][rng.integers(3)]


def draw_scales(rng, name, shape):
    low, high = (0, 128) if name == "ue4m3" else [(0, 256), (110, 140)][rng.integers(2)]
    return rng.integers(low, high, shape, np.uint8).view(DTYPES[name])


def cells(matrix):
    return bits(matrix).astype(np.uint32)


@quickly
@given(seeds, st.sampled_from([("f16", 16, "f32"), ("f16", 32, "f16"), ("bf16", 16, "f32"), ("tf32", 8, "f32")]))
def test_wide_types_agree_with_the_reference(seed, types):
    (name, k, result), rng = types, np.random.default_rng(seed)
    a, b, c = draw(rng, name, (8, k)), draw(rng, name, (5, k)), draw(rng, result, (8, 5))

    d = multiply_accumulate(Factor(bits(a), name), Factor(bits(b), name), cells(c), result)

    assert_same_bits(d, cells(accumulation.accumulate(a, b, c)))


@quickly
@given(seeds, st.sampled_from([16, 32]), st.integers(-44, 44), st.integers(-90, 90))
def test_a_large_result_agrees_with_the_reference_on_both_sides_of_what_is_moderate(seed, k, scale, c_scale):
    rng = np.random.default_rng(seed)
    a, b = ((rng.standard_normal((rows, k)) * 2.0**scale).astype(DTYPES["bf16"]) for rows in (64, 40))
    c = (rng.standard_normal((64, 40)) * 2.0**c_scale).astype(np.float32)
    a[0], c[:2] = 0, 0
    a[2], b[2] = 1.99 * 2.0**scale, 1.99 * 2.0**scale  # the largest sum of products

    d = multiply_accumulate(Factor(bits(a), "bf16"), Factor(bits(b), "bf16"), cells(c), "f32")

    assert_same_bits(d, cells(accumulation.accumulate(a, b, c)))


@quickly
@given(seeds, st.sampled_from(NARROW), st.sampled_from(NARROW))
def test_scaled_narrow_types_agree_with_the_reference(seed, a_name, b_name):
    rng = np.random.default_rng(seed)
    a, b, c = draw(rng, a_name, (8, 32)), draw(rng, b_name, (5, 32)), draw(rng, "f32", (8, 5))
    scale_a, scale_b = draw_scales(rng, "ue8m0", (8, 1)), draw_scales(rng, "ue8m0", (5, 1))

    factors = Factor(bits(a), a_name, scales=bits(scale_a)), Factor(bits(b), b_name, scales=bits(scale_b))
    d = multiply_accumulate(*factors, cells(c), "f32")

    assert_same_bits(d, cells(accumulation.accumulate(a, b, c, scale_a, scale_b)))


@quickly
@given(seeds, st.sampled_from([("ue8m0", 2), ("ue8m0", 4), ("ue4m3", 4)]))
def test_the_4_bit_kinds_agree_with_the_reference(seed, scales):
    (name, count), rng = scales, np.random.default_rng(seed)
    a, b, c = draw(rng, "e2m1", (8, 64)), draw(rng, "e2m1", (5, 64)), draw(rng, "f32", (8, 5))
    a[::2, 16:32] = 0
    scale_a, scale_b = draw_scales(rng, name, (8, count)), draw_scales(rng, name, (5, count))

    factors = (Factor(bits(x), "e2m1", scales=bits(s), scale_format=name) for x, s in [(a, scale_a), (b, scale_b)])
    d = multiply_accumulate(*factors, cells(c), "f32")

    assert_same_bits(d, cells(accumulation.accumulate_fp4(a, b, c, scale_a, scale_b)))


@pytest.mark.parametrize(("small", "kept"), [(2.0**-25, 2.0**-25), (2.0**-26, 0), (-1.5 * 2.0**-25, -(2.0**-25))])
def test_a_term_is_cut_toward_zero_25_bits_below_the_largest(small, kept):
    assert dot(row([1, -1, small]), row([1, 1, 1])) == kept


def test_32_of_the_largest_products_do_not_overflow_the_sum():
    a, b = row([1.875] * 32 + [2.0**-9], "e4m3"), row([1.75] * 32 + [2.0**-16], "e5m2")

    assert dot(a, b, 2.0**-30) == 32 * 1.875 * 1.75


def test_an_absent_product_neither_meets_an_infinity_nor_sets_the_alignment():
    b = row([np.inf, 1, np.nan, 2.0**-20])

    assert dot(row([np.nan, 1, 0, 1], present=np.array([[False, True, False, True]])), b) == 1 + 2.0**-20
    assert np.isnan(dot(row([0, 1, 0, 1]), b))


def test_a_sparse_4_bit_group_is_16_stored_products():
    present = np.arange(128)[None] % 8 < 4
    values = np.zeros(128)
    values[[0, 16, 32, 33]] = 0.5, 0.5, 1, -1  # each product of the first two is half of the last bit that is kept
    scales = np.array([[127 - 35, 127, 127, 127]], np.uint8)

    a, b = row(values, "e2m1", scales=scales, present=present), row([1] * 128, "e2m1", scales=scales | 127)

    assert dot(a, b) == 2.0**-35


def test_negation_and_the_accumulators_shift():
    assert dot(row([2], negate=True), row([3]), 40, c_shift=3) == -1
    assert dot(row([-1, 2.0**-24]), row([1, 1]), 2.0**15, c_shift=15) == 2.0**-24


@pytest.mark.parametrize(
    ("c", "saturate", "total"), [(0, False, -255), (-(2**31), False, 2**31 - 255), (-(2**31), True, -(2**31))]
)
def test_integers_wrap_or_saturate_once(c, saturate, total):
    assert dot(row([255, 255], "u8"), row([-128, 127], "s8"), c, "s32", saturate=saturate) == total
