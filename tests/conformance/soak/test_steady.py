"""Each unit, busy on every SM for as long as `--soak` says, with two inputs in turn."""

import pytest

from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..measurements import MEASURED_ARITHMETIC, MEASURED_MOVES
from ..mma.grades import COMPILERS
from . import products, warp_products, workloads
from .rounds import assert_steady

pytestmark = [pytest.mark.soak, pytest.mark.exclusive, *COMPILERS, MEASURED_ARITHMETIC]

SEEDS = (0, 1)


@spec("ptx", "data-movement-and-conversion-instructions-cp-reduce-async-bulk-tensor")
@provisional()
def test_tma_relay_never_changes_a_bit(device, soak, repeats):
    assert_steady(soak, *(workloads.tma(device, "relay", seed, tiles=5, laps=repeats(2001)) for seed in SEEDS))


@spec("ptx", "tcgen05-instructions-tcgen05-ld")
@needs("tcgen05")
def test_tmem_never_changes_a_bit(device, soak, repeats):
    assert_steady(soak, *(workloads.tmem(device, "invert", seed, laps=repeats(5001)) for seed in SEEDS))


@spec("ptx", "tcgen05-instructions-tcgen05-cp")
@needs("tcgen05")
@MEASURED_MOVES
def test_copies_to_tmem_never_change_a_bit(device, soak, repeats):
    assert_steady(soak, *(workloads.tmem_copies(device, seed, laps=repeats(200)) for seed in SEEDS))


@spec("ptx", "tcgen05-mma-instructions-mma")
@needs("tcgen05")
@cases(operands=[marked(name, needs("tcgen05_i8")) if name == "i8" else name for name in products.KINDS])
def test_tcgen05_product_never_changes_a_bit(device, soak, repeats, operands):
    assert_steady(soak, *(products.tcgen05(device, operands, seed, laps=repeats(100_000)) for seed in SEEDS))


@spec("ptx", "asynchronous-warpgroup-level-matrix-instructions-wgmma-mma")
@needs("wgmma")
@provisional()
def test_wgmma_product_never_changes_a_bit(device, soak, repeats):
    inputs = [(operands, seed) for seed in SEEDS for operands in ("bf16", "f16", "tf32")]

    assert_steady(soak, *(products.wgmma_product(device, *each, laps=repeats(25_000)) for each in inputs))


@spec("ptx", "warp-level-matrix-instructions-mma")
@provisional()
@cases(operands=warp_products.OPERANDS)
def test_mma_sync_product_never_changes_a_bit(device, soak, repeats, operands):
    laps = repeats(5_000 if operands == "f64" else 100_000)  # most Blackwells have little f64

    assert_steady(soak, *(warp_products.mma_sync(device, operands, seed, laps) for seed in SEEDS))


@spec("ptx", "floating-point-instructions-ex2")
@provisional()
def test_ex2_never_changes_a_bit(device, soak, repeats):
    assert_steady(soak, *(workloads.ex2(device, seed, laps=repeats(200_001)) for seed in SEEDS))


@spec("ptx", "data-movement-and-conversion-instructions-cvt")
@provisional()
def test_cvt_never_changes_a_bit(device, soak, repeats):
    assert_steady(soak, *(workloads.conversion(device, seed, count=1024 * repeats(128)) for seed in SEEDS))


@spec("ptx", "async-proxy")
@needs("attention")
@provisional(when="wgmma")
def test_attention_never_changes_a_bit(device, soak, repeats):
    assert_steady(soak, *(workloads.attention(device, seed, repeats(16), key_tiles=repeats(512)) for seed in SEEDS))


@spec("ptx", "tcgen05-block-scaling")
@needs("tcgen05")
def test_nvfp4_product_of_pairs_never_changes_a_bit(device, soak, repeats):
    assert_steady(soak, *(products.nvfp4_gemm(device, seed, k_tiles=repeats(256)) for seed in SEEDS))
