"""The other families show that an instruction works. These show that it works on each SM."""

import pytest

from blackwell_cts.marks import cases, marked, needs, silicon, spec

from . import probes
from .judge import assert_right_on_every_sm

pytestmark = [pytest.mark.sweep, pytest.mark.exclusive]

BOTH_VALUES_OF_EVERY_BIT = cases(inverted=[marked(False, pytest.mark.smoke), marked(True, pytest.mark.heavy)])


@spec("ptx", "data-movement-and-conversion-instructions-cp-async-bulk-tensor")
@silicon("H200")
@BOTH_VALUES_OF_EVERY_BIT
def test_tma_loads_fill_shared_memory(device, sm_map, inverted):
    words = probes.pattern(probes.shared_memory_shape(device), inverted)

    assert_right_on_every_sm(probes.tma_load(device, words), sm_map)


@spec("ptx", "data-movement-and-conversion-instructions-cp-async-bulk-tensor")
@silicon("H200")
@cases(inverted=[False, marked(True, pytest.mark.heavy)])
def test_tma_stores_copy_shared_memory_out(device, sm_map, inverted):
    words = probes.pattern(probes.shared_memory_shape(device), inverted)

    assert_right_on_every_sm(probes.tma_store(device, words), sm_map)


@spec("ptx", "tensor-memory")
@needs("tcgen05")
@BOTH_VALUES_OF_EVERY_BIT
def test_every_cell_of_tensor_memory_keeps_its_value(device, sm_map, inverted):
    cells = probes.pattern((128, 512), inverted)

    assert_right_on_every_sm(probes.tensor_memory(device, cells), sm_map)


@spec("ptx", "tcgen05-mma-instructions-mma")
@needs("tcgen05")
@cases(operands=[marked("bf16", pytest.mark.smoke), "tf32", "e4m3"])
def test_tcgen05_multiplies_integers_exactly(device, sm_map, repeats, operands):
    a, b = probes.integer_operands(operands, k_tiles=repeats(4), seed=0)

    assert_right_on_every_sm(probes.product(device, operands, a, b), sm_map)


@spec("ptx", "asynchronous-warpgroup-level-matrix-instructions-wgmma-mma")
@needs("wgmma")
@silicon("H200")
@cases(operands=[marked("bf16", pytest.mark.smoke), "tf32"])
def test_wgmma_multiplies_integers_exactly(device, sm_map, repeats, operands):
    a, b = probes.integer_operands(operands, k_tiles=repeats(4), seed=0)

    assert_right_on_every_sm(probes.product(device, operands, a, b), sm_map)
