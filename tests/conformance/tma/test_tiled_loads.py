"""Tiled loads. Every case also checks the bytes round the tile, and the count of bytes on the barrier."""

from dataclasses import replace

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.marks import cases, marked, needs, provisional, spec
from blackwell_cts.reference import tma
from blackwell_cts.reference.accumulation import TF32_DROPPED_BITS
from blackwell_cts.reference.tma_values import NUMBERS
from blackwell_cts.tensor_map import ENUMS

from .copies import FLOAT_TYPES, SWIZZLES, TYPES, elements, tiled
from .launch import assert_loaded, kernel, load

pytestmark = [pytest.mark.tma, provisional()]

DIMS, BOX, AT = (48, 7, 5, 4, 3), (16, 3, 2, 2, 2), (16, 2, 1, 1, 1)


@spec("ptx", "tensor-tiled-mode")
@cases(rank=[1, 2, 3, 4, 5], dtype=TYPES)
def test_a_box_arrives_packed_with_its_innermost_axis_first(device, rank, dtype):
    copy = tiled(dtype, DIMS[:rank], BOX[:rank], AT[:rank])

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "data-movement-and-conversion-instructions-cp-async-bulk-tensor")
@cases(rank=[1, 2, 3, 4, 5])
def test_the_destination_may_be_named_as_the_blocks_own(device, rank):
    copy = tiled("UINT16", DIMS[:rank], BOX[:rank], AT[:rank], offset=128)

    assert_loaded(device, load(device, copy, kernel(device, "tile.load_cta")), copy)


@spec("ptx", "tensor-swizzling-modes")
@cases(dtype=["UINT8", marked("BFLOAT16", pytest.mark.smoke), "FLOAT32", "FLOAT64"], span=[32, 64, 128])
def test_a_swizzle_moves_each_chunk_by_its_line(device, dtype, span):
    copy = tiled(dtype, (elements(256, dtype), 40), box=(elements(span, dtype), 33), at=(16, 3), swizzle=f"{span}B")

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-swizzling-modes")
@cases(span=[32, 64, 128], offset=[128, 256, 384, 512, 896])
def test_a_swizzle_follows_the_shared_address_not_the_tile(device, span, offset):
    copy = tiled("UINT8", (128, 20), box=(span, 17), swizzle=f"{span}B", offset=offset)

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-swizzling-modes")
@cases(*({"span": span, "row": row} for span in (32, 64, 128) for row in range(16, span, 16)), offset=[0, 384])
def test_a_row_narrower_than_the_swizzle(device, observe, span, row, offset):
    copy = tiled("UINT8", (128, 6, 4), box=(row, 5, 3), swizzle=f"{span}B", offset=offset)

    reading = assert_loaded(device, load(device, copy), copy)

    observe("narrow rows take a whole span", reading.narrow_rows_fill_span)


@spec("ptx", "tensor-tiled-mode-traversal-stride")
@cases(axis=[1, 2, 3, 4], step=[2, 3, 8], extent=[8, 9])
def test_an_element_stride_takes_every_nth_and_rounds_up(device, axis, step, extent):
    def along_axis(value, others):
        return (*others[:axis], value, *others[axis + 1 :])

    dims, box, steps = along_axis(11, (8, 3, 3, 3, 3)), along_axis(extent, (4, 2, 2, 2, 2)), along_axis(step, [1] * 5)
    copy = tiled("UINT32", dims, box, at=(4, 1, 1, 1, 1), element_strides=steps)

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-traversal-stride")
@cases(row=[-7, -6, -1, 5], swizzle=["NONE", "64B"])
def test_an_element_stride_counts_from_the_box_even_outside_the_tensor(device, row, swizzle):
    copy = tiled("UINT16", (32, 12), box=(32, 24), at=(0, row), element_strides=(1, 3), swizzle=swizzle)

    assert_loaded(device, load(device, copy), copy)


@spec("driver", "group__CUDA__TENSOR__MEMORY_1ga7c7d2aaac9e49294304e755e6f341d7")
@needs("tma_hopper_only")  # the driver's manual says that it is ignored; the ISA, that it must be 1
@cases(step=[2, 8])
def test_the_innermost_element_stride_is_ignored(device, step):
    copy = tiled("UINT16", (64, 8), box=(32, 4), element_strides=(step, 1))

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-dimension-size-format")
@cases(
    {"layout": "padded", "strides": (208, 2096)},
    {"layout": "permuted", "strides": (256, 64)},
    {"layout": "overlapping", "strides": (16, 48)},
    {"layout": "broadcast-rows", "strides": (0, 64)},
    {"layout": "broadcast-planes", "strides": (64, 0)},
    swizzle=["NONE", "64B"],
)
def test_strides_need_not_be_dense(device, layout, strides, swizzle):
    copy = tiled("UINT16", (32, 9, 4), box=(32, 8, 3), at=(8, 2, 1), strides=strides, swizzle=swizzle)

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-bounding-box")
@cases(address=[16, 48, 112], swizzle=["NONE", "128B"])
def test_a_tensor_needs_only_16_byte_alignment(device, address, swizzle):
    copy = tiled("FLOAT32", (36, 10), box=(32, 8), address=address, swizzle=swizzle)

    assert_loaded(device, load(device, copy), copy)


@spec("driver", "group__CUDA__TENSOR__MEMORY_1ga7c7d2aaac9e49294304e755e6f341d7")
@cases(promotion=ENUMS["l2_promotion"])
def test_l2_promotion_changes_no_byte(device, promotion):
    copy = tiled("UINT16", (72, 10), box=(24, 8), at=(56, 4), l2_promotion=promotion)

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-oob-access")
@cases(axis=[0, 1, 2, 3, 4], where=["before", "over-start", "over-end", "after", "lowest", "highest"])
def test_what_lies_outside_the_tensor_is_zero(device, axis, where):
    dims, box, half = (16, 3, 3, 3, 3), (8, 2, 2, 2, 2), (4, 1, 1, 1, 1)[axis]
    starts = {"before": -2 * half, "over-start": -half, "over-end": dims[axis] - half, "after": dims[axis]}
    start = (starts | {"lowest": -(2**31), "highest": 2**31 - 2 * half})[where]
    copy = tiled("UINT32", dims, box, at=[start if i == axis else 0 for i in range(5)])

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-oob-access")
@cases(dtype=["UINT8", "FLOAT16", "INT32", "UINT64"], swizzle=["NONE", *SWIZZLES])
def test_fill_starts_at_the_very_element_where_a_row_ends(device, dtype, swizzle):
    row = elements(32 if swizzle == "NONE" else int(swizzle[:-1]), dtype)
    copy = tiled(dtype, (row - 1, 5), box=(row, 9), at=(0, -2), swizzle=swizzle)

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-oob-access")
@pytest.mark.smoke
def test_the_barrier_counts_the_whole_box_when_half_is_fill(device):
    copy = tiled("BFLOAT16", (64, 8), box=(64, 16))

    assert tma.moved_bytes(copy) == 64 * 16 * 2, "the reference does not count the whole box"
    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-oob-access")
@cases(dtype=FLOAT_TYPES)
def test_nan_fill_is_a_nan_of_the_element_type(device, observe, dtype):
    copy = tiled(dtype, (13, 3), box=(16, 4), oob_fill="NAN")

    shared = load(device, copy)

    assert_loaded(device, shared, copy)
    observe("NaN fill", shared.view(NUMBERS[dtype])[13:14].tobytes()[::-1].hex())


@spec("ptx", "tensor-dimension-size-format")
@cases(dtype=["TFLOAT32", "TFLOAT32_FTZ"])
def test_tf32_loads_give_a_neighbouring_tf32(device, observe, dtype):
    kept = np.array([0, 0x2000, 0x7FE000, 0x3F800000, 0x3F802000, 0x3FFFE000, 0x7F7FE000, 0x7F800000], np.uint32)
    words = np.add.outer(np.append(kept, kept | 1 << 31), np.array([0, 1, 0xFFF, 0x1000, 0x1001, 0x1FFF], "u4")).ravel()
    copy = replace(tiled(dtype, [words.size], [words.size], address=0), memory=words.view(np.uint8))

    shared = load(device, copy)

    assert_loaded(device, shared, copy)
    got, values = shared.view(np.uint32)[: words.size], words.view(np.float32)
    normal = np.isfinite(values) & (np.abs(values) >= np.finfo(np.float32).smallest_normal)
    steps = (got >> TF32_DROPPED_BITS) - (words >> TF32_DROPPED_BITS)
    assert np.isin(steps[normal], (0, 1)).all(), "not within one tf32 step"
    observe("tf32 rounds as on Hopper", np.array_equal(shared, tma.load(copy).bytes))


@spec("ptx", "tensor-dimension-size-format")
@cases(dtype=["FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"])
def test_subnormals_and_nans_are_copied_bit_for_bit(device, dtype):
    size = NUMBERS[dtype].itemsize
    top = 1 << 8 * size - 1
    special = np.array([0, 1, 3, top, top + 1, top - 1, top - 2, 2 * top - 1], f"u{size}")
    copy = replace(tiled(dtype, [8], [8], address=0), memory=special.view(np.uint8))

    assert_same_bits(load(device, copy).view(special.dtype)[:8], special)


@spec("ptx", "tensor-tiled-mode-bounding-box")
@cases(axis=[0, 1, 2, 3, 4])
def test_a_box_may_be_256_along_any_axis(device, axis):
    box = [256 if i == axis else extent for i, extent in enumerate((16, 1, 1, 1, 1))]
    copy = tiled("UINT8", box, box)

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "tensor-tiled-mode-bounding-box")
@cases({"row": 1024, "swizzle": "NONE"}, {"row": 128, "swizzle": "128B"})
def test_the_largest_box_that_fits_in_shared_memory(device, row, swizzle):
    kibibytes = device.max_shared // 1024 - 1
    box = (row // 4, 1024 // row, kibibytes)
    copy = tiled("UINT32", box, box, swizzle=swizzle)
    copy = replace(copy, window=copy.window[: kibibytes * 1024])

    assert_loaded(device, load(device, copy), copy)
