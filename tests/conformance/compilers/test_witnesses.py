"""Code from Triton, Gluon, CuTe, CUTLASS and TileLang, against numpy. None of the suite's kernels is involved.

On a new chip these tell a fault of the suite from a fault of the GPU. `tools/witness` makes them from our sources.
"""

import pytest

from blackwell_cts.compare import assert_within
from blackwell_cts.marks import cases, marked, needs, spec, witness

from .witnesses import NAMES, Witness

pytestmark = [
    pytest.mark.compilers,
    spec("ptx", "instruction-set"),
    pytest.mark.filterwarnings("ignore::blackwell_cts.KernelWarning"),  # compilers omit some fences
]

SMOKE = ("triton_mm_tma_bf16", "triton_sm90_mm_ptr")


def described(name):
    code = Witness(name)
    marks = [witness(name), needs(f"{code.target}_ptx")]
    if not code.can_be_copied:
        marks.append(pytest.mark.one_copy)
    if name in SMOKE:
        marks.append(pytest.mark.smoke)
    return marked(name, *marks)


@cases(name=map(described, NAMES))
def test_another_compilers_kernel_gives_numpys_answer(device, name):
    code = Witness(name)
    device.strict = False

    assert_within(code.run(device), *code.expected())
