"""The witnesses themselves run as the `compilers` family. `tools/witness` makes them."""

import pytest

from blackwell_cts import open_device
from blackwell_cts.compare import Mismatch, assert_within
from conformance.compilers.frame import framed
from conformance.compilers.witnesses import NAMES, Witness


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_that_did_nothing_would_fail(name):
    witness = Witness(name)

    with pytest.raises(Mismatch):
        assert_within(witness.inputs[witness.output], *witness.expected())


@pytest.mark.parametrize("name", [name for name in NAMES if Witness(name).can_be_copied])
def test_the_frame_reaches_every_use_of_the_output(name):
    witness = Witness(name)
    entry, index = witness.description["entry"], witness._output_parameter
    parameter = f"{entry}_param_{index}"

    ptx = framed(witness.ptx, entry, index, "tensor_map" in witness.description["args"][index])

    uses = sum(line.rstrip("];").endswith(parameter) for line in witness.ptx.splitlines() if line.endswith(";"))
    assert ptx.count("copy, stride;") == uses > 0


@pytest.mark.filterwarnings("ignore::blackwell_cts.KernelWarning")
@pytest.mark.parametrize("name", ["gluon_tma_load_sw32", "gluon_tma_reduce_max", "gluon_mma_2cta_m128"])
def test_a_framed_witness_runs_on_every_sm(name):
    witness = Witness(name)

    with open_device(f"model:{witness.target}", every_sm=True) as device:
        assert_within(witness.run(device), *witness.expected())
