"""The model refuses illegal uses of sm_103a's own instructions."""

from dataclasses import replace

import pytest

from blackwell_cts import KernelFault, open_device, tensor_map_rules
from blackwell_cts.descriptors import InstructionDescriptor, SharedDescriptor
from conformance.conjectures import DRIVER_REFUSES
from conformance.mma.program import InShared
from conformance.mma.test_k96 import k96
from conformance.tma import test_encoders, test_store_48b
from conformance.tma.copies import tiled
from conformance.tma.edited_maps import load_edited
from conformance.tma.test_swizzle_96b import TO_96B

from .model.tensor_core.test_tcgen05_mma import flip, one_step, refusal, run


@pytest.fixture(scope="module")
def device():
    with open_device("model:sm_103a") as model:
        yield model


ABSOLUTE = k96("nvfp4", a=InShared(tiles=(0, 1)), b=InShared(tiles=(0, 1)))


@pytest.mark.parametrize(
    ("program", "builder", "bits", "saying"),
    [
        (one_step("mxf8f6f4"), InstructionDescriptor, 1 << 31, "reserved"),
        (one_step("nvfp4", sparse=True), InstructionDescriptor, 1 << 31, "must be dense"),
        (one_step("nvfp4", "B"), InstructionDescriptor, 1 << 31, "M is 128"),
        (k96("nvfp4"), InstructionDescriptor, 1 << 29, "misaligned"),
        (ABSOLUTE, SharedDescriptor, 6 << 61, "needs the 128B swizzle"),
        (ABSOLUTE, SharedDescriptor, 1 << 49, "base offset of 0"),
        (one_step("bf16", b_major="MN"), SharedDescriptor, 1 << 52, "both be K-major"),
    ],
)
def test_an_illegal_descriptor(device, monkeypatch, program, builder, bits, saying):
    flip(monkeypatch, builder, bits)
    with refusal(saying):
        run(device, program)


BOX = tiled("UINT8", (256, 4, 4), (96, 2, 2))
SIXES = test_store_48b.sixes()


@pytest.mark.parametrize(
    ("copy", "edits", "saying"),
    [
        (BOX, [*TO_96B, ("box", 0, 112)], "at most 96"),
        (BOX, [*TO_96B, ("interleave", 0, 1)], "cannot be interleaved"),
        (replace(BOX, map=replace(BOX.map, swizzle="128B_ATOM_32B")), TO_96B, "atomicity of 16B"),
        (SIXES, TO_96B, "swizzle=96B must be one of"),
        (SIXES, [("box", 0, 64)], "must be 128"),
        (replace(SIXES, at=(64, 0)), [("box", 0, 128)], "not a multiple of 128"),
    ],
)
def test_an_illegal_load(device, copy, edits, saying):
    with pytest.raises(KernelFault, match=saying):
        load_edited(device, copy, copy.map, edits)


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        ({"row": 192}, "must be 64 or 128"),
        ({"width": 224}, r"dims\[0\]=224 must be a multiple of 64"),
        ({"x": 32}, "coordinate 32 is not on a 16-byte boundary"),
        ({"address": 8}, "must be a multiple of 16"),
    ],
)
def test_an_illegal_6_bit_store(device, fields, saying):
    with pytest.raises(KernelFault, match=saying):
        test_store_48b.store(device, test_store_48b.sixes(**fields))


def test_that_a_driver_refuses_the_map_of_a_legal_store_is_only_a_conjecture():
    """The driver's manual forbids four things that the ISA allows of a 6-bit store on sm_103a."""
    tests = test_encoders.test_a_rule_of_all_three_encoders, test_encoders.test_a_rule_of_the_tiled_and_im2col_encoders
    tables = [mark.args for test in tests for mark in test.pytestmark if mark.name == "parametrize"]
    contradicted = {}
    for rule in (rule for names, rules in tables if "past" in names for rule in rules):
        field, _, past, given = rule.values
        fields = test_encoders.legal("tiled", **given | {field: past})
        if fields.dtype == "16U6_ALIGN16B" and not tensor_map_rules.violations(fields, "sm_103a", group=64):
            contradicted[field] = DRIVER_REFUSES in rule.marks

    assert contradicted == dict.fromkeys(["address", "strides_0", "dims_0", "row"], True)
