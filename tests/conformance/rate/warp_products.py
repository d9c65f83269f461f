"""The workload of mma.sync and mma.sp, which adds a product and takes it away again as those of `products.py` do."""

import functools

from blackwell_cts.compare import assert_same_bits, assert_within
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint32
from blackwell_cts.marks import marked, needs
from blackwell_cts.reference.warp_mma import Form, N, a_registers, d_matrices

from ..mma import warp_launch, warp_values
from ..mma.saturation import as_s32
from ..mma.warp_forms import MAIN, main_forms, marks_of
from .workloads import Workload, new_timings

OPERANDS = [
    *main_forms("f16", "bf16", "tf32", "f64", "s8", "sparse_bf16", "mxfp8", "mxfp4", "nvfp4", "sparse_nvfp4"),
    # Where fp8 goes through fp16, the product does not depend on D, and ptxas may take it out of the loop.
    marked("e4m3", *marks_of(MAIN["e4m3"]), needs("mma_narrow")),
]

_WARPS, _CHAINS = 8, 4


def mma_sync(device, operands, laps):
    form = Form.parse(MAIN[operands])
    if form.d == "s32":  # every lap adds twice, and the sum wraps
        x, signs = warp_values.exact(form, _WARPS * _CHAINS), 0
    else:
        x = warp_values.inexact(form, _WARPS * _CHAINS)
        signs = (a_registers(form, x.a) ^ a_registers(form, -x.a))[..., :1]
    result, factors = map(device.array, warp_launch.registers(form, x, signs=signs))

    def check(accumulators):
        d = d_matrices(form, accumulators)
        if form.d == "s32":
            assert_same_bits(d, as_s32(x.c + (2 * laps + 1) * warp_values.product(form, x), False), "D[tile, m, n]")
        else:
            bound = (3 * laps + 1) * warp_values.rounding_bound(form, x)
            assert_within(d, warp_values.total(form, x), bound, "D[tile, m, n]")

    kernel, timings = (
        device.module("rate/mma_sync.cu", **warp_launch.macros(form)).kernel("run_laps"),
        new_timings(device),
    )
    arguments = per_sm(result), factors, uint32.type(laps), timings
    launch = functools.partial(launch_on_every_sm, kernel, *arguments, block=32 * _WARPS)
    work = (2 * laps + 1) * len(x.a) * 2 * form.m * N * form.k
    return Workload(f"mma.sync {operands}", launch, result, check, timings, work, "TFLOP/s")
