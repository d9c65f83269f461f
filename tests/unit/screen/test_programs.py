"""What the programs' machine code must have for them to test what they say."""

import itertools

import numpy as np
import pytest

from blackwell_cts import arch, open_device
from blackwell_cts.device.registers import _sections, assembled_registers
from blackwell_cts.every_sm import SmsDisagree, launch_on_every_sm, per_sm
from conformance.screen import memories, mixes, tcgen05_products
from conformance.screen.turns import screen_unit
from conformance.screen.units import units_of


def modules_of(device, programs):
    programs(device)
    return list(device._suite_modules.items())


@pytest.mark.parametrize("target", ["sm_90a", "sm_100a", "sm_120a"])
def test_the_register_programs_fill_the_file_and_the_warp_slots(target):
    with open_device(f"model:{target}") as device:
        registers, threads = [], []
        for _, module in modules_of(device, memories.register_file):
            signature = module.signatures["screen"]
            threads.append(signature.largest_block[0] * signature.fewest_blocks)
            registers.append(threads[-1] * assembled_registers(module.binary, signature))

    assert registers[:2] == [64 * 1024] * 2
    assert threads[2] == arch.max_threads(target)
    assert registers[2] <= 64 * 1024


def test_in_the_mixes_every_form_comes_straight_after_one_of_each_unit():
    with open_device("model") as device:
        units, bursts = mixes.forms_by_unit(device), itertools.chain(*mixes._cut_into_mixes(device))
    pairs = {pair for burst in bursts for pair in itertools.pairwise(burst)}

    for form, befores in itertools.product(itertools.chain(*units.values()), units.values()):
        assert any((before, form) in pairs for before in befores), (befores[0], form)


@pytest.mark.nightly
def test_the_long_mixes_outgrow_the_instruction_cache():
    with open_device("model") as device:
        for _, module in modules_of(device, mixes.long_programs):
            assert len(dict(_sections(module.binary.cubin))[".text.screen"]) > 128 * 1024


@pytest.mark.parametrize("seed", [0, 1])
def test_d_may_be_in_either_half_of_tmem(seed):
    with open_device("model", strict=True, every_sm=True, sm_count=2) as device:
        form = tcgen05_products.FORMS["sparse nvfp4"]
        tcgen05_products.with_step(device, "product", form, [form]).launch(seed, 1)

        products = device._sms[0].tmem.cells.reshape(128, 2, 256)[:, seed, 32:]
    assert (products != products[0, 0]).mean() > 0.5


@pytest.mark.nightly(sample=3)
@pytest.mark.parametrize(("target", "unit"), [("sm_120a", "mma.sync"), ("sm_120a", "memory"), ("sm_90a", "wgmma")])
def test_the_programs_that_sm_100a_lacks_pass_in_strict_mode(screen, target, unit):
    screen.sm_count = 2
    with open_device(f"model:{target}", strict=True, every_sm=True, sm_count=2) as device:
        screen_unit(device, screen, unit)

    assert screen.checked[unit] > 0


def test_every_target_has_a_tensor_core_in_its_screen():
    for target in arch.TARGETS:
        with open_device(f"model:{target}") as device:
            units = units_of(device)
            assert "mma.sync" in units
            assert ("wgmma" in units, "tcgen05.mma" in units) == (device.has("wgmma"), device.has("tcgen05"))


READS_WHAT_NOTHING_WROTE = """
#include "cta_group.cuh"
#include "every_sm.cuh"
#include "tmem_cells.cuh"

KERNEL smem(EverySm every_sm, PerSm<u32> out) {
  every_sm.enter();
  out[threadIdx.x] = aligned_shared<volatile u32>()[threadIdx.x];
}

KERNEL tmem(EverySm every_sm, PerSm<u32> out) {
  every_sm.enter();
  const u32 base = group_allocate(32);
  read_cells(out, base, 32);
  group_free(base, 32);
}
"""


@pytest.mark.filterwarnings("ignore::blackwell_cts.KernelWarning")
@pytest.mark.parametrize("memory", ["smem", "tmem"])
def test_unwritten_memory_differs_between_the_models_sms(memory):
    with open_device("model", every_sm=True, sm_count=3, allow=["tmem-unwritten"]) as device:
        kernel, out = device.compile(READS_WHAT_NOTHING_WROTE).kernel(memory), device.output((128, 32), np.uint32)
        with pytest.raises(SmsDisagree) as caught:
            launch_on_every_sm(kernel, per_sm(out), block=128, shared=2048)

    assert len(caught.value.results) == 3
