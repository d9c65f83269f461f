"""A pipelined loop that ptxas before 13.3 gets wrong (Triton issue 9433 and pull request 11781)."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint8, uint32, uint64
from blackwell_cts.marks import cases, needs, provisional, spec
from blackwell_cts.paths import KERNELS
from blackwell_cts.reference import wgmma

from ..compiler_versions import skip_if_miscompiled
from .wgmma import FILL, PLAIN, gathered
from .wgmma_values import exact, product

pytestmark = [pytest.mark.mma, needs("wgmma"), provisional()]

TILES, STEPS, N = 6, 4, 128


def image_of(a, b):
    """A's fragments as (tile, step, thread), and then B. Also B's descriptors."""
    fragments = a.reshape(TILES, 64, STEPS, 16).swapaxes(1, 2)[:, :, *wgmma.fragment(16)]
    image, descriptors = np.full(a.nbytes + b.nbytes, FILL, uint8), []
    image[: a.nbytes] = fragments.ravel().view(uint8)
    for descriptor, addresses, data in PLAIN.place(b, a.nbytes, STEPS):
        image[addresses] = data
        descriptors.append(wgmma.encode_descriptor(descriptor))
    return image, np.array(descriptors, uint64)


@spec("ptx", "asynchronous-warpgroup-level-matrix-instructions-wgmma-wait-group")
@cases(level=[0, 3])
def test_a_may_be_rewritten_once_its_group_is_complete_at_each_assembler_level(device, level):
    skip_if_miscompiled(device, level, "wgmma_pipeline")
    a, b, c = exact("bf16", n=N, steps=STEPS, tiles=TILES)
    (image, descriptors), c = image_of(a, b[0]), c[:2]
    accumulators = device.array(c[:, *wgmma.fragment(N)])

    module = device.compile(KERNELS / "mma/wgmma_pipeline.cu", [f"--ptxas-options=-O{level}"])
    inputs = device.array(image), uint32.type(image.size // 16), device.array(descriptors)
    shape = {"block": 256, "shared": image.size + 1024}
    launch_on_every_sm(module.kernel("wgmma_pipeline"), *inputs, per_sm(accumulators), uint32.type(TILES), **shape)

    what = "D[warpgroup, m, n] (if only one level fails, suspect the compiler or a race: it proves neither)"
    assert_same_bits(gathered(accumulators.numpy()), (product(a, b[:1]).sum(axis=0) + c).astype(c.dtype), what)
