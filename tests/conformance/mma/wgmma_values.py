"""Operands for one wgmma each: (tiles, 64, K), (tiles, N, K) and (tiles, 64, N)."""

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import bits
from blackwell_cts.formats import float64
from blackwell_cts.reference.accumulation import truncate_to_tf32
from blackwell_cts.reference.mma import DTYPES

TYPES = [
    {"operands": "f16", "result": "f32"},
    {"operands": "f16", "result": "f16"},
    {"operands": "bf16", "result": "f32"},
    {"operands": "tf32", "result": "f32"},
]
KINDS = ["normal", "wide", "cancelling", "subnormal", "underflowing", "overflowing", "special", "any_bits"]


def _shapes(dtype, tiles, n, steps):
    k = steps * 32 // dtype.itemsize
    return (tiles, 64, k), (tiles, n, k), (tiles, 64, n)


def exact(operands="f16", result="f32", *, n=64, steps=4, tiles=1):
    """Small integers, whose every partial sum even fp16 holds."""
    rng, dtypes = np.random.default_rng(0), (DTYPES[operands], DTYPES[operands], DTYPES[result])
    shapes = _shapes(dtypes[0], tiles, n, steps)
    return [rng.choice([-3, -2, -1, 1, 2, 3], shape).astype(dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]


def wide(array):
    """An operand in float64, as the instruction reads it."""
    with np.errstate(invalid="ignore"):
        return (truncate_to_tf32(array) if array.itemsize == 4 else array).astype(float64)


@np.errstate(invalid="ignore", over="ignore")
def product(a, b):
    return np.sum(wide(a)[:, :, None] * wide(b)[:, None], axis=-1)


@np.errstate(over="ignore")
def inexact(kind, operands, result, *, n=64, tiles=1, seed=0):
    dtypes = DTYPES[operands], DTYPES[operands], DTYPES[result]
    a, b, c = drawn(kind, dtypes, _shapes(dtypes[0], tiles, n, 1), seed)
    return a, b, (-product(a, b)).astype(c.dtype) if kind == "cancelling" else c


@np.errstate(over="ignore")
def drawn(kind, dtypes, shapes, seed):
    """A, B and C, each with its own type and shape."""
    rng = np.random.default_rng(seed)
    if kind in ("special", "any_bits"):
        draw = _special if kind == "special" else _any_bits
        return [draw(rng, shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]

    source, target = ml_dtypes.finfo(dtypes[0]), ml_dtypes.finfo(dtypes[2])
    low, high = max(target.minexp // 2, source.minexp), min(target.maxexp // 2, source.maxexp - 3)
    # The range of exponents of each of A, B and C.
    ranges = {
        "normal": [(0, 0)] * 3,
        "cancelling": [(0, 0)] * 3,
        "spread": [(-3, 3), (-3, 3), (-3, 6)],
        "wide": [(-10, 3), (-10, 3), (-12, 8)],
        "subnormal": [(source.minexp - 8, source.minexp), (-2, 4), (target.minexp - target.nmant, target.minexp)],
        "underflowing": [(low - 16, low - 4), (low - 16, low - 4), (target.minexp - 40, target.minexp - 8)],
        "overflowing": [(high - 3, high), (high - 3, high), (target.maxexp - 6, target.maxexp - 3)],
    }[kind]
    return [
        (rng.standard_normal(shape) * 2.0 ** rng.integers(least, greatest + 1, shape)).astype(dtype)
        for shape, dtype, (least, greatest) in zip(shapes, dtypes, ranges, strict=True)
    ]


def _any_bits(rng, shape, dtype):
    return rng.integers(0, 1 << 8 * dtype.itemsize, shape, f"u{dtype.itemsize}").view(dtype)


def _special(rng, shape, dtype):
    """Mostly zeros, so that a sum often has only one or two terms."""
    info = ml_dtypes.finfo(dtype)
    magnitudes = np.array(
        [0, 1, info.max, info.smallest_normal, info.smallest_subnormal, np.inf, np.nan, np.inf], dtype
    )
    bits(magnitudes)[-1] += 1  # a signalling NaN; tf32 drops this bit, and sees an infinity
    values = rng.choice(magnitudes, shape, p=[0.62, 0.15, 0.05, 0.07, 0.07, 0.03, 0.005, 0.005])
    bits(values)[rng.random(shape) < 0.5] |= 1 << 8 * dtype.itemsize - 1
    return values


def rounding_bound(a, b, c):
    """The error allowed: each of the K + 1 terms may lose an ulp of the largest partial sum, or flush if subnormal."""
    info, terms = ml_dtypes.finfo(c.dtype), a.shape[-1] + 1
    magnitude = product(np.abs(a), np.abs(b)) + np.abs(c.astype(float))
    return terms * (float(info.eps) * magnitude + float(info.smallest_normal))
