"""The host side of `kernels/mma/nvfp4_gemm.cu`."""

import numpy as np

from blackwell_cts.compare import assert_within
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import float32, uint32
from blackwell_cts.reference.mma import scaled, tiled_scales
from blackwell_cts.reference.shared_operands import pack_rows

from .operands import every_value

TILE = 128
SHARED_BYTES = 110 * 1024


def gemm(device, a, scale_a, b, scale_b, cta_group):
    (m, k), n = a.shape, len(b)
    c = device.output((m, n), float32)
    grid = -(-m // (TILE * cta_group)) * cta_group, -(-n // TILE)

    def block_of_element():
        return np.arange(m)[:, None] // TILE + np.arange(n) // TILE * grid[0]

    def elements(matrix, rows):
        return device.tensor_map(device.array(pack_rows(matrix, padded=False)), box=(rows, 128), swizzle="128B")

    def scales(matrix):
        return device.tensor_map(device.array(tiled_scales(matrix).view(uint32)), box=(1, 4, 128))

    launch_on_every_sm(
        device.module("mma/nvfp4_gemm.cu", CTA_GROUP=cta_group).kernel("nvfp4_gemm"),
        *(elements(a, TILE), elements(b, TILE // cta_group), scales(scale_a), scales(scale_b)),
        *(per_sm(c, made_by=block_of_element), np.uint32(m), np.uint32(n), np.uint32(k)),
        grid=grid,
        cluster=cta_group,
        block=192,
        shared=SHARED_BYTES,
    )
    return c.numpy()


def random_matrix(rng, rows, k, scale_values):
    return rng.choice(every_value("e2m1"), (rows, k)), rng.choice(scale_values, (rows, k // 16))


def assert_within_rounding(c, a, b):
    """`a` and `b` are each elements and scales. Each of the K additions may lose one ulp."""
    __tracebackhide__ = True
    a, b = scaled(*a), scaled(*b)
    assert_within(c, a @ b.T, a.shape[1] * np.finfo(float32).eps * (np.abs(a) @ np.abs(b).T))
