"""Copies that the ISA forbids. Hopper faults on each; another GPU may do anything, but must work afterwards."""

from dataclasses import replace

import pytest

from blackwell_cts import KernelFault
from blackwell_cts.marks import cases, needs, provisional, spec

from .copies import im2col, tiled
from .launch import assert_loaded, copy_params, encode, kernel, load, reduce, run_load, store

pytestmark = [
    pytest.mark.tma,
    pytest.mark.fault,
    pytest.mark.one_copy,
    provisional(),
    spec("ptx", "data-movement-and-conversion-instructions-tensor-copy-restrictions"),
]

BOX = tiled("UINT8", (64, 8), box=(32, 4))
COLUMN = im2col("UINT8", (16, 6, 2), channels=16, pixels=8)


def load_changed(device, at=BOX.at, **fields):
    """A load of BOX with changes that the reference could not describe."""
    tensor_map = encode(device, replace(BOX.map, **fields), device.array(BOX.memory))
    run_load(kernel(device, "tile.load"), [tensor_map], copy_params(BOX.window.size, 0, 128, at), BOX.window)


MISUSES = {
    "coordinate-off-16-bytes": lambda device: load_changed(device, at=(8, 0)),
    "wrong-rank": lambda device: load_changed(device, at=(0, 0, 0)),
    "tile-off-128-bytes": lambda device: load(device, replace(BOX, offset=64)),
    "store-below-zero": lambda device: store(device, replace(BOX, at=(0, -1))),
    "add-on-bytes": lambda device: reduce(device, BOX, "add"),
    "tiled-load-of-im2col-map": lambda device: load(device, COLUMN, kernel(device, "tile.load")),
    "im2col-from-before-its-box": lambda device: load(device, replace(COLUMN, at=(0, -1, 0))),
    "im2col-store-with-padding": lambda device: store(
        device, replace(COLUMN, map=replace(COLUMN.map, lower_corner=[-1]))
    ),
}


@cases(misuse=MISUSES)
def test_a_misuse_harms_only_its_own_launch(device, observe, misuse):
    try:
        MISUSES[misuse](device)
        faulted = False
    except KernelFault:
        faulted = True

    observe("faults", faulted)
    assert faulted or not device.has("tma_hopper_only"), "Hopper is known to fault here, and did not"
    assert_loaded(device, load(device, BOX), BOX)


@needs("tma_hopper_only")
def test_an_extent_above_2_to_the_31_is_encoded_but_faults(device):
    load_changed(device, dims=(64, 2**31))

    with pytest.raises(KernelFault):
        load_changed(device, dims=(64, 2**31 + 1))
