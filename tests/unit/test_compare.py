import numpy as np
import pytest

from blackwell_cts.arrays import bits
from blackwell_cts.compare import Mismatch, assert_same_bits, assert_within, recording
from blackwell_cts.formats import bfloat16, e4m3

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("dtype", [e4m3, bfloat16, np.float32, np.int64])
def test_any_one_flipped_bit_fails(dtype):
    expected = np.arange(12).reshape(3, 4).astype(dtype)
    assert_same_bits(expected.copy(), expected)
    for bit in range(8 * expected.itemsize):
        actual = expected.copy()
        bits(actual)[2, 1] ^= 1 << bit
        with pytest.raises(Mismatch) as caught:
            assert_same_bits(actual, expected)
        assert np.argwhere(caught.value.wrong).tolist() == [[2, 1]]


def test_a_failure_counts_and_shows_both_bit_patterns():
    with pytest.raises(Mismatch) as caught:
        assert_same_bits(np.float16([1, -0.0, NAN]), np.float16([1, 0.0, NAN]), "the tile")
    assert str(caught.value).splitlines() == [
        "the tile: 1 of 3 elements differ, first at",
        "  [1]: got 0x8000 (-0.0), expected 0x0000 (0.0)",
        "  bits that differ anywhere: 0x8000",
    ]


def test_where_excuses_only_what_it_leaves_out():
    actual, expected = np.uint8([[1, 9], [3, 9]]), np.uint8([[1, 2], [3, 4]])
    assert_same_bits(actual, expected, where=[True, False])
    with pytest.raises(Mismatch, match="1 of 4"):
        assert_same_bits(actual, expected, where=[[True, False], [True, True]])


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: assert_same_bits(np.int32([1]), np.uint32([1])), "is int32, but uint32"),
        (lambda: assert_same_bits(np.ones(4), np.ones(1)), "has shape"),
        (lambda: assert_same_bits(np.ones(0), np.ones(0)), "is empty"),
        (lambda: assert_same_bits(np.ones(2), np.ones(2), where=False), "leaves nothing"),
        (lambda: assert_within(np.ones(4), np.ones(1), 1), "has shape"),
        (lambda: assert_within(np.ones(0), np.ones(0), 1), "is empty"),
        (lambda: assert_within(np.ones(2), np.ones(2), [1, INF]), "not finite"),
        (lambda: assert_within(np.ones(2), np.ones(2), NAN), "not finite"),
    ],
)
def test_a_check_that_would_prove_nothing_fails(check, message):
    with pytest.raises(AssertionError, match=message):
        check()


def test_each_element_has_its_own_bound():
    actual, expected = np.float32([1.5, 2.25]), np.float64([1, 2])
    assert_within(actual, expected, [0.5, 0.25])
    with pytest.raises(Mismatch, match=r"\[0\]: got 1\.5, expected 1 \+- 0\.25"):
        assert_within(actual, expected, [0.25, 0.5])


@pytest.mark.parametrize("actual", [0, INF, -INF, NAN])
@pytest.mark.parametrize("expected", [0, INF, -INF, NAN])
def test_an_infinity_or_nan_matches_only_its_like(actual, expected):
    arguments = np.float32([actual]), np.float64([expected]), 1e300
    if str(actual) == str(expected):
        assert_within(*arguments)
    else:
        with pytest.raises(Mismatch):
            assert_within(*arguments)


def test_a_record_digests_what_was_checked_and_no_more():
    def digest(*values, where=None):
        with recording() as record:
            assert_same_bits(np.uint8(values), np.uint8(values), where=where)
        assert (record.checks, record.exact) == (1, True)
        return record.digest

    assert digest(1, 2) == digest(1, 2) != digest(1, 3)
    assert digest(1, 2, where=[True, False]) == digest(1, 3, where=[True, False])


def test_a_bounded_check_is_not_exact():
    with recording() as record:
        assert record.digest is None
        assert_within(np.ones(1), np.ones(1), 0)
    assert not record.exact


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.ones(2) + 100j, np.ones(2)),
        (np.ones(2), np.ones(2) + 100j),
        (np.array([2**60 + 1]), np.array([2**60])),
        (np.array([2.0**60]), np.array([2**60 + 1], np.uint64)),
        (np.array([2**70 + 1]), np.array([2**70])),
    ],
)
def test_values_that_float64_would_make_equal_are_refused(actual, expected):
    with pytest.raises(AssertionError, match="float64 cannot hold"):
        assert_within(actual, expected, 0)


def test_wide_integers_that_float64_holds_are_compared():
    assert_within(np.array([5, 2**60]), np.array([6, 2**60]), 1)
    with pytest.raises(Mismatch):
        assert_within(np.array([5, 2**60]), np.array([7, 2**60]), 1)
