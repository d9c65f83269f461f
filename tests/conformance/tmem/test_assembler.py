"""A mask that an optimising ptxas once got wrong for sm_100a (PyTorch issue 190973)."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import int32, uint32
from blackwell_cts.marks import cases, needs, spec
from blackwell_cts.paths import KERNELS

from ..compiler_versions import skip_if_miscompiled
from .cells import position_coded
from .grades import TMEM

pytestmark = [pytest.mark.tmem, needs("tcgen05"), *TMEM]


@spec("ptx", "integer-arithmetic-instructions-max")
@cases(level=[0, 3])
def test_a_window_of_radius_6_keeps_13_scores_at_each_assembler_level(device, level):
    skip_if_miscompiled(device, level, "negation_in_three_input_max")
    dx, dy = np.arange(-13, 19), np.arange(128) % 17 - 8
    scores, corners = position_coded(32), np.stack([np.full(128, dx[0]), dy], axis=1).astype(int32)
    masked = device.output((128, 32), uint32)

    module = device.compile(KERNELS / "tmem/window_mask.cu", [f"--ptxas-options=-O{level}"])
    arguments = device.array(scores), device.array(corners), int32.type(6), per_sm(masked)
    launch_on_every_sm(module.kernel("window_mask"), *arguments, block=128)

    live = (abs(dx) <= 6) & (abs(dy) <= 6)[:, None]
    what = "the scores (if only one level fails, suspect the compiler or a race: it proves neither)"
    assert_same_bits(masked.numpy(), np.where(live, scores, 0), what)
