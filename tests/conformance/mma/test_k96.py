"""sm_103a's K=96 for the 4-bit kinds: rows of 48 bytes, three or six scales to a row, and the absolute LBO.

The bytes and lanes that an instruction should not read hold random bits.
"""

import pytest

from blackwell_cts.compare import assert_within
from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..measurements import MEASURED_K96, MEASURED_ON_GB300
from .arithmetic import any_order_bound, exact_sum, follows_published_rule, inexact_operands
from .grades import TCGEN05_MMA
from .launch import assert_only_d_changed, multiply
from .operands import exact_operands
from .program import ONE_STEP, InShared, Program, along_k, instruction

pytestmark = [*TCGEN05_MMA, MEASURED_ON_GB300, MEASURED_K96, needs("tcgen05_k96")]

# Each way to scale: the kind, the scales' type, and the elements to a scale.
SCALINGS = {
    "nvfp4": ("nvfp4", "ue4m3", ".block16"),
    "ue8m0_block16": ("nvfp4", "ue8m0", ".block16"),
    "ue8m0_block32": ("nvfp4", "ue8m0", ".block32"),
    "mxf4": ("mxf4", "ue8m0", ".block32"),
}
MXF4 = marked("mxf4", provisional("CUTLASS spells blocks of 32 as kind::mxf4nvf4"))
OTHER_N = provisional("the ISA gives one layout up to N=128 and one above, and each is shown for other N")


def k96(scaling, layout="D", n=64, selectors=(0, 0), **options):
    kind, scale, vector = SCALINGS[scaling]
    a_byte, b_byte = selectors
    shape = instruction(kind, layout, n=n, scale=scale, scale_a_byte=a_byte, scale_b_byte=b_byte, k96=True)
    return Program(shape, scale_vector=vector, **{"steps": ONE_STEP} | options)


def assert_adds_the_product(device, program):
    __tracebackhide__ = True
    x = exact_operands(program)
    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-mma-scale-factor-b-layout-block16-k96")
@cases(
    {"layout": "D", "n": 128},
    {"layout": "D", "n": 256},
    marked({"layout": "A", "n": 16}, OTHER_N),
    marked({"layout": "A", "n": 144}, OTHER_N),
    {"layout": "A", "n": 192},
    scaling=["nvfp4", "ue8m0_block32", MXF4],
)
def test_a_rows_scales_go_on_in_a_second_cell(device, layout, n, scaling):
    """From byte 2, three scales need the second cell as six do."""
    assert_adds_the_product(device, k96(scaling, layout, n, selectors=(2, 2)))


@spec("ptx", "tcgen05-matrix-shape")
@pytest.mark.exhaustive
@OTHER_N
@cases(layout="DA", n=range(16, 257, 16), scaling=["nvfp4", "mxf4"])
def test_every_n(device, layout, n, scaling):
    assert_adds_the_product(device, k96(scaling, layout, n, selectors=(2, 2)))


def selectors_of_three(a, b):
    """A row of `cases` for the scale ids of A and B. CUTLASS keeps the two equal."""
    marks = [provisional()] * (a != b) + [pytest.mark.exhaustive] * (b not in (a, 3 - a))
    return marked({"scaling": "ue8m0_block32", "selectors": (a, b)}, *marks)


@spec("ptx", "tcgen05-mma-scale-factor-a-layout-block32-k96")
@cases(
    *(selectors_of_three(a, b) for a in range(4) for b in range(4)),
    *({"scaling": "nvfp4", "selectors": (a, b)} for a in (0, 2) for b in (0, 2)),
    {"scaling": "ue8m0_block16", "selectors": (0, 2)},
)
def test_the_selectors_name_the_byte_of_the_first_scale(device, scaling, selectors):
    assert_adds_the_product(device, k96(scaling, selectors=selectors))


@spec("ptx", "tcgen05-leading-dimension-byte-offset-relative-offset")
@cases(swizzle=["NONE", "128B"])
def test_rows_of_48_bytes_with_a_relative_lbo(device, swizzle):
    """Three core matrices, an LBO apart; or two slices that share the 128 bytes of a span."""
    where = InShared(swizzle)

    assert_adds_the_product(device, k96("nvfp4", a=where, b=where, steps=along_k(2)))


@spec("ptx", "tcgen05-leading-dimension-byte-offset-absolute-address")
@cases(
    {"layout": "D", "absolute": "a", "tiles": (0, 1, 3)},
    {"layout": "D", "absolute": "b", "tiles": (0, 1, 3)},
    {"layout": "A", "absolute": "ab", "tiles": (0, 2, 3)},
    marked({"layout": "D", "absolute": "ab", "tiles": (3, 2, 0)}, provisional("the witness's ring never wraps")),
    scaling=["nvfp4", "ue8m0_block32"],
)
def test_a_row_that_reaches_the_end_of_its_span_goes_on_at_an_absolute_lbo(device, layout, absolute, tiles, scaling):
    """Eight slices fill three tiles. The third splits after 32 bytes, and the sixth after 16."""
    a, b = (InShared(tiles=tiles) if side in absolute else InShared("NONE") for side in "ab")
    program = k96(scaling, layout, a=a, b=b, steps=along_k(8, accumulate=False))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.ab)


@spec("ptx", "tcgen05-mma-instructions-mma")
@cases(scaling=["nvfp4", "ue8m0_block32"])
def test_a_sum_of_96_products_is_as_accurate_as_fp32(device, observe, scaling):
    program = k96(scaling)
    x = inexact_operands(program)

    result = multiply(device, program, x)

    observe("elements that follow the published rule", follows_published_rule(result, x))
    assert_within(result.d, exact_sum(x), any_order_bound(program, x), "D")
