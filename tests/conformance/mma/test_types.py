"""Every type of every kind, and every code of every type."""

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.formats import float64, int32, int64
from blackwell_cts.marks import cases, marked, needs, spec

from ..conjectures import LAYOUT_C
from ..measurements import MEASURED_ARITHMETIC, MEASURED_F16_CELL, MEASURED_ON_GB300
from .grades import TCGEN05_MMA, WS_LAYOUTS
from .launch import assert_only_d_changed, multiply
from .operands import every_value, exact_operands, zero_operands
from .program import ONE_STEP, Program, along_k, instruction

pytestmark = [*TCGEN05_MMA, MEASURED_ON_GB300, MEASURED_ARITHMETIC]

NARROW = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]
INTEGERS = ["u8", "s8"]


@spec("ptx", "tcgen05-packing-formats-mxf8f6f4-smem")
@cases(kind=["f8f6f4", "mxf8f6f4"], a=NARROW, b=NARROW)
def test_a_and_b_may_be_any_two_narrow_types(device, kind, a, b):
    program = Program(instruction(kind, a=a, b=b, n=64))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@spec("ptx", "tcgen05-packing-formats-mat-d")
@cases(kind=["f16", "f8f6f4"], layout=[*"ABDF", *WS_LAYOUTS, marked("C", LAYOUT_C)])
def test_an_f16_result_takes_the_low_half_of_a_cell(device, kind, layout):
    program = Program(instruction(kind, layout, d="f16"))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@MEASURED_F16_CELL
@spec("ptx", "tcgen05-packing-formats-mat-d")
def test_what_an_f16_result_leaves_in_the_high_half(device):
    program = Program(instruction("f16", d="f16"), steps=along_k(1, accumulate=False))
    x = exact_operands(program)
    x.c = np.full(x.c.shape, 0xA5A5A5A5, np.uint32)

    result = multiply(device, program, x)

    high = result.tmem[0, :, program.column :][:, : program.instruction.n] >> 16
    assert_same_bits(high, np.zeros_like(high), "the high halves")


def finite_values(name):
    """A type's finite values. The subnormals of the wider types are left to the arithmetic cases."""
    values = every_value(name)
    with np.errstate(invalid="ignore"):
        size = np.abs(values.astype(float64))
    smallest = ml_dtypes.finfo(values.dtype).smallest_normal if values.itemsize > 1 else 0
    return values[np.isfinite(size) & (size >= float(smallest))]


@spec("ptx", "tcgen05-instruction-descriptor")
@cases(
    *(marked({"kind": kind, "name": kind}, pytest.mark.heavy) for kind in ("f16", "bf16", "tf32")),
    *({"kind": "f8f6f4", "name": name} for name in NARROW),
    {"kind": "mxf4", "name": "e2m1"},
    side="ab",
)
def test_every_finite_code_times_the_identity_is_itself(device, kind, name, side):
    program = Program(instruction(kind, a=name, b=name, n=128), steps=ONE_STEP)
    x, values = zero_operands(program), finite_values(name)
    codes, identity = (x.a, x.b) if side == "a" else (x.b, x.a)
    identity[0] = np.eye(*identity[0].shape)

    for first in range(0, len(values), codes.size):
        codes[:] = np.resize(values[first:], codes.shape)
        assert_only_d_changed(multiply(device, program, x), x.ab)


@needs("tcgen05_i8")
@spec("ptx", "tcgen05-instruction-descriptor")
@cases(a=INTEGERS, b=INTEGERS)
def test_a_and_b_are_each_signed_or_unsigned(device, a, b):
    program = Program(instruction("i8", a=a, b=b))
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)


@needs("tcgen05_i8")
@spec("ptx", "tcgen05-instruction-descriptor")
@cases(saturate=[False, True], layout="DA")
def test_integers_wrap_or_saturate(device, saturate, layout):
    """Each row's products have one sign, so it cannot matter when the sum is clamped."""
    program = Program(instruction("i8", layout, saturate=saturate))
    x, limits = exact_operands(program), np.iinfo(int32)
    x.a[:, 0::2] &= 0x7F
    x.a[:, 1::2] |= -0x80
    # About half of the sums pass their limit; the rest stop at it or just short of it.
    past = x.c.astype(int64) // 250
    x.c = (np.where(x.ab > 0, limits.max + past, limits.min - past) - x.ab).astype(int32)
    total = x.c + x.ab.astype(int64)

    result = multiply(device, program, x)

    assert_only_d_changed(result, total.clip(limits.min, limits.max) if saturate else total.astype(int32))
