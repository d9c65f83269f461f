"""Runs one form of cvt. Codes are uint64, a row for each instruction and a column for each element, highest first."""

import numpy as np

from blackwell_cts.marks import marked, needs, provisional
from blackwell_cts.reference.accumulation import TF32_DROPPED_BITS
from blackwell_cts.reference.convert import INTEGERS, WIDE, Form, one_nan

from ..compiler_versions import needs_nvrtc
from ..measurements import MEASURED_CVT_FP4_AND_SCALED, MEASURED_CVT_FP8, MEASURED_CVT_TF32, MEASURED_ON_GB300
from ..scalar import table

_WIDTHS = {"e2m1": 4, "f16": 16, "bf16": 16, "tf32": 32} | {
    name: 8 * dtype.itemsize for name, dtype in (WIDE | INTEGERS).items()
}  # any other format takes a byte


def on_hopper(form, *marks):
    return marked(form, provisional(), *marks)


def on_blackwell(form, *marks):
    return marked(form, MEASURED_ON_GB300, needs("cvt_narrow"), *marks)


def newer(form, *marks, since="13.0"):
    """Mark a Blackwell form that NVRTC knows from release `since`. Few of those for 6-bit floats have been measured."""
    if "e2m3" in form or "e3m2" in form:
        grade = MEASURED_ON_GB300 if "scaled" in form and "satfinite" not in form else provisional()
    elif "e2m1" in form or "scaled" in form:
        grade = MEASURED_CVT_FP4_AND_SCALED
    else:
        grade = MEASURED_CVT_TF32 if "tf32" in form else MEASURED_CVT_FP8
    return marked(form, grade, needs("cvt_narrow"), needs_nvrtc(since), *marks)


def in_each_position(codes, form):
    """Rows in which each code is each of the form's elements once, beside different neighbours."""
    return np.stack([np.roll(codes, element * (len(codes) // 5 + 1)) for element in range(Form.parse(form).count)], 1)


def cvt(device, text, codes, random=None, scales=None):
    """The result's codes, with every NaN made the same one."""
    form = Form.parse(text)
    source_bits, result_bits = _WIDTHS.get(form.source, 8), _WIDTHS.get(form.result, 8)
    sources = _packed(codes, source_bits) if form.packed_source else codes.astype(f"u{source_bits // 8}")
    operands = dict(zip("abef", sources.reshape(len(codes), -1).T, strict=False))
    listed = "{a, b, e, f}" if len(operands) == 4 else ", ".join(operands)
    if scales is not None or random is not None:
        operands["extra"] = random.astype(np.uint32) if scales is None else _packed(scales, 8)
        listed += ", extra"
    defined = -1 << TF32_DROPPED_BITS if form.result == "tf32" else None
    results = table.run(device, [f"cvt.{text} d, {listed}"], operands, f"u{result_bits * form.count // 8}", defined)
    elements = results >> _shifts(form.count, result_bits) & np.uint64(2**result_bits - 1)
    if form.result == "tf32":
        elements >>= TF32_DROPPED_BITS  # the ISA does not say what they hold
    return one_nan(elements, form.result)


def _shifts(count, width):
    return np.arange(count, dtype=np.uint64)[::-1] * np.uint64(width)


def _packed(codes, width):
    count = codes.shape[1]
    return np.bitwise_or.reduce(codes << _shifts(count, width), axis=1).astype(f"u{count * width // 8}")
