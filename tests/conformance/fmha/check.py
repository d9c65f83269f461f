"""The check that every attention case makes."""

import pytest

from blackwell_cts import fmha
from blackwell_cts.compare import assert_within
from blackwell_cts.marks import needs, provisional, spec, witness
from blackwell_cts.reference.attention import attend

from ..measurements import MEASURED_ARITHMETIC, MEASURED_ON_GB300

ATTENTION = [
    pytest.mark.fmha,
    needs("attention"),
    provisional(when="wgmma"),
    witness("triton_attn_*", "triton_mm_*", "gluon_mma_*", "gluon_tmem_*", "cutlass_*", when="tcgen05"),
]

# No stored witness has fp8 with A in TMEM, or MN-major under the 64B swizzle. Its bounds rest on the measured sums.
FP8 = witness(MEASURED_ON_GB300.args[1], MEASURED_ARITHMETIC.args[1], when="tcgen05")

# The sections that the cases test.
EX2 = spec("ptx", "floating-point-instructions-ex2")  # the weights; a masked score's is ex2(-inf)
LG2 = spec("ptx", "floating-point-instructions-lg2")  # the LSE
RESCALING = spec("ptx", "tcgen05-instructions-tcgen05-st")  # of O, in TMEM
PRODUCTS = spec("ptx", "tcgen05-mma-instructions-mma")
OPERAND_LAYOUTS = spec("ptx", "tcgen05-canonical-layouts")
BOXES = spec("ptx", "tensor-tiled-mode")
RAGGED_BOXES = spec("ptx", "tensor-tiled-mode-oob-access")


def check_forward(device, q, k, v, *, splits=1, **options):
    """Run attention, check each element of O and the LSE against its error bound, and return them."""
    __tracebackhide__ = True
    o, lse = fmha.forward(device, q, k, v, splits=splits, every_sm=True, **options)
    tensor_core = "tcgen05" if device.has("tcgen05") else "wgmma"
    assert_expected(o, lse, attend(q, k, v, tensor_core=tensor_core, **options))
    return o, lse


def assert_expected(o, lse, expected):
    __tracebackhide__ = True
    assert_within(lse, expected.lse, expected.lse_bound, "LSE[batch, head, query]")
    assert_within(o, expected.o, expected.o_bound, "O[batch, head, query, dim]")
