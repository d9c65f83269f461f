"""All SMs of a GPU take the same number of cycles for the same loop. No absolute speed is asserted."""

import pytest

from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..measurements import MEASURED_ARITHMETIC
from ..mma.grades import COMPILERS
from . import products, warp_products, workloads
from .timing import measure

pytestmark = [pytest.mark.rate, pytest.mark.exclusive, *COMPILERS, MEASURED_ARITHMETIC]


@spec("ptx", "tcgen05-mma-instructions-mma")
@needs("tcgen05")
@cases(operands=[marked(name, needs("tcgen05_i8")) if name == "i8" else name for name in products.KINDS])
def test_tcgen05_mma_keeps_step(device, repeats, record_rate, operands):
    measure(products.tcgen05(device, operands, laps=repeats(2000)), record_rate)


@spec("ptx", "asynchronous-warpgroup-level-matrix-instructions-wgmma-mma")
@needs("wgmma")
@provisional()
@cases(operands=["bf16", "f16", "tf32"])
def test_wgmma_keeps_step(device, repeats, record_rate, operands):
    measure(products.wgmma_product(device, operands, laps=repeats(500)), record_rate)


@spec("ptx", "warp-level-matrix-instructions-mma")
@provisional()
@cases(operands=warp_products.OPERANDS)
def test_mma_sync_keeps_step(device, repeats, record_rate, operands):
    measure(warp_products.mma_sync(device, operands, laps=repeats(2000)), record_rate)


@spec("ptx", "tcgen05-instructions-tcgen05-ld")
@needs("tcgen05")
@cases(access=["loads", "stores"])
def test_tmem_keeps_step(device, repeats, record_rate, access):
    measure(workloads.tmem(device, access, laps=repeats(500)), record_rate)


@pytest.mark.smoke
@spec("ptx", "floating-point-instructions-ex2")
@provisional()
def test_ex2_keeps_step(device, repeats, record_rate):
    if megahertz := measure(workloads.ex2(device, laps=repeats(4001)), record_rate):
        record_rate("SM clock, MHz", megahertz)


@spec("ptx", "data-movement-and-conversion-instructions-cp-async-bulk-tensor")
@provisional()
def test_tma_streams_from_l2(device, repeats, record_rate):
    """An SM's distance from L2 decides its share, so only the whole GPU's rate is recorded."""
    stream = workloads.tma_stream(device, tiles=repeats(509), laps=4)

    measure(stream, record_rate, same_on_every_sm=False)
