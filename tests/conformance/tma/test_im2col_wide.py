"""im2col::w and im2col::w::128: pixels along W alone, at one H and D, going on into the next image."""

import pytest

from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..conjectures import WIDE_HALO, WIDE_LEFT_START, WIDE_WRAP
from .copies import im2col_wide
from .launch import assert_loaded, load

pytestmark = [
    pytest.mark.tma,
    needs("tma_im2col_w"),
    provisional(),
    spec("ptx", "tensor-im2col-w-w128-modes"),
]

MODES = cases(mode=["W", marked("W128", needs("tma_im2col_w128"))])


def wide(dims, at, mode="W", swizzle="64B", **options):
    """A copy in which each pixel is a whole row of the swizzle. Mode W takes 24 pixels."""
    return im2col_wide("UINT16", dims, at, channels=dims[0], pixels=24, mode=mode, swizzle=swizzle, **options)


@MODES
@cases(outer=[(), (2,), (1, 2)])
def test_pixels_come_from_one_row_of_one_image(device, mode, outer):
    copy = wide((32, 140, *[3] * len(outer), 2), (0, 5, *outer, 1), mode)

    assert_loaded(device, load(device, copy), copy)


@cases(
    {"channels": 64, "swizzle": "128B"},
    marked({"channels": 64, "swizzle": "128B_ATOM_32B"}, needs("tma_atom_swizzle")),
)
def test_the_wider_swizzles(device, channels, swizzle):
    copy = wide((channels, 40, 2, 1), (0, 3, 1, 0), swizzle=swizzle)

    assert_loaded(device, load(device, copy), copy)


@WIDE_WRAP
@MODES
@cases(corners=[(0, 0), (-1, -1), (-2, 1)], step=[1, 2])
def test_at_the_upper_corner_the_next_image_starts(device, mode, corners, step):
    lower, upper = corners
    copy = wide(
        (32, 9, 3, 12), (0, lower + step, 2, 0), mode, lower=lower, upper=upper, element_strides=(1, step, 1, 1)
    )

    assert_loaded(device, load(device, copy), copy)


@WIDE_LEFT_START
def test_the_first_pixel_may_lie_left_of_the_bounding_box(device):
    copy = wide((32, 40, 2, 1), (0, -3, 1, 0), lower=-1)

    assert_loaded(device, load(device, copy), copy)


@WIDE_WRAP
@MODES
@cases(shift=[1, 2, 31])
def test_the_offset_moves_the_box_and_the_first_pixel(device, mode, shift):
    copy = wide((32, 40, 2, 4), (0, 25, 1, 0), mode, lower=-1, upper=-1, shift=shift)

    assert_loaded(device, load(device, copy), copy)


@WIDE_HALO
@cases(halo=[1, 2, 40])
def test_the_halo_follows_the_last_pixel(device, halo):
    copy = wide((32, 80, 2, 1), (0, 5, 1, 0), halo=halo)

    assert_loaded(device, load(device, copy), copy)


@WIDE_HALO
@needs("tma_im2col_w128")
@cases(halo=[1, 2, 31])
def test_every_32_pixels_have_a_halo_of_their_own(device, halo):
    copy = wide((32, 170, 2, 1), (0, 5, 1, 0), "W128", halo=halo)

    assert_loaded(device, load(device, copy), copy)
