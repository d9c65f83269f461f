"""cvt to and from s2f6, a signed byte that counts 64ths."""

import numpy as np
import pytest

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits, note_reading
from blackwell_cts.formats import bfloat16, float32
from blackwell_cts.marks import cases, marked, needs, provisional, spec
from blackwell_cts.reference.convert import S2F6_STEPS, convert, decode

from ..compiler_versions import needs_nvrtc
from ..measurements import MEASURED_SCALAR
from ..scalar.floats import edges
from .launch import cvt, in_each_position

pytestmark = [
    pytest.mark.convert,
    spec("ptx", "data-movement-and-conversion-instructions-cvt"),
    needs("cvt_narrow"),
    needs_nvrtc("13.1"),
    provisional(),
]

SCALED = ".scaled::n2::ue8m0"
LOWEST = 0x80  # the code of -2


def exhaustive_but(default, forms):
    return [form if form in default else marked(form, pytest.mark.exhaustive) for form in forms]


NARROWING = exhaustive_but(
    ["rn.satfinite.relu.s2f6x2.f32", f"rn.satfinite{SCALED}.s2f6x2.bf16x2"],
    [
        f"rn.satfinite{relu}{scaled}.s2f6x2.{source}"
        for relu in ("", ".relu")
        for scaled in ("", SCALED)
        for source in ("f32", "bf16x2")
    ],
)
MEASURED_WIDENING = f"rn.satfinite{SCALED}.bf16x2.s2f6x2"
WIDENING = exhaustive_but(
    ["rn.relu.bf16x2.s2f6x2"],
    [
        form
        for limits in ("", ".satfinite", ".relu", ".satfinite.relu")
        for scaled in ("", SCALED)
        if (form := f"rn{limits}{scaled}.bf16x2.s2f6x2") != MEASURED_WIDENING
    ],
)


@cases(form=NARROWING)
def test_narrowing_divides_by_the_scale_rounds_to_nearest_even_and_saturates(device, form):
    dtype = float32 if form.endswith("f32") else bfloat16
    halves = np.arange(-260, 261) / (2 * S2F6_STEPS)  # each value and each tie
    scales = np.resize([127, 9, 128, 240, 126], (3, len(halves))) if SCALED in form else np.full((3, len(halves)), 127)
    centres = bits((halves * decode(scales, "ue8m0")).astype(dtype)).astype(np.int64)
    near = np.where(halves == 0, centres, centres + np.array([[-1], [0], [1]]))
    codes = in_each_position(np.append(near, bits(edges(dtype))).astype(np.uint64), form)
    scales = in_each_position(np.resize(scales, len(codes)).astype(np.uint64), form) if SCALED in form else None

    result, expected = cvt(device, form, codes, scales=scales), convert(form, codes, scales=scales)

    is_lowest = expected == LOWEST  # the format reaches -2, but .satfinite is said to keep the largest magnitude
    if is_lowest.any():
        fitting = [code for code in (LOWEST, LOWEST + 1) if (result[is_lowest] == code).all()]
        note_reading("the lowest s2f6 that cvt gives", map(hex, fitting))
    assert_same_bits(result, expected, where=~is_lowest)


@cases(form=[marked(MEASURED_WIDENING, MEASURED_SCALAR), *WIDENING])
def test_every_code_widens_and_is_multiplied_by_its_own_scale(device, form):
    scales = np.array([127, 0, 3, 254, 255, 130] if SCALED in form else [127], np.uint64).repeat(256)
    codes = in_each_position(np.arange(len(scales), dtype=np.uint64) % 256, form)
    scales = in_each_position(scales, form) if SCALED in form else None

    assert_same_bits(cvt(device, form, codes, scales=scales), convert(form, codes, scales=scales))
