"""The sums of mma.sync and mma.sp against an H200's, bit for bit, in each form that adds in a way of its own.

`warp_mma_h200.npz` holds what one gave for `inputs`. To record another:

    cd tests && python -m unit.model.tensor_core.test_warp_mma_silicon FILE
"""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts import open_device
from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.reference.warp_mma import DTYPES, Form
from conformance.mma.warp_launch import multiply
from conformance.mma.warp_values import drawn

FORMS = [
    "m8n8k4.row.col.f32.f16.f16.f32",
    "m8n8k4.col.row.f16.f16.f16.f16",
    "m8n8k4.row.row.f32.f16.f16.f16",
    "m16n8k16.row.col.f32.e5m2.e4m3.f32",
    "m16n8k32.row.col.f16.e4m3.e5m2.f16",
    "m8n8k4.row.col.f64.f64.f64.f64",
    "m16n8k8.row.col.f64.f64.f64.f64.rm",
    "sp.m16n8k32.row.col.f32.bf16.bf16.f32",
    "sp.m16n8k16.row.col.f16.f16.f16.f16",
    "sp::ordered_metadata.m16n8k32.row.col.f32.bf16.bf16.f32",
    "sp::ordered_metadata.m16n8k16.row.col.f32.tf32.tf32.f32",
    "sp::ordered_metadata.m16n8k64.row.col.f32.e4m3.e5m2.f32",
]
VALUES = ["spread", "any_bits", "special"]


def pool(rng, values, name):
    dtype = DTYPES[name]
    if values == "any_bits":
        return np.frombuffer(rng.bytes(1024 * dtype.itemsize), dtype)
    if values == "spread":
        return np.ldexp(rng.uniform(-2, 2, 1024), rng.randint(-7, 5, 1024)).astype(dtype)
    limits = ml_dtypes.finfo(dtype)
    rare = np.array([limits.max, limits.smallest_normal, limits.smallest_subnormal] * 3 + [np.inf, np.nan], dtype)
    magnitudes = np.concatenate([rare, np.array([0] * 60 + [1] * 20, dtype)])
    return np.concatenate([magnitudes, -magnitudes])


@np.errstate(invalid="ignore")
def inputs(form, values, warps=1):
    """From the legacy generator, whose draws numpy will never change."""
    rng = np.random.RandomState(0)
    return drawn(form, rng, lambda name: pool(rng, values, name), pool(rng, values, form.c), warps=warps)


def results(device, text):
    form = Form.parse(text)
    return bits(np.array([multiply(device, form, inputs(form, values)) for values in VALUES]))


@pytest.mark.parametrize("form", FORMS)
def test_the_model_gives_what_an_h200_gave(form):
    with np.load(Path(__file__).with_name("warp_mma_h200.npz")) as recording:
        assert_same_bits(results(open_device("model:sm_90a", strict=True), form), recording[form], "D[values]")


if __name__ == "__main__":
    with open_device("gpu:0") as gpu:
        np.savez_compressed(sys.argv[1], **{form: results(gpu, form) for form in FORMS})
