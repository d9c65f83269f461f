// Copies of a run of bytes, with no tensor map.
#include "tma_modes.cuh"
#include "window.cuh"

KERNEL load(const u8* run, Copy copy, uint4* window) {
  receive(copy, window, [&](u32 tile, u32 barrier) { bulk_load(tile, run, copy.bytes, barrier); });
}

KERNEL load_cta(const u8* run, Copy copy, uint4* window) {
  receive(copy, window, [&](u32 tile, u32 barrier) { bulk_load_cta(tile, run, copy.bytes, barrier); });
}

KERNEL store(u8* run, Copy copy, const uint4* window) {
  send(copy, window, [&](u32 tile) { bulk_store(run, tile, copy.bytes); });
}
