// y = factor * x for one tile of 8 x 32, with every argument in one struct, as CUTLASS passes them.
#include "fence.cuh"
#include "mbarrier.cuh"
#include "tma.cuh"

struct Params {
  float factor;  // at offset 0
  float* y;      // 8
  TensorMap x;   // 64, since a tensor map is aligned to 64 bytes
};
static_assert(sizeof(Params) == 192);

KERNEL scale(const __grid_constant__ Params params) {
  __shared__ alignas(128) float tile[8 * 32];
  __shared__ u64 barrier;
  const u32 loaded = shared_address(&barrier);

  if (threadIdx.x == 0) {
    mbarrier_init(loaded, 1);
    fence_proxy_async_shared();
    mbarrier_arrive_expect_tx(loaded, sizeof tile);
    tma_load(shared_address(tile), &params.x, coords(0, 0), loaded);
  }
  __syncthreads();
  mbarrier_wait(loaded, 0);

  params.y[threadIdx.x] = params.factor * tile[threadIdx.x];
}
