"""wmma.load, wmma.mma and wmma.store. The ISA leaves their fragments open, so each case goes from memory to memory."""

import itertools
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits, assert_within
from blackwell_cts.marks import cases, marked, provisional, spec
from blackwell_cts.reference.accumulation import truncate_to_tf32
from blackwell_cts.reference.wmma import product, rounded_sum

from ..smoke import smoke_cases
from .saturation import as_s32, near_the_limits, with_one_sign_to_a_row
from .wgmma_values import drawn
from .wmma import DTYPES, WARPS, Form, multiply, width

pytestmark = [pytest.mark.mma, provisional()]

MMA = spec("ptx", "warp-level-matrix-instructions-wmma-mma")
STORAGE = spec("ptx", "warp-level-matrix-storage")

SHAPES = ["m16n16k16", "m8n32k16", "m32n8k16"]
F64 = Form("m8n8k4", "f64.f64.f64")
FLOATS = [
    *(Form(shape, types) for shape in SHAPES for types in ("f32.f16.f32", "f16.f16.f16", "f32.bf16.f32")),
    *(Form(SHAPES[0], types) for types in ("f32.f16.f16", "f16.f16.f32")),
    Form("m16n16k8", "f32.tf32.f32"),
    F64,
]
INTEGERS = [
    *(Form(shape, f"s32.{name}.s32") for shape in SHAPES for name in ("s8", "u8")),
    *(Form("m8n8k32", f"s32.{name}.s32") for name in ("s4", "u4")),
]
BITS = [Form("m8n8k128", "s32.b1.s32", operation) for operation in ("and", "xor")]
SPACES = ["global", "shared", "shared::cta", "generic-global", "generic-shared"]


def is_sub_byte(form):
    return width(form.type_of("a")) < 8


def every_layout(form):
    """The form in each layout that it allows. Operands under a byte have only one."""
    either = ["row", "col"]
    of_operands = [["row"], ["col"]] if is_sub_byte(form) else [either, either]
    return [replace(form, layouts=".".join(each)) for each in itertools.product(*of_operands, either, either)]


def turned(form):
    """The form with the other layout of each matrix, in SMEM, and with the default strides."""
    return replace(form, layouts="col.row.col.row", space="shared", strided=False)


PLAIN = [*FLOATS, *INTEGERS, *BITS]
TYPED = [*PLAIN, *(turned(form) for form in PLAIN if not is_sub_byte(form))]
ALIKE = [replace(PLAIN[0], layouts=".".join([layout] * 4)) for layout in ("row", "col")]
ADDRESSED = [replace(PLAIN[0], space=space) for space in SPACES[2:]]
OVERFLOWING = [
    replace(form, option=option)
    for form in INTEGERS
    for option in ("", "satfinite")
    if form.shape in (SHAPES[0], "m8n8k32")
]
ROUNDED = [replace(F64, option=mode) for mode in ("", "rn", "rz", "rm", "rp")]
TABLE = list(dict.fromkeys([*TYPED, *ALIKE, *ADDRESSED, *OVERFLOWING, *ROUNDED]))


def graded(forms):
    other_code = provisional(when="wmma_sub_byte_routines")
    return [marked(form, other_code) if is_sub_byte(form) else form for form in forms]


def exact_operands(form):
    """Operands whose sums are exact: any integers or bits, or floats that are whole and small enough for fp16."""
    rng = np.random.default_rng(0)

    def draw(matrix):
        name, shape = form.type_of(matrix), (WARPS, *form.shape_of(matrix))
        if name[0] in "su" or name == "b1":
            count = 2 ** min(width(name), 31)
            return (rng.integers(count, size=shape) - count // 2 * (name[0] == "s")).astype(DTYPES[name])
        reach = 900 if matrix == "c" else 8
        return (rng.integers(1, reach + 1, shape) * rng.choice([-1, 1], shape)).astype(DTYPES[name])

    return [draw(matrix) for matrix in "abc"]


def inexact_operands(form):
    dtypes = [DTYPES[form.type_of(matrix)] for matrix in "abc"]
    a, b, c = drawn("spread", dtypes, [(WARPS, *form.shape_of(matrix)) for matrix in "abc"], seed=0)
    return [*map(truncate_to_tf32, (a, b)), c] if form.type_of("a") == "tf32" else [a, b, c]


def assert_exact(device, form, table):
    __tracebackhide__ = True
    a, b, c = exact_operands(form)
    d = multiply(device, form, a, b, c, table)
    assert_same_bits(d, (product(a, b, form.option) + c).astype(d.dtype), "D[warp, m, n]")


@MMA
@smoke_cases("form=m16n16k16,f32.bf16.f32,row.col.row.col,global")
@cases(form=graded(TYPED))
def test_each_shape_and_type_multiplies(device, form):
    assert_exact(device, form, TABLE)


@STORAGE
@cases(form=[*ALIKE, *ADDRESSED])
def test_the_matrices_may_share_a_layout_or_lie_in_any_space(device, form):
    assert_exact(device, form, TABLE)


@STORAGE
@pytest.mark.exhaustive
@cases(form=graded(PLAIN), space=SPACES[:2], strided=[False, True])
def test_every_combination_of_layouts(device, form, space, strided):
    table = every_layout(replace(form, space=space, strided=strided))
    for each in table:
        assert_exact(device, each, table)


@MMA
@cases(form=graded(OVERFLOWING))
def test_an_integer_sum_wraps_or_saturates(device, form):
    a, b, _ = exact_operands(form)
    a, b = with_one_sign_to_a_row(a), with_one_sign_to_a_row(b.swapaxes(1, 2)).swapaxes(1, 2)
    c = near_the_limits(product(a, b))

    assert_same_bits(multiply(device, form, a, b, c, TABLE), as_s32(product(a, b) + c, form.option), "D[warp, m, n]")


@MMA
@cases(form=ROUNDED)
def test_an_f64_sum_rounds_as_it_is_told(device, form):
    """Each row of A has one power of two, so a sum rounds only once, in any order and fused or not."""
    _, b, c = inexact_operands(form)
    a = np.broadcast_to(np.vstack([np.eye(4), -np.eye(4) / 4]), (WARPS, 8, 4))

    d = multiply(device, form, a, b, c, TABLE)

    assert_same_bits(d, np.vectorize(rounded_sum)(product(a, b), c, form.option or "rn"), "D[warp, m, n]")


@MMA
@cases(form=[form for form in FLOATS if form.shape not in SHAPES[1:]])
def test_the_sum_has_the_precision_of_its_type(device, form):
    a, b, c = inexact_operands(form)
    a, b = (np.where(abs(matrix) < 2**-14, 1, matrix).astype(matrix.dtype) for matrix in (a, b))  # no subnormals

    d = multiply(device, form, a, b, c, TABLE)

    # Each of the K + 1 terms may lose a last place of the largest partial sum, as may those of an f64 reference.
    limits, terms = ml_dtypes.finfo(d.dtype), (a.shape[2] + 1) * (2 if form == F64 else 1)
    bound = terms * (float(limits.eps) * (product(abs(a), abs(b)) + abs(c)) + float(limits.smallest_normal))
    assert_within(d, product(a, b) + c, bound, "D[warp, m, n]")
