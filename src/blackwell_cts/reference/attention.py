"""Attention in float64, with a bound on each element of a correct kernel's result. docs/attention.md derives them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.formats import bfloat16, e4m3

ROUNDED = 2.0**-24  # the relative error of a float32 operation that rounds to nearest
TRUNCATED = 2.0**-23  # of a tensor core's addition, whose rounding the ISA leaves open
APPROXIMATE = 5 * ROUNDED  # of ex2, lg2 and rcp: at most 2 ulp from the correctly rounded result
FLUSHED = 2.0**-126  # the absolute error of a float32 result that is too small to be normal
FEWEST_TILE_KEYS = 64  # so a row is rescaled at most once for every 64 keys

FP8_LARGEST_WEIGHT = 256  # what P is scaled by
FP8_STEP = 32  # products that one instruction adds to its accumulator
FP8_STEPS_IN_A_TILE = 4  # at most; the tiles' sums are then added as in float32
FP8_KEPT_BITS = {"wgmma": 13, "tcgen05": 25}  # of each term and of their sum, below the largest term's exponent
FP8_LEAST_NORMAL = 2.0**-6  # whose exponent a subnormal has

_ELEMENTS_AT_ONCE = 1 << 16  # so that the arrays of a block stay in the cache
_FEWEST_ROWS_AT_ONCE = 64  # or the products spend their time reading K and V


@dataclass(frozen=True)
class Expected:
    o: Array
    o_bound: Array
    lse: Array
    lse_bound: Array


def attend(
    q: Array,
    k: Array,
    v: Array,
    scale: float | None = None,
    causal: bool = False,
    kv_lengths: Sequence[int] | Array | None = None,
    rows: slice = slice(None),
    *,
    page_table: Array | None = None,
    tensor_core: str = "wgmma",
) -> Expected:
    """What `fmha.forward` must give for these arguments, with any number of splits, at the queries in `rows`.

    `tensor_core` matters only in fp8, where wgmma's bounds are the wider.
    """
    batch, heads, queries, dim = q.shape
    scale = dim**-0.5 if scale is None else float(scale)
    positions = np.arange(queries)[rows]
    shape = (batch, heads, len(positions))
    expected = Expected(np.zeros((*shape, dim)), np.zeros((*shape, dim)), np.full(shape, -np.inf), np.zeros(shape))
    lengths = np.full(batch, k.shape[2]) if kv_lengths is None else np.asarray(kv_lengths)
    pages = np.arange(batch)[:, None] if page_table is None else np.asarray(page_table)

    # Entries of one length are taken together, in blocks of several small heads or of some rows of a large one.
    for length in set(lengths.tolist()) - {0}:
        counts = length - (queries - 1 - positions) if causal else np.full(len(positions), length)  # of keys seen
        (seeing,) = np.nonzero(counts > 0)
        entries_and_heads = np.argwhere(np.broadcast_to(lengths[:, None] == length, (batch, heads)))
        for some_heads in _blocks(entries_and_heads, _ELEMENTS_AT_ONCE // (length * max(len(seeing), dim))):
            entry, head = some_heads.T[:, :, None]
            keys, values = (_gather(x, pages[entry[:, 0]], head * k.shape[1] // heads, length) for x in (k, v))
            for some in _blocks(seeing, max(_ELEMENTS_AT_ONCE // length, _FEWEST_ROWS_AT_ONCE)):
                some_q = _Operand.of(q[entry, head, positions[some]])
                part = _attend_rows(some_q, keys, values, scale, counts[some, None], q.dtype, tensor_core)
                for name, array in vars(expected).items():
                    array[entry, head, some] = getattr(part, name)
    return expected


class _Operand(NamedTuple):
    """Q, K or V in float64, as (head, token, dim)."""

    signed: Array
    absolute: Array

    @classmethod
    def of(cls, x: Array) -> Self:
        signed = x.astype(np.float64)
        return cls(signed, np.abs(signed))


def _blocks(items: Array, most: int) -> list[Array]:
    """Split the items into runs of about equal length, each with at least one item."""
    return np.array_split(items, -(-len(items) // max(most, 1))) if len(items) else []


def _gather(pool: Array, pages: Array, kv_head: Array, length: int) -> _Operand:
    """The first `length` tokens of K or V, for each row of `pages` and its KV head."""
    _, _, page_size, dim = pool.shape
    codes = pool.view(f"u{pool.itemsize}")  # numpy copies its own types much faster
    whole_pages = codes[pages[:, : -(-length // page_size)], kv_head, :length]
    return _Operand.of(whole_pages.reshape(len(pages), -1, dim)[:, :length].view(pool.dtype))


def _attend_rows(
    q: _Operand, k: _Operand, v: _Operand, scale: float, count: Array, dtype: DType, tensor_core: str
) -> Expected:
    """The same rows of some heads. Each row sees its first `count` keys, and at least one.

    Arrays with an element for each score take nearly all the time, so they are updated in place.
    """
    dim, is_fp8 = q.signed.shape[2], dtype == e4m3
    headroom = np.log(FP8_LARGEST_WEIGHT) if is_fp8 else 0  # how far under the maximum the weights are reckoned from
    step_error = (FP8_STEP + 2) * 2.0 ** -FP8_KEPT_BITS[tensor_core]  # the products, accumulator and sum are each cut
    rescales = np.ceil(count / FEWEST_TILE_KEYS) + 1  # one more in the merge of splits
    seen = int(count.max())  # no row sees a later key
    visible = np.arange(seen) < count
    scores = q.signed @ k.signed[:, :seen].mT
    scores *= scale
    np.copyto(scores, -np.inf, where=~visible)
    top = _row_max(scores)
    scores -= top
    weights, log_sum = _softmax(scores)
    o, lse = weights @ v.signed[:, :seen], top + log_sum

    # How far the logarithm of each key's weight can drift: in the product, the scale, the subtraction and ex2.
    drift = (_compounded(dim * TRUNCATED + 2 * ROUNDED) * abs(scale) + FLUSHED) * q.absolute @ k.absolute.mT
    if is_fp8:
        drift += _compounded(dim // FP8_STEP * step_error) * abs(scale) * _largest_fp8_term(q, k)
    flushed = 2 * dim * abs(scale) * FLUSHED
    row_drift = flushed + ROUNDED * (2 * (_row_max(drift) + flushed) + headroom) + (rescales + 1) * APPROXIMATE
    seen_drift = drift[..., :seen]
    np.subtract(seen_drift, ROUNDED * scores, out=seen_drift, where=visible)
    seen_drift = seen_drift + row_drift

    # How far that moves each weight. They still sum to 1, so none moves by more than all the others together.
    lightest, least_sum = _softmax(scores - seen_drift)
    scores += seen_drift
    _, greatest_sum = _softmax(scores)
    lightest *= np.exp(least_sum - greatest_sum)
    scores -= least_sum
    heaviest = np.exp(np.minimum(scores, 0, out=scores), out=scores)
    moved = heaviest - weights
    np.maximum(moved, np.subtract(weights, lightest, out=lightest), out=moved)
    np.minimum(moved, moved.sum(axis=2, keepdims=True) - moved, out=moved)

    # P is rounded to the inputs' type for the second product, which is summed in float32, as the weights are.
    unit, subnormal = _rounding_of(dtype)
    one = 1.0  # the most that a P of 1 can weigh
    if is_fp8:  # a maximum that is too large to hold the headroom loses some
        lost = np.minimum(4 * ROUNDED * (np.abs(top) + _row_max(drift) + row_drift + headroom), headroom)
        one = _row_max(heaviest) * np.exp(lost - headroom)
    rounding = np.minimum(heaviest, np.maximum(2 * subnormal * one, FLUSHED))
    np.maximum(rounding, unit * heaviest, out=rounding)
    heaviest += rounding
    sum_error = _compounded((count + 3 * rescales) * ROUNDED)
    output_error = _compounded(count * TRUNCATED + 3 * rescales * ROUNDED + 2 * (sum_error + APPROXIMATE + ROUNDED))
    moved += rounding
    moved += output_error * heaviest
    o_bound = moved @ v.absolute[:, :seen] + 2 * (count + rescales) * FLUSHED
    if is_fp8:
        terms = np.maximum(heaviest, 2 * FP8_LEAST_NORMAL * one) * visible
        normal_v = np.maximum(v.absolute[:, :seen], FP8_LEAST_NORMAL)
        o_bound += _compounded(FP8_STEPS_IN_A_TILE * step_error) * (terms @ normal_v)
    unit, subnormal = _rounding_of(bfloat16 if is_fp8 else dtype)
    o_bound += unit * (np.abs(o) + o_bound) + subnormal

    lse_bound = np.maximum(greatest_sum - log_sum, log_sum - least_sum) + sum_error
    lse_bound += APPROXIMATE * (1 + headroom + np.log(count))
    lse_bound += 3 * ROUNDED * (np.abs(lse) + lse_bound)
    return Expected(o, o_bound, lse[..., 0], lse_bound[..., 0])


@functools.cache
def _rounding_of(dtype: DType) -> tuple[float, float]:
    """The greatest relative error of a normal result, and absolute error of a subnormal one."""
    info = ml_dtypes.finfo(dtype)
    return float(info.eps) / 2, float(info.smallest_subnormal) / 2


def _largest_fp8_term(q: _Operand, k: _Operand) -> Array:
    """For each score, a bound on every product, and on the accumulator after any of its steps in any order."""
    steps = [slice(first, first + FP8_STEP) for first in range(0, q.signed.shape[2], FP8_STEP)]
    largest_q, largest_k = (np.maximum(_row_max(x.absolute), FP8_LEAST_NORMAL) for x in (q, k))
    accumulated = sum(np.abs(q.signed[..., d] @ k.signed[..., d].mT) for d in steps)
    return np.asarray(np.maximum(accumulated, largest_q * largest_k.mT))


def _softmax(x: Array) -> tuple[Array, Array]:
    """The softmax of each row, and the row's log-sum-exp."""
    top = _row_max(x)
    weights = x - top
    total = np.exp(weights, out=weights).sum(axis=2, keepdims=True)
    weights *= 1 / total
    return weights, top + np.log(total)


def _row_max(x: Array) -> Array:
    return np.asarray(x.max(axis=2, keepdims=True))


def _compounded(errors: Array | float) -> Array:
    """A bound on the combined effect of small relative errors whose sum is `errors`."""
    return np.asarray(np.expm1(errors))
