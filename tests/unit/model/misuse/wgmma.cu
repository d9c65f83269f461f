#include "misuse.cuh"
#include "wgmma.cuh"

DEVICE void zero_operands() {
  for (u32 i = threadIdx.x; i < 1024; i += blockDim.x) shared().words[i] = 0;
  fence_proxy_async_shared();
  __syncthreads();
}

DEVICE void multiply(float (&d)[4], bool fence = true) {
  const u64 zeros = wgmma_descriptor(tile(), 128, 256, 0);
  if (fence) wgmma_fence();
  wgmma_mma_async<WgmmaType::f16>(d, zeros, zeros, false);
  wgmma_commit_group();
}

TWINS(accumulator_read_before_the_wait) {
  zero_operands();
  float d[4] = {};
  multiply(d);
  wgmma_wait_group<BROKEN>();
  pin_registers(d);
  data[threadIdx.x] = __float_as_uint(d[0]);  // blamed
  wgmma_wait_group();
}

TWINS(overwrite_an_operand_of_another_warps_wgmma) {
  zero_operands();
  float d[4] = {};
  multiply(d);
  wgmma_wait_group();
  if (!BROKEN) __syncthreads();
  shared().words[threadIdx.x] = 1;  // blamed
}

TWINS(no_wgmma_fence) {
  zero_operands();
  float d[4] = {};
  multiply(d, !BROKEN);
  wgmma_wait_group();
}

TWINS(wgmma_from_three_warps) {
  zero_operands();
  float d[4] = {};
  if (warp_index() < 4 - BROKEN) multiply(d);
  wgmma_wait_group();
}
