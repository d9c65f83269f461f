// Every block writes every cell of its SM's tensor memory, and then reads them all.
#include "../tmem/harness.cuh"
#include "census.cuh"

constexpr u32 LANES = 128, COLUMNS = 512;

KERNEL write_and_read(Census* census, u32* dumps, const u32* cells) {
  if (threadIdx.x == 0) attend(census);
  __syncthreads();

  const u32 base = allocate(COLUMNS);
  write_cells(base, cells, COLUMNS);
  sync_group();  // so that a write which lands in another warp's lanes is seen
  read_cells(dumps + blockIdx.x * LANES * COLUMNS, base, COLUMNS);
  release(base, COLUMNS);
}
