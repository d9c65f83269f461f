"""A and B in SMEM: each major axis, each swizzle, and each field of the descriptor."""

import pytest

from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..measurements import MEASURED_ARITHMETIC, MEASURED_ON_GB300
from .grades import TCGEN05_MMA, WS_LAYOUTS
from .launch import assert_only_d_changed, multiply
from .operands import exact_operands
from .program import I8, ONE_STEP, InShared, Program, along_k, instruction

pytestmark = [*TCGEN05_MMA, MEASURED_ON_GB300, MEASURED_ARITHMETIC]

SWIZZLES = ["NONE", "32B", "64B", "128B"]


@spec("ptx", "tcgen05-canonical-layouts")
@cases(kind=["bf16", "tf32", "f8f6f4", "nvfp4"], swizzle=SWIZZLES)
def test_k_major(device, kind, swizzle):
    """Four steps of 32 bytes cross the widest span, as a loop over K does."""
    program = Program(instruction(kind, n=32), InShared(swizzle), InShared(swizzle), steps=along_k(4))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-packing-formats-mxf8f6f4-smem")
@cases(swizzle=SWIZZLES)
def test_padded_4_and_6_bit_elements_are_swizzled_like_bytes(device, swizzle):
    program = Program(instruction("f8f6f4", a="e2m1", b="e3m2"), InShared(swizzle), InShared(swizzle), along_k(4))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-canonical-layouts")
@cases(
    *({"kind": kind, "swizzle": swizzle} for kind in ("bf16", "f8f6f4") for swizzle in SWIZZLES),
    {"kind": "tf32", "swizzle": "128B_ATOM_32B"},
    {"kind": "mxf8f6f4", "swizzle": "128B"},
    marked({"kind": "i8", "swizzle": "64B"}, needs("tcgen05_i8")),
    transposed="ab",
)
def test_mn_major(device, kind, swizzle, transposed):
    shape = instruction(kind, n=128, **{f"{transposed}_major": "MN"})
    program = Program(shape, **{transposed: InShared(swizzle)})
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-transpose-and-negate-operations")
@cases(layout=[*"ABDF", *WS_LAYOUTS])
def test_both_operands_mn_major_in_each_layout(device, layout):
    shape = instruction("bf16", layout, n=128, a_major="MN", b_major="MN")
    program = Program(shape, InShared("64B"), InShared("128B"))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-transpose-and-negate-operations")
@cases({"layout": "D", "n": 16}, {"layout": "D", "n": 240}, {"layout": "A", "n": 32}, kind=["f8f6f4", I8])
def test_a_transposed_8_bit_b_comes_in_steps_of_16(device, layout, n, kind):
    program = Program(instruction(kind, layout, n=n, b_major="MN"), b=InShared("NONE"), steps=ONE_STEP)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


# LBO and SBO: atoms that adjoin along K, along M or N, and along neither.
UNEQUAL_OFFSETS = [(128, 256), (2048, 128), marked((144, 336), provisional("libraries keep atoms 128-byte aligned"))]


def unswizzled(major, side, where):
    return Program(instruction("bf16", n=128, **{f"{side}_major": major}), steps=ONE_STEP, **{side: where})


@spec("ptx", "tcgen05-leading-dimension-byte-offset")
@cases(major=["K", "MN"], side="ab", offsets=UNEQUAL_OFFSETS)
def test_unswizzled_operands_follow_both_offsets(device, major, side, offsets):
    program = unswizzled(major, side, InShared("NONE", offsets))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-stride-dimension-byte-offset")
@cases(major=["K", "MN"], side="ab")
def test_swapping_the_two_offsets_gives_another_result(device, major, side):
    right = unswizzled(major, side, InShared("NONE", (128, 256)))
    swapped = unswizzled(major, side, InShared("NONE", (128, 256), described_offsets=(256, 128)))
    x = exact_operands(right)

    assert_only_d_changed(multiply(device, right, x), x.c + x.ab)
    assert not multiply(device, swapped, x).holds(x.c + x.ab), "swapping the two offsets changed nothing"


@spec("ptx", "tcgen05-stride-dimension-byte-offset")
@cases(
    {"major": "K", "swizzle": "32B", "offsets": (16, 768)},
    {"major": "K", "swizzle": "128B", "offsets": (16, 3072)},
    {"major": "MN", "swizzle": "64B", "offsets": (512, 3072)},
    {"major": "MN", "swizzle": "128B", "offsets": (1024, 4096)},
    {"major": "MN", "swizzle": "128B", "offsets": (5120, 2048)},
)
def test_swizzled_atoms_need_not_adjoin(device, major, swizzle, offsets):
    where = InShared(swizzle, offsets)
    program = Program(instruction("bf16", n=128, a_major=major, b_major=major), where, where)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-shared-memory-descriptor")
@cases(
    marked({"swizzle": "NONE", "start": 16}, provisional()),
    {"swizzle": "32B", "start": 256},
    {"swizzle": "64B", "start": 512},
    marked({"swizzle": "128B", "start": 192 * 1024}, pytest.mark.smoke),
)
def test_a_matrix_may_start_wherever_its_pattern_does(device, swizzle, start):
    program = Program(instruction("bf16"), b=InShared(swizzle, start=start), steps=ONE_STEP)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@provisional("no library sets the base offset")
@spec("ptx", "tcgen05-shared-memory-descriptor")
@cases(base_offset=[1, 4, 7])
def test_the_base_offset_says_where_an_unaligned_pattern_starts(device, base_offset):
    where = InShared("128B", start=128 * base_offset, base_offset=base_offset)
    program = Program(instruction("bf16"), where, where)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)
