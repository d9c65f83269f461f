"""The arithmetic of fp8 and sparse wgmma, and of wmma, against a real Hopper's, bit for bit.

`forms_h200.npz` holds the operands and what an H200 (driver 580.178.04) gave. To record another:

    cd tests && python -m unit.model.tensor_core.test_forms_silicon FILE
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from blackwell_cts import open_device
from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits
from conformance.mma import test_wmma, wgmma_program, wmma
from conformance.mma.operands import Operands
from conformance.mma.saturation import near_the_limits
from conformance.mma.wgmma_forms import FP8, INT8, WIDE, Form, exact_operands, inexact_operands, siblings
from conformance.mma.wgmma_sums import measured_result
from conformance.mma.wgmma_values import KINDS, drawn

FLOATS = [Form(types, sparse) for types in FP8 for sparse in (False, True)] + [Form(types, True) for types in WIDE]
SATURATING = [Form(types, sparse, saturate=True) for types in INT8[:2] for sparse in (False, True)]
WMMA = [*test_wmma.FLOATS, *test_wmma.ROUNDED[2:]]

RECORDED_FLOATS = [form for form in FLOATS if form.types in ("f32.e4m3.e5m2", "f16.e5m2.e4m3", *WIDE[2:])]
RECORDED_WMMA = [form for form in test_wmma.FLOATS if form.shape not in test_wmma.SHAPES[1:]]
RECORDED = [(form, kind) for form in RECORDED_FLOATS + RECORDED_WMMA for kind in ("wide", "special")]
RECORDED.append((SATURATING[0], "limits"))


def operands(form, kind):
    """A, B, C and any metadata."""
    if isinstance(form, wmma.Form):
        dtypes = [wmma.DTYPES[form.type_of(matrix)] for matrix in "abc"]
        return drawn(kind, dtypes, [form.shape_of(matrix) for matrix in "abc"], seed=1)
    if kind == "limits":  # with products of both signs, so that partial sums pass a limit and come back
        x = exact_operands(form, slices=1)
        x = replace(x, c=near_the_limits(x.ab))
    else:
        x = inexact_operands(form, kind, seed=1)
    return [x.a, x.b, x.c, x.metadata.astype(np.uint8)] if form.sparse else [x.a, x.b, x.c]


def multiply(device, form, arrays):
    if isinstance(form, wmma.Form):
        return wmma.multiply(device, form, *(np.stack([array] * wmma.WARPS) for array in arrays), test_wmma.TABLE)[0]
    return wgmma_program.run(device, [form], Operands(*arrays), table=siblings(form))


def name_of(form, kind):
    return f"{form.types}-{'wmma' if isinstance(form, wmma.Form) else 'sparse' if form.sparse else 'dense'}-{kind}"


def recorded(form, kind):
    """The operands, and D's bits."""
    with np.load(Path(__file__).with_name("forms_h200.npz")) as recording:
        name, like = name_of(form, kind), operands(form, kind)
        return [recording[f"{name}-{i}"].view(array.dtype) for i, array in enumerate(like)], recording[name]


def each(pairs):
    return pytest.mark.parametrize(("form", "kind"), pairs, ids=[name_of(*pair) for pair in pairs])


@pytest.fixture(scope="module")
def model():
    with open_device("model:sm_90a", strict=True) as device:
        yield device


@each(RECORDED)
def test_the_model_gives_what_hopper_gave(model, form, kind):
    arrays, d = recorded(form, kind)

    assert_same_bits(bits(multiply(model, form, arrays)), d)


@each([(form, "wide") for form in RECORDED_FLOATS])
def test_the_reference_gives_what_hopper_gave(form, kind):
    arrays, d = recorded(form, kind)

    assert_same_bits(bits(measured_result(form, Operands(*arrays))), d)


LIVE = [(form, kind) for form in FLOATS + WMMA for kind in KINDS] + [(form, "limits") for form in SATURATING]


@each(LIVE)
def test_the_model_gives_what_the_gpu_gives(gpu, model, form, kind):
    if gpu.target != model.target:
        pytest.skip("the model's bits are Hopper's")
    arrays = operands(form, kind)

    assert_same_bits(multiply(model, form, arrays), multiply(gpu, form, arrays))


def record(path):
    saved = {}
    with open_device("gpu:0") as gpu:
        for form, kind in RECORDED:
            name, arrays = name_of(form, kind), operands(form, kind)
            saved |= {f"{name}-{i}": bits(array) for i, array in enumerate(arrays)}
            saved[name] = bits(multiply(gpu, form, arrays))
    np.savez_compressed(path, **saved)


if __name__ == "__main__":
    record(sys.argv[1])
