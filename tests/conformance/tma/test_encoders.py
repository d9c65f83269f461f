"""The driver's three encoders: each rule at its limit and one past it, with every other rule kept."""

from dataclasses import replace

import numpy as np
import pytest

from blackwell_cts import TensorMapError
from blackwell_cts.marks import cases, marked, needs, provisional, spec
from blackwell_cts.tensor_map import Im2col, Im2colWide, Tiled

from ..conjectures import DRIVER_REFUSES
from .copies import FLOAT_TYPES, TYPES
from .launch import encode

pytestmark = [pytest.mark.tma, provisional(), spec("driver", "group__CUDA__TENSOR__MEMORY")]

ENCODERS = cases(encoder=["tiled", "im2col", marked("wide", needs("tma_im2col_w"))])
PACKED = needs("tma_packed_types"), DRIVER_REFUSES


def legal(encoder, rank=3, row=16, **changes):
    """A legal map but for `changes`. `row` is the box's innermost extent; "dims_1" changes `dims[1]`."""
    axes = max(rank - 2, 0)
    kind, own = {
        "tiled": (Tiled, {"box": [row, 2, 2, 2, 2, 2][:rank]}),
        "im2col": (Im2col, {"lower_corner": [0] * axes, "upper_corner": [0] * axes, "channels": row, "pixels": 8}),
        "wide": (Im2colWide, {"lower_corner": 0, "upper_corner": 0, "channels": row, "pixels": 8, "swizzle": "128B"}),
    }[encoder]
    dims, strides = [256, 4, 4, 4, 4, 4][:rank], [2048 * 4**axis for axis in range(rank - 1)]
    fields = {"address": 0, "dtype": "UINT8", "dims": dims, "strides": strides, "element_strides": [1] * rank, **own}
    for name, value in changes.items():
        if name[-1].isdigit():
            fields[name[:-2]][int(name[-1])] = value
        else:
            fields[name] = value
    return kind(**fields)


def accepts(device, fields):
    """Whether the encoder takes the map. Only CUDA_ERROR_INVALID_VALUE is a refusal; any other error fails the case."""
    try:
        encode(device, fields, device.empty(1024, np.uint8))
    except TensorMapError:
        return False
    return True


def rule(field, limit, past, *marks, **given):
    return marked({"field": field, "limit": limit, "past": past, "given": Given(given)}, *marks)


class Given(dict):
    def __str__(self):
        return ",".join(f"{name}:{value}" for name, value in self.items()) or "nothing"


def assert_limit(device, encoder, field, limit, past, given):
    __tracebackhide__ = True
    assert accepts(device, legal(encoder, **given | {field: limit})), f"{field}={limit} was refused"
    assert not accepts(device, legal(encoder, **given | {field: past})), f"{field}={past} was accepted"


@ENCODERS
@cases(
    rule("rank", 5, 6),
    rule("address", 16, 8),
    *(rule(f"dims_{axis}", 1, 0) for axis in (0, 1, 2)),
    *(rule(f"dims_{axis}", 2**32, 2**32 + 1) for axis in (0, 2)),
    *(rule(f"strides_{axis}", 2**16 + 16, 2**16 + 8) for axis in (0, 1)),
    rule("strides_1", 2**40 - 16, 2**40),
    *(rule(f"element_strides_{axis}", *bounds) for axis in (1, 2) for bounds in [(1, 0), (8, 9)]),
    *(rule("row", span, span + 16, swizzle=f"{span}B") for span in (64, 128)),
    rule("row", 16, 18, swizzle="128B", dtype="FLOAT64"),
    *(rule("oob_fill", "NONE", "NAN", dtype=dtype) for dtype in TYPES if dtype not in FLOAT_TYPES),
    *(rule("dtype", dtype, "UINT32", oob_fill="NAN") for dtype in FLOAT_TYPES),
    rule("row", 128, 144, needs("tma_atom_swizzle"), DRIVER_REFUSES, swizzle="128B_ATOM_32B"),
    rule("dims_0", 258, 257, *PACKED, dtype="16U4_ALIGN8B", row=128),
    rule("oob_fill", "NONE", "NAN", *PACKED, dtype="16U4_ALIGN8B", row=128),
    *(
        rule(*limits, *PACKED, dtype=dtype, row=128)
        for dtype in ("16U4_ALIGN16B", "16U6_ALIGN16B")
        for limits in [
            ("address", 32, 16),
            ("strides_0", 2048 + 32, 2048 + 16),
            ("dims_0", 384, 320),
            ("row", 128, 64),
            ("swizzle", "128B", "128B_ATOM_32B_FLIP_8B"),
            ("oob_fill", "NONE", "NAN"),
        ]
    ),
)
def test_a_rule_of_all_three_encoders(device, encoder, field, limit, past, given):
    assert_limit(device, encoder, field, limit, past, given)


@cases(encoder=["tiled", "im2col"])
@cases(
    rule("rank", 3, 2, interleave="16B"),
    rule("address", 32, 16, interleave="32B", swizzle="32B"),
    *(rule(f"strides_{axis}", 2**16 + 32, 2**16 + 16, interleave="32B", swizzle="32B") for axis in (0, 1)),
    *(rule("element_strides_0", *bounds, interleave="16B") for bounds in [(1, 0), (8, 9)]),
    rule("row", 32, 48, swizzle="32B"),
    rule("row", 256, 272),
    rule("interleave", "16B", "NONE", swizzle="32B", row=64),
    rule("interleave", "NONE", "16B", *PACKED, dtype="16U6_ALIGN16B", row=128),
)
def test_a_rule_of_the_tiled_and_im2col_encoders(device, encoder, field, limit, past, given):
    assert_limit(device, encoder, field, limit, past, given)


@cases(
    rule("rank", 1, 0),
    rule("dims_1", 2**32, 2**32 + 1),
    rule("row", 16, 0),
    rule("row", 16, 8),
    rule("row", 2, 1, dtype="UINT64"),
    *(rule(f"box_{axis}", *bounds, rank=5) for axis in (1, 2, 3, 4) for bounds in [(1, 0), (256, 257)]),
)
def test_a_rule_of_the_tiled_encoder(device, field, limit, past, given):
    assert_limit(device, "tiled", field, limit, past, given)


@cases(
    rule("rank", 3, 2),
    rule("pixels", 1024, 1025),
    rule("lower_corner_0", 3, 4),
    rule("upper_corner_1", -3, -4, rank=4),
    *(
        rule(f"{corner}_corner_{rank - 3}", *bounds, rank=rank, **{f"dims_{rank - 2}": 2 * limit})
        for rank, limit in [(3, 32768), (4, 128), (5, 16)]
        for corner in ("lower", "upper")
        for bounds in [(-limit, -limit - 1), (limit - 1, limit)]
    ),
)
def test_a_rule_of_the_im2col_encoder(device, field, limit, past, given):
    assert_limit(device, "im2col", field, limit, past, given)


@needs("tma_im2col_w")
@cases(
    rule("rank", 3, 2),
    rule("pixels", 1024, 1025),
    rule("lower_corner", 3, 4),
    *(
        rule(f"{corner}_corner", *bounds, dims_1=65536)
        for corner in ("lower", "upper")
        for bounds in [(-32768, -32769), (32767, 32768)]
    ),
)
def test_a_rule_of_the_wide_encoder(device, field, limit, past, given):
    assert_limit(device, "wide", field, limit, past, given)


UNDOCUMENTED = cases(
    {"encoder": "tiled", "field": "box_2", "limit": 228, "past": 229, "given": Given(row=256, box_1=4)},
    {"encoder": "im2col", "field": "pixels", "limit": 912, "past": 913, "given": Given(row=256)},
    {"encoder": "tiled", "field": "row", "limit": 16, "past": 8, "given": Given(interleave="16B")},
    {"encoder": "im2col", "field": "row", "limit": 16, "past": 8, "given": Given()},
    {"encoder": "tiled", "field": "element_strides_0", "limit": 8, "past": 9, "given": Given()},
    {"encoder": "im2col", "field": "dims_1", "limit": 2**31 - 1, "past": 2**31, "given": Given()},
    {"encoder": "tiled", "field": "dtype", "limit": "UINT8", "past": "16U4_ALIGN8B", "given": Given(row=128)},
    {"encoder": "tiled", "field": "swizzle", "limit": "128B", "past": "128B_ATOM_32B", "given": Given()},
)


@needs("tma_hopper_only")
@UNDOCUMENTED
def test_a_rule_that_only_hoppers_driver_is_known_to_have(device, encoder, field, limit, past, given):
    assert_limit(device, encoder, field, limit, past, given)


@pytest.mark.observed
@UNDOCUMENTED
def test_whether_this_driver_shares_such_a_rule(device, observe, encoder, field, limit, past, given):
    observe("accepted", [accepts(device, legal(encoder, **given | {field: value})) for value in (limit, past)])


@pytest.mark.observed
@cases(encoder=["tiled", "im2col"])
@cases(
    *({"broken": Given(interleave="32B", swizzle=swizzle)} for swizzle in ("NONE", "64B", "128B")),
    *({"broken": Given({f"strides_{axis}": stride})} for axis in (0, 1) for stride in (0, 16)),
)
def test_a_documented_rule_that_drivers_do_not_enforce(device, observe, encoder, broken):
    observe("accepted", accepts(device, legal(encoder, **broken)))


@pytest.mark.observed
@needs("tma_im2col_w")
@cases(
    *({"given": Given(swizzle=swizzle)} for swizzle in ("NONE", "32B")),
    {"given": Given(mode="W128", pixels=1025)},
    {"given": Given(rank=5, lower_corner=-32768)},
)
def test_the_wide_encoder_where_driver_580_departs_from_its_manual(device, observe, given):
    observe("accepted", accepts(device, legal("wide", **given)))


@pytest.mark.smoke
def test_a_refusal_names_the_field_its_value_and_the_rule(device):
    with pytest.raises(TensorMapError, match=r"strides\[0\]=120 must be a multiple of 16 bytes"):
        device.tensor_map(device.empty((8, 60), np.float16), box=(8, 32))


def test_a_replaced_address_must_be_16_byte_aligned(device):
    address = device.empty(1024, np.uint8).address
    tensor_map = device.encode(replace(legal("tiled"), address=address))

    assert bytes(device.replace_address(tensor_map, address + 16)) != bytes(tensor_map), "the map did not change"
    with pytest.raises(TensorMapError, match="multiple of 16"):
        device.replace_address(tensor_map, address + 8)
