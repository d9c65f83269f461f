"""What the rounded sum of one wgmma is compared with."""

import ml_dtypes
import numpy as np

from blackwell_cts.compare import assert_within
from blackwell_cts.reference.accumulation import accumulate
from blackwell_cts.reference.mma import expand_sparse
from blackwell_cts.reference.wgmma import FP8_KEPT_BITS

from .wgmma_values import product, rounding_bound


def _full_a(x):
    return x.a[0] if x.metadata is None else expand_sparse(x.a[0], x.metadata[0])


def measured_result(form, x):
    """D by the rounding rule that Hopper has been measured to follow."""
    options = {"kept_bits": FP8_KEPT_BITS} if form.bits == 8 else {}
    return accumulate(_full_a(x), x.b[0], x.c, **options)


def assert_rounded_sum(form, x, d):
    __tracebackhide__ = True
    a, b, c = _full_a(x)[None], x.b, x.c[None]
    bound = _fp8_bound(a, b, c, terms=form.stored_k + 1) if form.bits == 8 else rounding_bound(a, b, c)
    assert_within(d, (product(a, b) + c)[0], bound[0], "D")


def _fp8_bound(a, b, c, terms):
    """Each term may lose the last kept place of the largest, and the sum its own. A subnormal aligns as a normal."""
    x, y, z = (np.maximum(abs(m.astype(float)), float(ml_dtypes.finfo(m.dtype).smallest_normal)) for m in (a, b, c))
    largest = np.maximum((x[:, :, None] * y[:, None]).max(axis=-1), z)
    last_place = max(2.0**-FP8_KEPT_BITS, float(ml_dtypes.finfo(c.dtype).eps))
    return terms * 2.0**-FP8_KEPT_BITS * largest + last_place * (product(abs(a), abs(b)) + z)
