// Compares many copies of a result with one, on the device, so that the GPU does not wait for the host.
#include "common.cuh"

// Block i takes copy i, and fills it with `poison` for the next launch.
// `flipped` gathers the bits that differ in any copy, and `is_wrong` marks the copies.
KERNEL compare(uint4* copies, const uint4* expected, u32 vectors, u32 poison, u32* flipped, u8* is_wrong) {
  uint4* copy = copies + u64{blockIdx.x} * vectors;
  bool differs = false;
  for (u32 i = threadIdx.x; i < vectors; i += blockDim.x) {
    const uint4 got = copy[i], want = expected[i];
    const u32 changes[] = {got.x ^ want.x, got.y ^ want.y, got.z ^ want.z, got.w ^ want.w};
    if (changes[0] | changes[1] | changes[2] | changes[3]) {
      differs = true;
      for (u32 word = 0; word < 4; ++word) atomicOr(&flipped[4 * i + word], changes[word]);
    }
    copy[i] = {poison, poison, poison, poison};
  }
  if (__syncthreads_or(differs) && threadIdx.x == 0) is_wrong[blockIdx.x] = 1;
}
