"""The model's tensor-core arithmetic against a real Hopper's, bit for bit, through the same wgmma kernel.

`wgmma_h200.npz` was recorded on an H200 (driver 580.178.04). To record another:

    cd tests && python -m unit.model.tensor_core.test_wgmma_silicon FILE
"""

import sys
from pathlib import Path

import numpy as np
import pytest

from blackwell_cts import open_device
from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.reference.accumulation import accumulate
from blackwell_cts.reference.mma import DTYPES
from conformance.mma.wgmma import multiply
from conformance.mma.wgmma_values import KINDS, TYPES, inexact

CASES = [(types["operands"], types["result"], kind) for types in TYPES for kind in KINDS]
every_case = pytest.mark.parametrize(("operands", "result", "kind"), CASES)


@pytest.fixture(scope="module")
def model():
    with open_device("model:sm_90a") as device:
        yield device


def recorded(operands, result, kind):
    with np.load(Path(__file__).with_name("wgmma_h200.npz")) as recording:
        types = {"a": operands, "b": operands, "c": result, "d": result}
        return [recording[f"{operands}.{result}.{kind}.{name}"].view(DTYPES[types[name]]) for name in types]


@every_case
def test_the_model_gives_what_an_h200_gave(model, operands, result, kind):
    *inputs, d = recorded(operands, result, kind)

    assert_same_bits(multiply(model, *inputs), d)


@every_case
def test_the_reference_gives_what_an_h200_gave(operands, result, kind):
    a, b, c, d = (matrices[0] for matrices in recorded(operands, result, kind))

    assert_same_bits(accumulate(a, b, c), d)


@every_case
def test_the_model_gives_what_the_gpu_gives(gpu, model, operands, result, kind):
    if not gpu.has("wgmma"):
        pytest.skip(f"{gpu.target} lacks wgmma")
    inputs = inexact(kind, operands, result, tiles=16, seed=1)

    assert_same_bits(multiply(model, *inputs), multiply(gpu, *inputs))


def record(path):
    arrays = {}
    with open_device("gpu:0") as gpu:
        for operands, result, kind in CASES:
            shows_least_alignment = kind == "underflowing" and operands != "f16"  # in about one element of 700
            inputs = inexact(kind, operands, result, n=64 if shows_least_alignment else 8)
            for name, array in zip("abcd", [*inputs, multiply(gpu, *inputs)], strict=True):
                arrays[f"{operands}.{result}.{kind}.{name}"] = bits(array)
    np.savez_compressed(path, **arrays)


if __name__ == "__main__":
    record(sys.argv[1])
