"""Q, K, V and P in e4m3, with O in bfloat16."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.formats import bfloat16, e4m3
from blackwell_cts.marks import cases, marked

from .check import ATTENTION, BOXES, EX2, FP8, OPERAND_LAYOUTS, PRODUCTS, RESCALING, check_forward
from .inputs import in_pages, pointing_at, random_inputs, stored_as, with_scores

pytestmark = [*ATTENTION, FP8]
heavy, exhaustive = pytest.mark.heavy, pytest.mark.exhaustive


@OPERAND_LAYOUTS
@cases(
    {"dim": 64, "v_order": "bhtd"},
    {"dim": 128, "v_order": "bhtd"},
    {"dim": 256, "v_order": "bhdt"},
    marked({"dim": 64, "v_order": "bhdt"}, heavy),
    marked({"dim": 128, "v_order": "bhdt"}, heavy),
    marked({"dim": 256, "v_order": "bhtd"}, heavy),
)
def test_a_dominant_key_at_each_place_in_a_tile_gives_its_row_of_v(device, dim, v_order):
    targets = np.random.default_rng(0).permutation(128) + 33
    q, k, v = pointing_at(targets, keys=161, dim=dim, dtype=e4m3)
    v[v == 0] = 1  # a sum would lose the sign of a zero

    o, _ = check_forward(device, q, k, stored_as(v, v_order), scale=16)

    assert_same_bits(o, v[:, :, targets].astype(bfloat16), "O")


@PRODUCTS
@cases(dim=[marked(64, heavy), 128, marked(256, heavy)])
def test_random_fp8(device, dim):
    check_forward(device, *random_inputs(70, 300, dim=dim, dtype=e4m3), causal=True)


@RESCALING
@cases(step=[marked(0.5, heavy), 1, marked(4, heavy), 7.9, marked(8.1, heavy), marked(40, heavy)])
def test_a_key_that_raises_the_maximum_keeps_its_weight(device, step):
    """Steps are in log2 units. Against a maximum that lags by 1, a P that is scaled by 256 would saturate at 448."""
    scores = np.full(256, -64.0)
    scores[[5, 200]] = 0, step
    q, k, v = with_scores(scores, dtype=e4m3)

    check_forward(device, q, k, v, scale=np.log(2))


@EX2
def test_many_keys_too_light_for_e4m3_keep_their_weight(device):
    """Each key has 2^-11 of the first's weight, which rounds to 0 unless P is scaled. Together they have a fifth."""
    q, k, v = with_scores(np.where(np.arange(512) == 0, 0.0, -11), dtype=e4m3)
    v[:, :, 0] = 0

    check_forward(device, q, k, v, scale=np.log(2))


@PRODUCTS
@cases(keys=[640, marked(16384, heavy)])
def test_a_large_sum_does_not_swallow_later_tiles(device, keys):
    """Hopper's fp8 accumulator drops what is under 2^-13 of it. Here that is each product after the first tile's."""
    q, k, v = with_scores(np.zeros(keys), dtype=e4m3)
    v[:] = np.where(np.arange(keys)[:, None] < 128, 256, 3.5)

    o, _ = check_forward(device, q, k, v)

    assert_same_bits(o, np.full_like(o, (128 * 256 + (keys - 128) * 3.5) / keys), "O")


@EX2
@cases(score=[-(2.0**27), 1000, 2.0**27 + 16, marked(3e38, heavy)])
def test_equal_scores_too_large_for_the_headroom_give_the_mean_of_v(device, score):
    """Scores are in log2 units. At 2^27 + 16, subtracting 8 rounds to the same as subtracting 16."""
    q, k, v = with_scores(np.ones(256), dtype=e4m3)
    v[:] = np.where(np.arange(256)[:, None] // 128 == np.arange(64) % 2, 2, 0)

    o, _ = check_forward(device, q, k, v, scale=score * np.log(2))

    assert_same_bits(o, np.ones_like(o), "O")


@BOXES
@cases({"dim": 128, "page_size": 16}, marked({"dim": 64, "page_size": 48}, heavy))
def test_fp8_decode_from_pages(device, dim, page_size):
    q, k, v = random_inputs(1, 300, batch=3, heads=4, kv_heads=1, dim=dim, dtype=e4m3)
    k_pages, v_pages, paging = in_pages(k, v, [300, 0, 17], page_size)

    check_forward(device, q, k_pages, v_pages, splits=2, **paging)


@OPERAND_LAYOUTS
@exhaustive
@cases(dim=[64, 128, 256], v_order=["bhtd", "bhdt"], splits=[1, 3])
def test_fp8_with_every_other_feature(device, dim, v_order, splits):
    lengths = np.array([771, 0, 131])
    q, k, v = random_inputs(140, 780, batch=3, heads=2, kv_heads=1, dim=dim, dtype=e4m3)
    for x in k, v:
        x[np.arange(780) >= lengths[:, None, None]] = np.nan
    q, k, v = stored_as(q, "bthd"), stored_as(k, "tbhd", 1), stored_as(v, v_order, 3)

    check_forward(device, q, k, v, scale=-0.2, causal=True, kv_lengths=lengths, splits=splits)
