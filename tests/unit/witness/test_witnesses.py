"""Kernels from compilers that run on real GPUs every day give numpy's answer on the model, with no finding.

None of the sm_100a and sm_103a ones has run on a Blackwell. `generate` remakes them from `sources`.
Only the whole CUTLASS GEMMs allow a finding, by name: they exit with their last TMA store pending.
"""

import pytest

from blackwell_cts import open_device
from blackwell_cts.compare import Mismatch, assert_within

from .launch import NAMES, Witness


@pytest.mark.parametrize("name", NAMES)
def test_the_model_computes_the_formula(name):
    witness = Witness(name)

    with open_device(f"model:{witness.target}") as device:
        device.allow = witness.allow
        assert_within(witness.run(device), *witness.expected())


@pytest.mark.parametrize("name", NAMES)
def test_a_gpu_computes_the_formula(gpu, name):
    witness = Witness(name)
    if witness.target != gpu.target:
        pytest.skip(f"needs {witness.target}")

    assert_within(witness.run(gpu), *witness.expected())


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_that_did_nothing_would_fail(name):
    witness = Witness(name)

    with pytest.raises(Mismatch):
        assert_within(witness.inputs[witness.output], *witness.expected())
