"""Operands for mma.sync and mma.sp, and what they must give. Here every array of `Operands` has an axis of tiles."""

import itertools

import ml_dtypes
import numpy as np

from blackwell_cts.formats import float32, float64
from blackwell_cts.reference.accumulation import truncate_to_tf32
from blackwell_cts.reference.mma import sparse_indices
from blackwell_cts.reference.warp_mma import DTYPES, N

from .arithmetic import between
from .operands import Operands, multiples
from .saturation import as_s32, near_the_limits, with_one_sign_to_a_row

WARPS = 4
INTEGERS = {"u8": range(256), "s8": range(-128, 128), "u4": range(16), "s4": range(-8, 8), "b1": range(2)}

_INDICES_IN_ANY_ORDER = [first | second << 2 for first, second in itertools.permutations(range(4), 2)]


def drawn(form, rng, values, c_values, scale_values=None, warps=WARPS):
    """Operands drawn from `values(type name)`, `c_values` and `scale_values`, with every legal value of metadata."""
    tiles = warps * form.products
    x = Operands(
        a=rng.choice(values(form.a), (tiles, form.m, form.stored_k)).astype(DTYPES[form.a]),
        b=rng.choice(values(form.b), (tiles, N, form.k)).astype(DTYPES[form.b]),
        c=rng.choice(c_values, (tiles, form.m, N)).astype(DTYPES[form.c]),
    )
    if form.sparse:
        may_descend = form.sparse == "sp" and form.a in ("f16", "bf16", *INTEGERS)
        indices = _INDICES_IN_ANY_ORDER if may_descend else sparse_indices(form.a)
        x.metadata = rng.choice(indices, (tiles, form.m, form.chunks))
    if form.scale:
        x.scale_a, x.scale_b = (rng.choice(scale_values, (tiles, rows, form.scale_count)) for rows in (form.m, N))
    return x


def exact(form, warps=WARPS, seed=0):
    """Operands whose every partial sum is exact in C's and D's types, so the order of addition cannot matter."""
    rng = np.random.default_rng(seed)
    if form.a in INTEGERS:
        return drawn(form, rng, INTEGERS.get, rng.integers(-(2**30), 2**30, 4096), warps=warps)
    unit, limit = (1, 3) if form.d == "f16" else (1 / 2, 6) if form.scale else (1 / 8, 15)
    scales = multiples(form.scale, 1 / 4, 4) if form.scale else None

    def values(name):
        return multiples("f16" if name == "f64" else name, unit, limit)

    x = drawn(form, rng, values, np.arange(-99, 100), scales, warps)
    least = unit**2 / 16 if form.scale else unit**2
    assert magnitude(x).max() <= least * 2 ** (ml_dtypes.finfo(DTYPES[form.d]).nmant + 1), "too many terms to be exact"
    return x


def inexact(form, warps, seed=0):
    """Full significands, in terms that span more bits than D has and come nowhere near the ends of its range."""
    rng, reach = np.random.default_rng(seed), 2**3 if form.d == "f16" else 2**6

    def values(name):
        if name not in ("tf32", "f64"):
            return between(name, 1 / reach, reach)
        wide = rng.choice([-1, 1], 4096) * np.float64(reach) ** rng.uniform(-1, 1, 4096)
        return wide if name == "f64" else truncate_to_tf32(wide.astype(float32))

    c = rng.standard_normal(4096) * np.float64(reach) ** rng.uniform(-1, 2, 4096)
    return drawn(form, rng, values, c, values(form.scale) if form.scale else None, warps)


def overflowing(form):
    x = exact(form)
    x.a, x.b = with_one_sign_to_a_row(x.a), with_one_sign_to_a_row(x.b)
    x.c = near_the_limits(product(form, x))
    return x


def one_product_each(x, rng):
    """Leaves one element in each row of A, so that each element of D has a single product."""
    tiles, rows, k = x.a.shape
    x.a[np.arange(k) != rng.integers(k, size=(tiles, rows, 1))] = 0
    return x


def _dense(x):
    tiles = range(len(x.a))
    return np.array([x.dense_a(i) for i in tiles]), np.array([x.dense_b(i) for i in tiles])


@np.errstate(invalid="ignore")
def product(form, x):
    """The result in float64. Infinities and NaN follow IEEE 754, term by term."""
    a, b = _dense(x)
    return (a[:, :, None] != b[:, None] if form.has("xor") else a[:, :, None] * b[:, None]).sum(axis=3, dtype=float64)


@np.errstate(invalid="ignore")
def total(form, x):
    return product(form, x) + x.c.astype(float64)


def exact_result(form, x):
    result = total(form, x)
    if form.has("rm"):  # terms that cancel give -0
        result[result == 0] = -0.0
    return as_s32(result, form.has("satfinite")) if form.d == "s32" else result.astype(DTYPES[form.d])


def magnitude(x):
    a, b = _dense(x)
    return np.abs(a) @ np.abs(b).transpose(0, 2, 1) + np.abs(x.c.astype(float64))


def rounding_bound(form, x):
    """The error allowed: one ulp of the largest partial sum for each term. For f64, half of that is the reference's."""
    limits = ml_dtypes.finfo(DTYPES[form.d])
    return (form.stored_k + 1) * (float(limits.eps) * magnitude(x) + float(limits.smallest_subnormal))
