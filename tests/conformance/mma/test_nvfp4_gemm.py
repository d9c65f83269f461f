"""A whole NVFP4 GEMM: TMA, a ring of stages, scales copied by `tcgen05.cp`, and many tiles with ragged edges."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.formats import float32
from blackwell_cts.marks import cases, marked, spec
from blackwell_cts.reference.mma import scaled

from .grades import TCGEN05_MMA
from .nvfp4 import assert_within_rounding, gemm, random_matrix
from .operands import every_value, multiples

pytestmark = [*TCGEN05_MMA, spec("ptx", "tcgen05-block-scaling")]


@cases(
    {"m": 128, "n": 128, "k": 256},
    {"m": 256, "n": 256, "k": 768},
    {"m": 256, "n": 128, "k": 1792},
    {"m": 300, "n": 140, "k": 352},
    {"m": 1, "n": 4, "k": 32},
    marked({"m": 1024, "n": 768, "k": 2048}, pytest.mark.heavy),
    cta_group=[1, 2],
)
def test_a_product_that_is_exact_in_any_order(device, m, n, k, cta_group):
    rng, scale_values = np.random.default_rng(0), multiples("ue4m3", 1 / 2, 3)
    a, b = random_matrix(rng, m, k, scale_values), random_matrix(rng, n, k, scale_values)
    largest = (np.abs(scaled(*a)) @ np.abs(scaled(*b)).T).max()
    assert largest < 2**24 / 16, "a sum of these multiples of 1 / 16 may be rounded"

    c = gemm(device, *a, *b, cta_group)

    assert_same_bits(c, (scaled(*a) @ scaled(*b).T + 0).astype(float32))


@cases(cta_group=[1, 2])
def test_a_product_with_scales_of_every_size(device, cta_group):
    rng, k, scale_values = np.random.default_rng(0), 1024, every_value("ue4m3")[8:-1]  # the normal ones
    a, b = random_matrix(rng, 256, k, scale_values), random_matrix(rng, 128, k, scale_values)

    c = gemm(device, *a, *b, cta_group)

    assert_within_rounding(c, a, b)
