// A bulk store of only some bytes in each 16.
#include "tma_modes.cuh"
#include "window.cuh"

KERNEL store(u8* run, Copy copy, const uint4* window, u16 mask) {
  send(copy, window, [&](u32 tile) { bulk_store_masked(run, tile, copy.bytes, mask); });
}
