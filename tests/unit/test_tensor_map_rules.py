from dataclasses import replace

import numpy as np
import pytest

from blackwell_cts import TensorMapError
from blackwell_cts.tensor_map import Im2col, Tiled
from blackwell_cts.tensor_map_rules import address_violations, check_expressible, violations

TENSOR = {"address": 1024, "dtype": "FLOAT16", "dims": [64, 8, 2], "strides": [128, 1024], "element_strides": [1, 1, 1]}
TILED = Tiled(**TENSOR, box=[64, 8, 1])
IM2COL = Im2col(**TENSOR, lower_corner=[0], upper_corner=[0], channels=64, pixels=8)


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        (replace(TILED, swizzle="128b"), "swizzle='128b' must be one of 'NONE', '32B'"),
        (replace(TILED, dtype=np.float16), "dtype=.* must be one of"),
        (replace(TILED, strides=[2, 128, 1024]), "rank 3 takes 2 .the innermost axis has no stride"),
        (replace(TILED, box=[64, 8]), "has 2 entries, but rank 3 takes 3"),
        (replace(TILED, box=64), "box=64 must be a list"),
        (replace(TILED, dims=64), "dims=64 must be a list"),
        (replace(TILED, box=[64, 8.0, 1]), r"box\[1\]=8.0 must be an integer"),
        (replace(TILED, box=[2**32 + 64, 8, 1]), "does not fit its C type"),
        (replace(TILED, strides=[-128, 1024]), r"strides\[0\]=-128 does not fit"),
        (replace(TILED, address=None), "address=None must be an integer"),
        (replace(IM2COL, lower_corner=[0, 0]), "rank 3 takes 1"),
        (replace(IM2COL, upper_corner=[2**31]), "does not fit its C type"),
    ],
)
def test_what_cannot_be_passed_to_the_driver_is_named(fields, saying):
    with pytest.raises(TensorMapError, match=saying):
        check_expressible(fields)


@pytest.mark.parametrize("fields", [TILED, IM2COL, replace(TILED, dims=np.array([64, 8, 2], np.uint8))])
def test_a_legal_map_breaks_nothing(fields):
    check_expressible(fields)

    assert violations(fields, "sm_90a") == []


def test_each_broken_rule_has_its_own_line():
    broken = replace(TILED, address=8, box=[64, 300, 1], swizzle="64B")

    assert violations(broken, "sm_90a") == [
        "address=0x8 must be a multiple of 16",
        "box[1]=300 must be 1 to 256",
        "box[0]=64 is 128 bytes, which must be at most 64 with swizzle=64B",
    ]


def test_a_missing_feature_is_named_only_where_it_is_missing():
    atoms = replace(TILED, swizzle="128B_ATOM_32B")

    assert violations(atoms, "sm_90a") == ["swizzle=128B_ATOM_32B needs tma_atom_swizzle, which sm_90a lacks"]
    assert violations(atoms, "sm_100a") == []


@pytest.mark.parametrize(
    ("address", "refused"), [(0, True), (8, True), (16, False), (2**57 - 16, False), (2**57, True)]
)
def test_a_replaced_address(address, refused):
    assert bool(address_violations(address)) == refused
