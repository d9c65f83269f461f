"""A deadlock's message starts with its cause, and has one line for each group of warps."""

import numpy as np
import pytest

from blackwell_cts import KernelFault, open_device

from .twins import BY_NAME

# Warps 0 to 3 consume what warp 4 produces, and then meet the other warps.
PIPELINE = r"""#include "mbarrier.cuh"
#include "fence.cuh"
#include "tma.cuh"
KERNEL k(const u32* in, u32 bytes, u32 consumers, u32 rounds) {
  __shared__ alignas(128) u32 tile[64];
  __shared__ u64 barriers[2];
  const u32 full = shared_address(barriers), empty = full + 8;
  if (!threadIdx.x) mbarrier_init(full, 1);
  if (!threadIdx.x) mbarrier_init(empty, consumers), fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 128) {
    for (u32 i = 0; i < rounds; ++i) {
      if (i) mbarrier_wait(empty, ~i & 1);
      mbarrier_arrive_expect_tx(full, bytes), bulk_load(shared_address(tile), in, 256, full);
    }
  }
  if (warp_index() == 4) return;
#pragma unroll 1
  for (u32 i = 0; i < 3 && warp_index() < 4; ++i) mbarrier_wait(full, i & 1), mbarrier_arrive(empty);
  __syncthreads();
}"""


def lines_of(size=256, consumers=128, rounds=3, grid=1):
    device = open_device("model")
    arguments = device.array(np.zeros(64, np.uint32)), *map(np.uint32, (size, consumers, rounds))
    with pytest.raises(KernelFault) as raised:
        device.compile(PIPELINE).kernel("k").launch(*arguments, block=20 * 32, grid=grid)
    assert raised.value.kind == "deadlock"
    return [line.strip() for line in raised.value.message.splitlines() if not line.strip().startswith("|")]


@pytest.mark.parametrize(
    ("bug", "line", "why"),
    [
        ({"size": 512}, 8, "phase 0: it expects 512 bytes and 256 have come, which leaves 256 bytes pending"),
        ({"consumers": 129}, 9, "phase 0: 128 of its 129 arrivals have come"),
        (
            {"rounds": 2},
            8,
            "phase 2: 0 of its 1 arrivals have come; warp 4 of block 0 signalled phase 1 and then exited",
        ),
    ],
    ids=["bytes", "arrivals", "rounds"],
)
def test_the_first_line_names_the_barrier_that_holds_up_the_others(bug, line, why):
    assert lines_of(**bug)[0].endswith(f"of block 0, initialised at source.cu:{line}, cannot complete {why}")


def test_warps_and_blocks_that_wait_alike_share_a_line():
    _, *groups, _ = lines_of(consumers=129, grid=5)

    assert [group.partition(" the mbarrier")[0].partition(", at")[0] for group in groups] == [
        "warp 4 of block 0 and of 4 more blocks wait for parity 0 of",
        "warps 0 to 3 of block 0 and of 4 more blocks wait for parity 1 of",
        "warps 5 to 19 of block 0 and of 4 more blocks wait on barrier 0",
    ]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("named_barrier_short_of_a_warp", "barrier 1 of block 0 cannot complete: 2 of its 3 warps are there"),
        ("cluster_wait_without_arrive", "the cluster barrier of block 0 cannot complete: it lacks warp"),
        ("more_than_the_sm_has", "block 0 cannot allocate 512 columns of tensor memory: its SM has 0 free"),
        ("only_one_of_a_pair_allocates", "block 0 cannot allocate 32 columns: its peer, block 1, has exited"),
        ("more_registers_than_the_block_has", "block 0 cannot give a warp"),
    ],
)
def test_each_sort_of_wait_says_what_it_lacks(name, start):
    with pytest.raises(KernelFault) as raised:
        BY_NAME[name].launch(broken=True)

    assert raised.value.message.startswith(start)
