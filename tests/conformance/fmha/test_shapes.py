"""Random inputs of every type and shape."""

import pytest

from blackwell_cts.formats import bfloat16, float16
from blackwell_cts.marks import cases, marked

from .check import ATTENTION, BOXES, OPERAND_LAYOUTS, PRODUCTS, RAGGED_BOXES, check_forward
from .inputs import random_inputs, stored_as

pytestmark = ATTENTION
heavy, exhaustive = pytest.mark.heavy, pytest.mark.exhaustive


@OPERAND_LAYOUTS
@cases(dtype=[bfloat16, float16], dim=[64, 128, 256], v_order=["bhtd", "bhdt"])
def test_every_build_of_the_kernel(device, dtype, dim, v_order):
    q, k, v = random_inputs(150, 300, dim=dim, dtype=dtype)

    check_forward(device, q, k, stored_as(v, v_order))


@RAGGED_BOXES
@cases(queries=[1, 8, 17, 64, 65, 127, 128, 129, 385])
def test_any_number_of_queries(device, queries):
    check_forward(device, *random_inputs(queries, 130, heads=2))


@pytest.mark.slow
@RAGGED_BOXES
@cases({"queries": 4100, "keys": 4100, "splits": 1}, {"queries": 4200, "keys": 300, "splits": 2})
@heavy
def test_a_long_causal_mask_at_dim_64(device, queries, keys, splits):
    """On Hopper, only such a causal problem gets tiles of 192 queries."""
    check_forward(device, *random_inputs(queries, keys), causal=True, splits=splits)


@RAGGED_BOXES
@cases(keys=[1, 2, 15, 63, 64, 65, 127, 128, 129, 256, 257, 640, 1153], dim=[64, marked(128, heavy), 256])
def test_any_number_of_keys(device, keys, dim):
    check_forward(device, *random_inputs(5, keys, dim=dim))


@pytest.mark.slow
@PRODUCTS
@cases(
    {"queries": 1, "keys": 4099, "dim": 128},
    marked({"queries": 700, "keys": 5000, "dim": 64}, heavy),
    marked({"queries": 300, "keys": 3000, "dim": 256}, heavy),
    marked({"queries": 1, "keys": 40000, "dim": 128}, heavy),
    dtype=[bfloat16, marked(float16, heavy)],
)
def test_thousands_of_keys(device, queries, keys, dim, dtype):
    check_forward(device, *random_inputs(queries, keys, dim=dim, dtype=dtype))


@BOXES
@cases(
    {"heads": 3, "kv_heads": 3},
    {"heads": 4, "kv_heads": 2},
    {"heads": 6, "kv_heads": 2},
    {"heads": 5, "kv_heads": 1},
    marked({"heads": 28, "kv_heads": 4}, heavy),
    marked({"heads": 71, "kv_heads": 1}, heavy),
)
def test_consecutive_query_heads_share_a_kv_head(device, heads, kv_heads):
    check_forward(device, *random_inputs(9, 70, batch=2, heads=heads, kv_heads=kv_heads))


@BOXES
def test_heads_that_are_no_multiple_of_the_kv_heads_are_refused(device):
    q, k, v = random_inputs(4, 16, heads=4, kv_heads=2)

    with pytest.raises(ValueError, match=r"3 query heads .* 2 KV heads"):
        check_forward(device, q[:, :3], k, v)

    check_forward(device, q, k, v)


@BOXES
@OPERAND_LAYOUTS
@cases(dtype=[bfloat16, float16], dim=[64, 128, 256], v_order=["bhtd", "bhdt"], causal=[False, True], splits=[1, 3])
@exhaustive
def test_every_feature_with_every_other(device, dtype, dim, v_order, causal, splits):
    q, k, v = random_inputs(200, 520, batch=3, heads=2, kv_heads=1, dim=dim, dtype=dtype)
    q, k, v = stored_as(q, "bthd"), stored_as(k, "tbhd", 1), stored_as(v, v_order, 3)

    check_forward(device, q, k, v, scale=-0.2, causal=causal, kv_lengths=[515, 0, 131], splits=splits)
