"""Q, K and V: random, constructed so that the answer is known, and laid out in memory in several ways."""

import numpy as np

from blackwell_cts.formats import bfloat16, float32


def random_inputs(queries, keys, *, batch=1, heads=1, kv_heads=None, dim=64, dtype=bfloat16, seed=0):
    """Normal Q and K. Each column of V has a mean of its own, so that O does not average away to nothing."""
    rng = np.random.default_rng(seed)
    q = rng.standard_normal((batch, heads, queries, dim), float32)
    k, v = rng.standard_normal((2, batch, kv_heads or heads, keys, dim), float32)
    v += rng.standard_normal((*v.shape[:2], 1, dim), float32)
    return q.astype(dtype), k.astype(dtype), v.astype(dtype)


def random_windows(tokens, *, batch, heads, dim):
    """Large random inputs from few random numbers: each head is a window on one matrix, a row and a column further on.

    So no two rows of Q, K or V are alike, and each column of V changes its mean from one head to the next.
    """
    count = batch * heads
    matrices = (x[0, 0] for x in random_inputs(tokens + count - 1, tokens + count - 1, dim=dim + count - 1))
    windows = ([x[i : i + tokens, i : i + dim] for i in range(count)] for x in matrices)
    return [np.stack(x).reshape(batch, heads, tokens, dim) for x in windows]


def with_scores(scores, queries=3, **options):
    """Inputs for which every query's product with key j is `scores[j]`, to twice the precision of the type."""
    q, k, v = random_inputs(queries, len(scores), **options)
    q[:], k[:] = 0, 0
    q[..., [0, -1]] = 1
    k[..., 0] = scores
    k[..., -1] = scores - k[..., 0].astype(np.float64)
    return q, k, v


def pointing_at(targets, keys, **options):
    """Inputs for which, at a scale of 16, query i gives key `targets[i]` all its weight: O is that row of V."""
    _, k, v = random_inputs(1, keys, **options)
    k = np.where(k < 0, -1, 1).astype(k.dtype)
    return k[:, :, targets], k, v


def in_pages(k, v, lengths, page_size, filler=np.nan):
    """K, V and the options for the same keys in shuffled pages. Every slot that holds no key holds `filler`."""
    counts = [-(-length // page_size) for length in lengths]
    order = iter(np.random.default_rng(0).permutation(sum(counts) + 2))
    pools = np.full((2, sum(counts) + 2, k.shape[1], page_size, k.shape[3]), filler, k.dtype)
    table = np.full((len(lengths), max(counts) + 1), next(order), np.int32)
    for entry, length in enumerate(lengths):
        for index, first in enumerate(range(0, length, page_size)):
            table[entry, index] = page = next(order)
            for pool, x in zip(pools, (k, v), strict=True):
                keys = x[entry, :, first : min(first + page_size, length)]
                pool[page, :, : keys.shape[1]] = keys
    return *pools, {"page_table": table, "kv_lengths": lengths}


def stored_as(x, order="bhtd", padding=0):
    """The same values with the axes (batch, head, token, dim) nested in this order, and NaN in the gaps.

    Every axis is `padding` longer in memory, and rows are then padded to the 16 bytes that TMA requires.
    """
    axes = ["bhtd".index(letter) for letter in order]
    shape = [x.shape[axis] + padding for axis in axes]
    shape[-1] += -shape[-1] % (16 // x.itemsize)
    view = np.full(shape, np.nan, x.dtype).transpose(np.argsort(axes))[tuple(map(slice, x.shape))]
    view[:] = x
    return view
