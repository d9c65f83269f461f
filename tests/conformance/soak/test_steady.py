"""Pipelined kernels, back to back for as long as `--soak` says, on two inputs in turn."""

import pytest

from blackwell_cts.marks import cases, needs, silicon, spec

from ..sweep import probes
from . import workloads
from .rounds import assert_steady

pytestmark = [pytest.mark.soak, pytest.mark.exclusive]


@spec("ptx", "data-movement-and-conversion-instructions-cp-reduce-async-bulk-tensor")
@silicon("H200")
def test_tma_relay_never_changes_a_bit(device, soak, sm_map, repeats):
    inputs = [probes.pattern((5 * 128, 32), inverted) for inverted in (False, True)]

    assert_steady(soak, sm_map, *(workloads.relay(device, words, laps=repeats(2001)) for words in inputs))


@spec("ptx", "tcgen05-mma-instructions-mma")
@needs("tcgen05")
@cases(operands=["bf16", "e4m3"])
def test_tcgen05_product_never_changes_a_bit(device, soak, sm_map, repeats, operands):
    inputs = [probes.integer_operands(operands, k_tiles=3, seed=seed, largest=7) for seed in (0, 1)]

    assert_steady(soak, sm_map, *(probes.product(device, operands, a, b, laps=repeats(5000)) for a, b in inputs))


@spec("ptx", "asynchronous-warpgroup-level-matrix-instructions-wgmma-mma")
@needs("wgmma")
@silicon("H200")
def test_wgmma_product_never_changes_a_bit(device, soak, sm_map, repeats):
    inputs = [probes.integer_operands("bf16", k_tiles=3, seed=seed, largest=7) for seed in (0, 1)]

    assert_steady(soak, sm_map, *(probes.product(device, "bf16", a, b, laps=repeats(5000)) for a, b in inputs))


@spec("ptx", "async-proxy")
@needs("attention")
@silicon("H200", when="wgmma")
def test_attention_never_changes_a_bit(device, soak, sm_map, repeats):
    sizes = {"heads_per_sm": repeats(32), "key_tiles": repeats(128)}

    assert_steady(soak, sm_map, *(workloads.attention(device, seed, **sizes) for seed in (0, 1)))


@spec("ptx", "tcgen05-block-scaling")
@needs("tcgen05")
def test_nvfp4_product_of_pairs_never_changes_a_bit(device, soak, sm_map, repeats):
    sizes = {"bands": repeats(64), "tiles": repeats(32)}

    assert_steady(soak, sm_map, *(workloads.nvfp4_product(device, seed, **sizes) for seed in (0, 1)))
