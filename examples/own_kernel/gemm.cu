// C = A B^T for one 128 x 128 x 64 tile of bf16: TMA in, tcgen05.mma, and out through tensor memory.
// The suite's wrappers are on the include path; inline PTX of your own does as well.
#include "mbarrier.cuh"
#include "tcgen05_mma.cuh"
#include "tma.cuh"
#include "tmem.cuh"

struct Shared {
  u16 a[128 * 64], b[128 * 64];
  u64 loaded, multiplied;
  u32 tmem;
};

KERNEL gemm(const __grid_constant__ TensorMap a_map, const __grid_constant__ TensorMap b_map, u32* c) {
  Shared& shared = *aligned_shared<Shared>();
  const u32 a = shared_address(shared.a), b = shared_address(shared.b);
  const u32 loaded = shared_address(&shared.loaded), multiplied = shared_address(&shared.multiplied);

  if (warp_index() == 0) tcgen05_alloc(shared_address(&shared.tmem), 128);
  if (threadIdx.x == 0) {
    mbarrier_init(loaded, 1);
    mbarrier_init(multiplied, 1);
    fence_proxy_async_shared();
  }
  tcgen05_syncthreads();

  if (threadIdx.x == 0) {
    mbarrier_arrive_expect_tx(loaded, sizeof shared.a + sizeof shared.b);
    tma_load(a, &a_map, coords(0, 0), loaded);
    tma_load(b, &b_map, coords(0, 0), loaded);
    mbarrier_wait(loaded, 0);
    constexpr u32 shape = instruction_descriptor(128, 128, OperandType::bf16, OperandType::bf16);
    for (u32 k = 0; k < 128; k += 32)  // in bytes
      tcgen05_mma<Kind::f16>(shared.tmem, shared_descriptor(a + k, 16, 1024, MatrixSwizzle::b128),
                             shared_descriptor(b + k, 16, 1024, MatrixSwizzle::b128), shape, k > 0);
    tcgen05_commit(multiplied);
  }
  __syncwarp();
#ifndef FORGET_TO_WAIT
  mbarrier_wait(multiplied, 0);
#endif
  tcgen05_fence_after_thread_sync();

  u32 row[128];
  tcgen05_ld(row, tmem_warp_lanes(shared.tmem));
  tcgen05_wait_ld();
  for (u32 column = 0; column < 128; ++column) c[threadIdx.x * 128 + column] = row[column];

  tcgen05_syncthreads();
  if (warp_index() == 0) tcgen05_dealloc(shared.tmem, 128);
}
