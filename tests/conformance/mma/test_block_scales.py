"""mxf8f6f4, mxf4 and NVFP4: where the scales lie, which bytes are selected, and what each code means.

The bytes and lanes that an instruction should not read hold random bits.
"""

import numpy as np
import pytest

from blackwell_cts.formats import float64
from blackwell_cts.marks import cases, marked, provisional, spec

from ..conjectures import SCALES_OF_LAYOUT_B
from ..measurements import MEASURED_ARITHMETIC, MEASURED_ON_GB300
from ..smoke import smoke_cases
from .grades import TCGEN05_MMA
from .launch import assert_only_d_changed, multiply
from .operands import every_value, exact_operands, zero_operands
from .program import ONE_STEP, SCALED, Program, instruction

pytestmark = [*TCGEN05_MMA, MEASURED_ON_GB300, MEASURED_ARITHMETIC]


@spec("ptx", "tcgen05-block-scaling")
@smoke_cases("layout=D-n=8-kind=mxf8f6f4", "layout=D-n=8-kind=mxf4")
@cases(
    {"layout": "D", "n": 8},
    {"layout": "D", "n": 104},
    {"layout": "D", "n": 128},
    {"layout": "D", "n": 256},
    {"layout": "A", "n": 16},
    {"layout": "A", "n": 192},
    marked({"layout": "B", "n": 128}, SCALES_OF_LAYOUT_B),
    marked({"layout": "B", "n": 256}, SCALES_OF_LAYOUT_B),
    kind=SCALED,
)
def test_each_row_of_a_and_b_has_its_own_scales(device, layout, n, kind):
    program = Program(instruction(kind, layout, n=n), steps=ONE_STEP)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-mma-scale-valid-vec-size")
@cases(
    {"kind": "mxf8f6f4", "scale": "ue8m0", "vector": ".scale_vec::1X"},
    {"kind": "mxf8f6f4", "scale": "ue8m0", "vector": ""},
    {"kind": "mxf4", "scale": "ue8m0", "vector": ".scale_vec::2X"},
    marked({"kind": "mxf4", "scale": "ue8m0", "vector": ""}, provisional("libraries name the vector size")),
    {"kind": "nvfp4", "scale": "ue8m0", "vector": ".scale_vec::2X"},
    marked({"kind": "nvfp4", "scale": "ue8m0", "vector": ".block32"}, provisional()),
    {"kind": "nvfp4", "scale": "ue8m0", "vector": ".scale_vec::4X"},
    {"kind": "nvfp4", "scale": "ue8m0", "vector": ".block16"},
    {"kind": "nvfp4", "scale": "ue4m3", "vector": ".scale_vec::4X"},
    marked({"kind": "nvfp4", "scale": "ue4m3", "vector": ".block16"}, pytest.mark.smoke),
)
def test_every_spelling_of_the_vector_size(device, kind, scale, vector):
    program = Program(instruction(kind, scale=scale), scale_vector=vector)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


def selectors(kind, a, b):
    """A row of `cases` for two scale ids. Compilers keep the two equal, and do not give mxf4nvf4 blocks of 32."""
    row = {"kind": kind, "a_byte": a, "b_byte": b}
    return row if a == b and kind != "nvfp4" else marked(row, provisional())


@spec("ptx", "tcgen05-mma-scale-factor-a")
@cases(
    *(selectors("mxf8f6f4", a, b) for a in range(4) for b in range(4)),
    *(selectors(kind, a, b) for kind in ("mxf4", "nvfp4") for a in (0, 2) for b in (0, 2)),
)
def test_the_selectors_name_the_first_byte_of_a_cell(device, kind, a_byte, b_byte):
    shape = instruction(kind, scale="ue8m0", scale_a_byte=a_byte, scale_b_byte=b_byte)
    program = Program(shape, steps=ONE_STEP, scale_vector=".block32")
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-block-scaling")
@cases(kind=SCALED, side="ab")
def test_every_finite_scale_code(device, kind, side):
    """Row i has code i, and the other operand's scale keeps the product a normal float32."""
    program = Program(instruction(kind, n=128), steps=ONE_STEP)
    x, values = zero_operands(program), every_value(program.instruction.scale)[:-1]
    x.a[..., 0], x.b[..., 0] = 1.5, 1
    coded, other = (x.scale_a, x.scale_b) if side == "a" else (x.scale_b, x.scale_a)

    for first in range(0, len(values), 128):
        coded[0] = np.resize(values[first:], 128)[:, None]
        other[0] = 16 if coded.astype(float64).min() < 1 else 1 / 16
        assert_only_d_changed(multiply(device, program, x), x.ab)
