"""A in TMEM, and `.ashift`, which moves it."""

import numpy as np

from blackwell_cts.marks import cases, marked, spec
from blackwell_cts.reference.tmem_operands import shifted_down

from ..conjectures import ASHIFT, NARROW_A_IN_TMEM
from ..measurements import MEASURED_ARITHMETIC, MEASURED_ON_B200, MEASURED_ON_GB300, MEASURED_WS
from .grades import TCGEN05_MMA, WS_LAYOUTS
from .images import Images
from .launch import assert_only_d_changed, multiply
from .operands import exact_operands
from .program import I8, SCALED, UNSCALED, InTmem, Program, Step, instruction

pytestmark = [*TCGEN05_MMA, MEASURED_ON_GB300, MEASURED_ON_B200, MEASURED_WS, MEASURED_ARITHMETIC]


@spec("ptx", "tcgen05-data-path-layout-organization")
@cases(kind=UNSCALED, layout=[*"ABDF", *WS_LAYOUTS])
def test_a_lies_in_the_lanes_of_its_rows(device, kind, layout):
    program = Program(instruction(kind, layout), InTmem())
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-matrix-layout-organization")
@cases(layout="AD")
def test_b_may_be_transposed(device, layout):
    program = Program(instruction("bf16", layout, n=128, b_major="MN"), InTmem())
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-packing-formats-mxf4-tmem")
@cases(kind=SCALED, layout="DA")
def test_with_block_scales(device, kind, layout):
    program = Program(instruction(kind, layout), InTmem())
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-packing-formats-mxf8f6f4-tmem")
@NARROW_A_IN_TMEM
@cases(kind=["f8f6f4", "mxf8f6f4"])
def test_a_4_bit_element_is_in_the_middle_of_its_byte(device, kind):
    program = Program(instruction(kind, a="e2m1"), InTmem())
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-packing-formats-mxf8f6f4-tmem")
@NARROW_A_IN_TMEM
@cases(kind=["f8f6f4", "mxf8f6f4"], a=["e2m3", "e3m2"])
def test_a_6_bit_element_has_a_byte_of_its_own(device, kind, a):
    """The element is in bits 0 to 5, where tcgen05.cp puts it."""
    program = Program(instruction(kind, a=a), InTmem())
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@ASHIFT
@spec("ptx", "tcgen05-mma-instructions-mma")
@cases(
    {"kind": "tf32", "layout": "D", "qualifiers": ".ashift"},
    {"kind": "bf16", "layout": "D", "qualifiers": ".ashift.collector::a::discard"},
    {"kind": "bf16", "layout": "A", "qualifiers": ".ashift"},
    {"kind": "bf16", "layout": "B", "qualifiers": ".ashift"},
    {"kind": "f8f6f4", "layout": "D", "qualifiers": ".ashift"},
    marked({"kind": "i8", "layout": "D", "qualifiers": ".ashift"}, *I8.marks),
)
def test_ashift_moves_a_by_one_row_after_the_multiply(device, kind, layout, qualifiers):
    """A's other slice, in the next columns, must stay where it is."""
    program = Program(instruction(kind, layout), InTmem(), steps=(Step(0, 0, qualifiers), Step(0, 1, qualifiers)))
    x = exact_operands(program)

    result = multiply(device, program, x)

    total = x.c.astype(np.float64)
    for step in program.steps:
        total += x.product(step.a, step.b)
        x.a[0] = shifted_down(x.a[0])
    assert_only_d_changed(result, total, before=Images(program, x).tmem)


@ASHIFT
@spec("ptx", "tcgen05-mma-instructions-mma-sp")
def test_ashift_moves_the_stored_half_of_a_sparse_a(device):
    """Every row has the same metadata, so that it cannot matter whether that moves too."""
    program = Program(instruction("bf16", sparse=True), InTmem(), steps=(Step(0, 0, ".ashift"), Step(0, 1)))
    x = exact_operands(program)
    x.metadata[:] = 0b1101

    result = multiply(device, program, x)

    first = x.product(0, 0)
    x.a[0] = shifted_down(x.a[0])
    assert_only_d_changed(result, x.c + first + x.product(0, 1), before=Images(program, x).tmem)


@ASHIFT
@spec("ptx", "tcgen05-mma-instructions-mma")
def test_ashift_may_come_with_the_last_use_of_a_collector(device):
    steps = Step(0, 0, ".collector::a::fill"), Step(0, 1, ".ashift.collector::a::lastuse")
    program = Program(instruction("bf16"), InTmem(), steps=steps)
    x = exact_operands(program)

    result = multiply(device, program, x)

    total = x.c + x.product(0, 0) + x.product(0, 1)
    x.a[0] = shifted_down(x.a[0])
    assert_only_d_changed(result, total, before=Images(program, x).tmem)
