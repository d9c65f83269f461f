"""Few queries, so that the heads of one KV head share a tile, and many keys, so that they are split."""

import numpy as np
import pytest

from blackwell_cts import fmha
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.formats import bfloat16, float16
from blackwell_cts.marks import cases, marked

from .check import ATTENTION, BOXES, LG2, RAGGED_BOXES, check_forward
from .inputs import pointing_at, random_inputs, stored_as

pytestmark = ATTENTION
heavy = pytest.mark.heavy


@BOXES
@cases({"group": 4, "queries": 1}, {"group": 7, "queries": 3}, {"group": 5, "queries": 33})
def test_each_head_and_query_of_a_tile_finds_its_own_key(device, group, queries):
    targets = np.random.default_rng(0).permutation(200)[: group * queries]
    q, k, v = pointing_at(targets, keys=200, heads=2)
    shape = (1, 2 * group, queries, 64)

    o, _ = check_forward(device, q.reshape(shape), k, v, scale=16)

    assert_same_bits(o, v[:, :, targets].reshape(shape), "O")


@RAGGED_BOXES
@cases(
    {"group": 64, "queries": 1},
    {"group": 65, "queries": 1},
    {"group": 129, "queries": 1},
    {"group": 3, "queries": 64},
    splits=[1, marked(2, heavy)],
)
def test_a_group_may_fill_half_a_tile_or_overflow_one(device, group, queries, splits):
    check_forward(device, *random_inputs(queries, 130, heads=2 * group, kv_heads=2), splits=splits)


@BOXES
@cases(
    {"dim": 128, "dtype": bfloat16, "splits": 2},
    marked({"dim": 64, "dtype": float16, "splits": 1}, heavy),
    marked({"dim": 256, "dtype": bfloat16, "splits": 3}, heavy),
)
def test_each_head_of_a_tile_has_the_same_causal_mask(device, dim, dtype, splits):
    q, k, v = random_inputs(5, 131, batch=2, heads=6, kv_heads=2, dim=dim, dtype=dtype)

    check_forward(device, stored_as(q, "bthd", 1), k, v, causal=True, kv_lengths=[131, 3], splits=splits)


@LG2
@cases(keys=[2000, marked(40000, heavy)])
def test_one_long_entry_is_split_unasked(device, keys):
    q, k, v = random_inputs(1, keys, heads=4, kv_heads=1)
    chosen = fmha.prepare(device, q, k, v)
    chosen.launch()

    expected = check_forward(device, q, k, v, splits=chosen.splits)

    assert chosen.splits > 1, "the keys were not split"
    for name, got, want in zip(("O", "LSE"), chosen.result(), expected, strict=True):
        assert_same_bits(got, want, name)
