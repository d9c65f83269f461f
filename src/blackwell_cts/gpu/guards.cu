// Runs after every launch: one block checks each run of guard bytes.
#include "common.cuh"

struct Guards {
  struct {
    const u8 *start, *end;
  } runs[128];
};

// `damaged` is host memory. It gets the start of a run that has changed.
KERNEL check_guards(const __grid_constant__ Guards guards, u32 pattern, const u8** damaged) {
  const auto run = guards.runs[blockIdx.x];
  for (const u8* byte = run.start + threadIdx.x; byte < run.end; byte += blockDim.x)
    if (*byte != pattern) *damaged = run.start;
}
