"""A bulk store that every lane of a warp issues."""

import numpy as np
import pytest

from blackwell_cts import KernelFault, open_device

SOURCE = """
#include "fence.cuh"
#include "tma.cuh"
KERNEL store(u32* out, u32 source_step, u32 reduces) {
  __shared__ alignas(16) u32 words[8];
  if (threadIdx.x < 8) words[threadIdx.x] = 1 + threadIdx.x;
  fence_proxy_async();
  __syncthreads();
  const u32 from = shared_address(words) + threadIdx.x % 2 * source_step;
  if (reduces) bulk_reduce<"add.u32">(out, from, 16);
  else bulk_store(out, from, 16);
  bulk_commit_group();
  bulk_wait_group();
}
"""


def stored(source_step, reduces):
    with open_device("model") as device:
        out = device.array(np.zeros(4, np.uint32))
        device.compile(SOURCE).kernel("store").launch(out, np.uint32(source_step), np.uint32(reduces))
        return out.numpy().tolist()


def test_equal_stores_do_not_conflict():
    assert stored(0, reduces=False) == [1, 2, 3, 4]


def test_different_stores_to_one_place_do():
    with pytest.raises(KernelFault, match="in-flight"):
        stored(16, reduces=False)


def test_equal_reductions_each_count():
    assert stored(0, reduces=True) == [32, 64, 96, 128]
