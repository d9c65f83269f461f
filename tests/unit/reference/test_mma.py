"""The MMA references against examples that are small enough to work out on paper."""

import numpy as np
import pytest

from blackwell_cts.arrays import bits
from blackwell_cts.descriptors import SharedDescriptor, ZeroColumnMask
from blackwell_cts.formats import bfloat16, e2m1, e2m3, e4m3, float16, float32, ue8m0
from blackwell_cts.reference import mma
from blackwell_cts.reference.accumulation import accumulate, accumulate_fp4
from blackwell_cts.reference.shared_operands import addresses, pack_rows


@pytest.mark.parametrize(
    ("stored", "indices", "dense"),
    [
        ([1, 2], [0b0100, 0b1110], [1, 0, 0, 2]),
        ([1, 2, 3, 4], [0b1100, 0b0110], [1, 0, 0, 2, 0, 4, 3, 0]),
        ([1, 2, 3, 4], [0b1101], [0, 0, 1, 2, 0, 0, 3, 4]),
    ],
)
def test_sparse_elements_go_where_their_indices_say(stored, indices, dense):
    assert mma.expand_sparse(np.array([stored]), np.array([indices])).tolist() == [dense]


def test_the_isas_fourth_zero_column_mask():
    mask = ZeroColumnMask(m=32, zeroed=3, used=4, starts_zeroed=(1, 1, 0, 0), start_counts=(0, 1, 2, 1))
    parts = ["".join(map(str, part[::-1])) for part in mma.zeroed_columns(mask, 64).astype(int).reshape(4, 16)]
    ends = ["00001110000111", "0000111000011", "111000011100", "1110000111000"]
    assert all(part.endswith(end) for part, end in zip(parts, ends, strict=True))


def test_narrow_elements_pack_low_bits_first():
    codes = np.arange(1, 17, dtype=np.uint8)[None]
    assert pack_rows((codes % 16).view(e2m1), padded=False).tobytes().hex() == "21436587a9cbed0f"
    assert pack_rows(codes.view(e2m3), padded=True).tobytes().hex() == "81301085712089b2308df340ffffffff"


def test_a_row_may_not_cross_its_swizzle_span():
    with pytest.raises(ValueError, match="64 bytes along K"):
        addresses(SharedDescriptor(address=0, leading_bytes=16, stride_bytes=256, swizzle="32B"), "K", (8, 64))


def test_scale_tiles_are_padded():
    scales = np.zeros((130, 5), np.uint8)
    scales[97, 2], scales[129, 4] = 1, 2
    assert np.argwhere(mma.tiled_scales(scales)).tolist() == [[0, 0, 16 + 12 + 2], [1, 1, 16]]


@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        ([2**-25] * 4, [1] * 4, 1, 1 + 2**-23),  # two bits more than float32 are kept
        ([2**-26] * 8, [1] * 8, 1, 1),  # and no third
        ([-(2**-26)], [1], 1, 1),  # each term is cut toward zero
        ([-(2**-25)], [1], 1, 1 - 2**-24),  # and so is the sum
        ([1.5] + [2**-25] * 8, [1.5] + [1] * 8, 0, 2.25 + 2**-22),  # a product is not normalised first
        ([2**127], [2], 0, np.inf),
        ([2**-100], [-(2**-49)], 0, -(2**-149)),
        ([2**-100], [-(2**-50)], 0, 0.0),
        ([np.inf, 1], [-1, 1], 1, -np.inf),
    ],
)
def test_the_published_rule(a, b, c, expected):
    result = accumulate(np.array([a], float).astype(bfloat16), np.array([b], bfloat16), np.array([[c]], float32))
    assert bits(result) == bits(np.array(expected, float32))


@pytest.mark.parametrize(("dtype", "nan"), [(float32, 0x7FFFFFFF), (float16, 0x7FFF)])
def test_infinity_times_zero_is_a_nan_of_all_ones(dtype, nan):
    assert bits(accumulate(np.full((1, 1), np.inf, float16), np.zeros((1, 1), float16), np.ones((1, 1), dtype))) == nan


def test_a_float16_result_rounds_to_nearest():
    one = np.ones((1, 1), float16)
    assert accumulate(one * 3 * 2**-12, one, one) == 1 + 2**-10


def test_tf32_drops_13_bits():
    one = np.ones((1, 1), float32)
    assert accumulate(one + 2**-10 + 2**-11 + 2**-12, one, 0 * one) == 1 + 2**-10


@pytest.mark.parametrize(("c", "expected"), [(2**-35, 2**-35), (2**-36, 0)])
def test_fp4_keeps_35_bits_below_its_scales(c, expected):
    a, b = np.zeros((2, 1, 64), e2m1)
    a[0, :2], b[0, :2] = [1, -1], 1
    for dtype in ue8m0, e4m3:
        scale = np.ones((1, 4), dtype)
        assert accumulate_fp4(a, b, np.array([[c]], float32), scale, scale) == expected
