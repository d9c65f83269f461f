"""Every SM busy, with the pipelines running on from one work item to the next."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from blackwell_cts import fmha
from blackwell_cts.compare import assert_same_bits, assert_within, repeating
from blackwell_cts.device import POISON
from blackwell_cts.formats import bfloat16, e4m3, float16
from blackwell_cts.marks import cases, marked, spec
from blackwell_cts.reference.attention import attend

from .check import ATTENTION, FP8, assert_expected, check_forward
from .inputs import random_inputs, random_windows

pytestmark = [*ATTENTION, spec("ptx", "tcgen05-memory-consistency-model-canonical-sync-patterns")]
heavy = pytest.mark.heavy


@pytest.mark.slow
@cases(dim=[64, marked(128, heavy), marked(256, heavy)], splits=[1, marked(2, heavy)])
def test_each_block_takes_items_of_many_lengths_in_turn(device, dim, splits):
    batch = 3 * device.info.sm_count + 1
    lengths = np.random.default_rng(0).choice([0, 1, 128, 200, 300, 520], batch)
    q, _, _ = random_inputs(17, 1, batch=batch, dim=dim)
    _, *memory = random_inputs(1, 519 + batch, dim=dim)
    k, v = (sliding_window_view(x[0, 0], (520, dim)) for x in memory)  # each entry starts a key later

    check_forward(device, q, k, v, kv_lengths=lengths, splits=splits)


@pytest.mark.slow
@cases(dtype=[bfloat16, marked(e4m3, FP8)], queries=[1, 150])
@heavy
def test_long_and_empty_items_follow_each_other_in_pages(device, dtype, queries):
    """On Hopper, 1 query takes one warpgroup, and 150 take three in bfloat16."""
    batch = device.info.sm_count * 2 + 1
    rng = np.random.default_rng(0)
    q, _, _ = random_inputs(queries, 1, batch=batch, dtype=dtype)
    _, k, v = random_inputs(1, 32, batch=40, dtype=dtype)
    table, lengths = rng.integers(40, size=(batch, 21)), rng.choice([0, 1, 128, 200, 650], batch)

    check_forward(device, q, k, v, page_table=table, kv_lengths=lengths)


@pytest.mark.slow
@cases(
    {"dim": 128, "dtype": bfloat16, "causal": True, "splits": 1},
    marked({"dim": 64, "dtype": float16, "causal": False, "splits": 2}, heavy),
    marked({"dim": 256, "dtype": bfloat16, "causal": True, "splits": 1}, heavy),
)
def test_repeated_launches_give_the_same_bits(device, repeats, dim, dtype, causal, splits):
    q, k, v = random_inputs(260, 390, heads=device.info.sm_count // 3 + 1, dim=dim, dtype=dtype)
    attention = fmha.prepare(device, q, k, v, causal=causal, splits=splits, every_sm=True)
    attention.launch()
    first = attention.result()
    assert_expected(*first, attend(q, k, v, causal=causal))

    for _ in range(repeats(20) - 1):
        for output in attention.o, attention.lse:
            output.write(np.full(output.nbytes, POISON, np.uint8))
        with repeating():
            attention.launch()
            for name, again, once in zip(("O", "LSE"), attention.result(), first, strict=True):
                assert_same_bits(again, once, name)


@pytest.mark.slow
@heavy
@cases(causal=[False, True])
def test_the_size_that_the_benchmark_times(device, causal):
    """The reference takes a row from every tile of queries. No other row may be unwritten, or outside V's range."""
    batch, heads = (4, 16) if device.keeps_time else (1, 1)
    q, k, v = random_windows(4096, batch=batch, heads=heads, dim=128)
    rows = np.s_[::127]

    o, lse = fmha.forward(device, q, k, v, causal=causal, every_sm=True)

    assert_expected(o[:, :, rows], lse[:, :, rows], attend(q, k, v, causal=causal, rows=rows))
    largest = largest_in_each_column(o)
    assert_within(largest, np.zeros(largest.shape), largest_in_each_column(v) * (1 + 2**-6), "the largest O")


def largest_in_each_column(x):
    """The largest magnitude in each column of bfloat16. Their codes sort in the same order, with NaN above all."""
    codes = [(head & 0x7FFF).max(axis=0) for entry in x.view(np.uint16) for head in entry]
    return np.reshape(codes, (*x.shape[:2], -1)).view(bfloat16).astype(np.float32)
