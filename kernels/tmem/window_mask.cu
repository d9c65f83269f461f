// Neighbourhood attention's mask on 32 scores from tensor memory. An optimising assembler has been seen to fuse
// max(abs(dx), abs(dy)) into a three-input maximum that loses one of the negations.
#include "harness.cuh"

// Thread t's score i is at (dx, dy) = (corners[t].x + i, corners[t].y).
KERNEL window_mask(const u32* scores, const int2* corners, i32 radius, Registers<32>* masked) {
  const u32 base = allocate(32);
  write_cells(base, scores, 32);
  Registers<32> row;
  tcgen05_ld(row.r, tmem_warp_lanes(base));
  tcgen05_wait_ld();

  const int2 corner = corners[threadIdx.x];
  for (int i = 0; i < 32; ++i) row.r[i] = max(abs(corner.x + i), abs(corner.y)) <= radius ? row.r[i] : 0;
  masked[threadIdx.x] = row;
  release(base, 32);
}
