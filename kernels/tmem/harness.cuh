// What the tensor memory kernels share. Cells are written and read through 32x32b, in which thread t of a
// warpgroup holds lane t. In global memory they are a row-major array of 128 lanes.
#pragma once
#include "cluster.cuh"
#include "tmem.cuh"

#ifndef GROUP
#define GROUP 1  // the .cta_group
#endif

// A thread's registers, moved to and from global memory in as few instructions as may be.
template <int count>
struct alignas(count < 4 ? 4 * count : 16) Registers {
  u32 r[count];
};

// Every thread of the block, or of the pair.
DEVICE void sync_group() {
  tcgen05_fence_before_thread_sync();
  if (GROUP == 2) cluster_sync();
  else __syncthreads();
  tcgen05_fence_after_thread_sync();
}

// A block's only allocation. Every thread calls this, and release().
DEVICE u32 allocate(u32 columns) {
  __shared__ u32 base;
  if (GROUP == 2) cluster_sync();  // the peer must have started
  if (warp_index() == 0) {
    tcgen05_alloc<GROUP>(shared_address(&base), columns);
    tcgen05_relinquish_alloc_permit<GROUP>();
  }
  sync_group();
  return base;
}

DEVICE void release(u32 base, u32 columns) {
  sync_group();
  if (warp_index() == 0) tcgen05_dealloc<GROUP>(base, columns);
}

DEVICE void write_cells(u32 base, const u32* cells, u32 columns) {
  if (warp_index() >= 4) return;
  const auto* lane = reinterpret_cast<const Registers<32>*>(cells + threadIdx.x * columns);
#pragma unroll 1
  for (u32 column = 0; column < columns; column += 32) {
    const Registers<32> chunk = *lane++;
    tcgen05_st(tmem_warp_lanes(base) + column, chunk.r);
  }
  tcgen05_wait_st();
}

DEVICE void read_cells(u32* cells, u32 base, u32 columns) {
  if (warp_index() >= 4) return;
  auto* lane = reinterpret_cast<Registers<32>*>(cells + threadIdx.x * columns);
#pragma unroll 1
  for (u32 column = 0; column < columns; column += 32) {
    Registers<32> chunk;
    tcgen05_ld(chunk.r, tmem_warp_lanes(base) + column);
    tcgen05_wait_ld();
    *lane++ = chunk;
  }
}
