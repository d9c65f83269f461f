"""Kernels for these tests. Importing this skips a module where Triton, which is optional, is missing."""

import pytest

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")
gluon = pytest.importorskip("triton.experimental.gluon")
gl = pytest.importorskip("triton.experimental.gluon.language")
hopper = pytest.importorskip("triton.experimental.gluon.language.nvidia.hopper")

mbarrier, tma = hopper.mbarrier, hopper.tma
needs_new_gluon = pytest.mark.skipif(not hasattr(tma, "async_load"), reason="this Gluon has older names for its copies")


@triton.jit
def scale(x, y, n, stride, factor, BLOCK: tl.constexpr = 128):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, factor * tl.load(x + at * stride, at < n), at < n)


@triton.jit
def store(out, value):
    tl.store(out, value)


@triton.jit
def matmul(a, b, c, K: tl.constexpr):
    total, row = tl.zeros((128, 128), tl.float32), 128 * tl.program_id(0)
    for k in range(0, K, 128):
        total = tl.dot(a.load([row, k]), b.load([0, k]).T, total)
    c.store([row, 0], total)


@triton.jit
def copy_block(x, y):
    y.store([0, 0], x.load([0, 0]))


@triton.jit
def copy_through_own_maps(x, y):
    source = tl.make_tensor_descriptor(x, [32, 64], [64, 1], [16, 64])
    target = tl.make_tensor_descriptor(y, [32, 64], [64, 1], [16, 64])
    target.store([16 * tl.program_id(0), 0], source.load([16 * tl.program_id(0), 0]))


@gluon.jit
def gluon_copy(x, y, IM2COL: gl.constexpr = False):
    tile = gl.allocate_shared_memory(x.dtype, x.block_type.shape, x.layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.expect(full, x.nbytes_per_cta)
    if IM2COL:
        tma.async_load_im2col(x, [0, 0, -1, 0], [0, 0], full, tile)
    else:
        tma.async_load(x, [0, 0], full, tile)
    mbarrier.wait(full, 0)
    tma.async_store(y, [0, 0], tile)
    tma.store_wait(0)
