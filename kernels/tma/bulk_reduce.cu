// Every block reduces its own window into the same run of global memory. OPERATION is a string, such as "add.u32".
#include "window.cuh"

KERNEL reduce(u8* run, Copy copy, const uint4* windows) {
  send(copy, windows, [&](u32 tile) { bulk_reduce<OPERATION>(run, tile, copy.bytes); });
}
