"""The attention reference against answers known by other means, and its bounds from both sides."""

import math

import numpy as np
import pytest

from blackwell_cts.formats import bfloat16, e4m3, float16, float32
from blackwell_cts.reference.attention import attend


def normal(*shapes, dtype=bfloat16, size=1):
    rng = np.random.default_rng(0)
    return [(size * rng.standard_normal(shape)).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("causal", [False, True])
def test_it_agrees_with_the_definition_written_out(causal):
    q, k, v = normal((3, 4, 5, 8), (3, 2, 7, 8), (3, 2, 7, 8))
    lengths = [7, 0, 3]

    expected = attend(q, k, v, -0.7, causal, lengths)

    for b, h, i in np.ndindex(3, 4, 5):
        seen = [j for j in range(lengths[b]) if not causal or j <= i + lengths[b] - 5]
        terms = [math.exp(-0.7 * np.dot(q[b, h, i].astype(float), k[b, h // 2, j].astype(float))) for j in seen]
        o = sum(term / sum(terms) * v[b, h // 2, j].astype(float) for j, term in zip(seen, terms, strict=True))
        assert expected.o[b, h, i] == pytest.approx(o + np.zeros(8))
        assert expected.lse[b, h, i] == pytest.approx(math.log(sum(terms)) if seen else -math.inf)


def test_chosen_rows_are_those_of_the_whole():
    q, k, v = normal((1, 2, 9, 8), (1, 2, 6, 8), (1, 2, 6, 8))

    whole, some = attend(q, k, v, causal=True), attend(q, k, v, causal=True, rows=slice(1, None, 3))

    for name, array in vars(some).items():
        np.testing.assert_allclose(array, getattr(whole, name)[:, :, 1::3], rtol=1e-6)


@pytest.mark.parametrize("dtype", [bfloat16, e4m3])
@pytest.mark.parametrize(("queries", "keys"), [(5, 20), (200, 700)])
def test_a_row_is_the_same_whatever_shares_its_block(dtype, queries, keys):
    q, k, v = normal((3, 2, queries, 64), (3, 1, keys, 64), (3, 1, keys, 64), dtype=dtype)
    lengths = [keys, 9, keys]

    whole = attend(q, k, v, causal=True, kv_lengths=lengths)

    for b, h, i in np.ndindex(3, 2, 2):
        row = i * (queries - 1)
        alone = attend(q[None, None, b, h], k[None, b], v[None, b], None, True, [lengths[b]], slice(row, row + 1))
        for name, array in vars(alone).items():
            np.testing.assert_allclose(array[0, 0, 0], getattr(whole, name)[b, h, row], rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("size", [1e-3, 1, 6])
@pytest.mark.parametrize("dtype", [bfloat16, float16])
def test_attention_in_float32_is_within_the_bounds_and_uses_them(dtype, size):
    q, k = normal((1, 1, 200, 64), (1, 1, 300, 64), dtype=dtype, size=size)
    (v,) = normal((1, 1, 300, 64), dtype=dtype)
    v += dtype.type(3)
    scores = q.astype(float32) @ k.astype(float32).swapaxes(2, 3) / float32.type(8)
    top = scores.max(axis=3, keepdims=True)
    p = np.exp(scores - top)
    total = p.sum(axis=3, keepdims=True)
    o = (p.astype(dtype).astype(float32) @ v.astype(float32) / total).astype(dtype)

    expected = attend(q, k, v)

    assert 0.1 < (abs(o.astype(float) - expected.o) / expected.o_bound).max() <= 1
    assert (abs((top + np.log(total))[..., 0] - expected.lse) <= expected.lse_bound).all()


@pytest.mark.parametrize(("dtype", "relative"), [(bfloat16, 0.009), (float16, 0.0015)])
def test_the_bounds_are_little_more_than_two_roundings(dtype, relative):
    q, k, v = normal((1, 1, 50, 128), (1, 1, 256, 128), (1, 1, 256, 128), dtype=dtype)

    expected = attend(q, k, abs(v))

    assert (expected.o_bound < relative * expected.o).all()
    assert expected.lse_bound.max() < 2e-4


def test_pages_are_the_keys_that_the_table_names():
    q, k, v = normal((2, 2, 3, 8), (4, 1, 5, 8), (4, 1, 5, 8))
    gathered = [np.stack([np.hstack([x[3], x[0]]), np.hstack([x[1], x[1]])]) for x in (k, v)]

    paged = attend(q, k, v, kv_lengths=[9, 4], page_table=np.array([[3, 0], [1, 99]]))

    np.testing.assert_array_equal(paged.o, attend(q, *gathered, kv_lengths=[9, 4]).o)


@pytest.mark.parametrize(("tensor_core", "of_o", "of_lse"), [("tcgen05", 0.068, 2e-4), ("wgmma", 0.18, 0.04)])
def test_the_fp8_bounds_are_those_that_the_manual_gives(tensor_core, of_o, of_lse):
    q, k, v = normal((1, 1, 50, 128), (1, 1, 256, 128), (1, 1, 256, 128), dtype=e4m3)

    expected = attend(q, k, abs(v), tensor_core=tensor_core)

    assert 0.9 * of_o < (expected.o_bound / expected.o).max() < of_o
    assert expected.lse_bound.max() < of_lse


def test_a_dominant_key_keeps_a_sharp_bound_however_large_its_score():
    q, k, v = normal((1, 1, 20, 64), (1, 1, 50, 64), (1, 1, 50, 64))

    expected = attend(q, k, v, scale=1e20)

    assert (expected.o_bound < 0.008 * abs(expected.o)).all()
