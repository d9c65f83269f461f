// Each kernel here is compiled twice: with BROKEN it trips one check, and without it is the mended twin.
// A finding must quote every line of its kernel that is marked "blamed".
#pragma once
#include "cluster.cuh"
#include "fence.cuh"
#include "mbarrier.cuh"
#include "tma.cuh"

// `map` describes `data`, which counts up from 0, as 64 rows of 32 words, in boxes of 8 rows.
#define TWINS(name) KERNEL name(const __grid_constant__ TensorMap map, u32* data)

constexpr u32 TILE_BYTES = 1024;

struct Shared {
  u32 words[4096];
  u64 barriers[2];
  u32 slot;
};

DEVICE Shared& shared() { return *aligned_shared<Shared>(); }
DEVICE u32 tile(u32 index = 0) { return shared_address(shared().words) + index * TILE_BYTES; }
DEVICE u32 barrier(u32 index = 0) { return shared_address(&shared().barriers[index]); }
DEVICE bool is_first() { return threadIdx.x == 0; }

DEVICE void init_barriers(u32 count = 1) {
  if (is_first()) {
    mbarrier_init(barrier(0), count);
    mbarrier_init(barrier(1), count);
    fence_proxy_async();
  }
  __syncthreads();
}
