// Kernels that behave, and misbehave, in known ways. The fake driver has a twin of each that its tests launch.
#define WAIT_SECONDS 0.2
#include "cluster.cuh"
#include "mbarrier.cuh"

__constant__ u32 step = 1;

KERNEL add_step(u32* values) { values[blockIdx.x * blockDim.x + threadIdx.x] += step; }

KERNEL store_at(u8* base, i64 offset) { base[offset] = 1; }

KERNEL load_word(const u8* base, i64 offset, u32* word) { *word = *reinterpret_cast<const u32*>(base + offset); }

KERNEL trap() { __trap(); }

KERNEL run_for(u64 nanoseconds) {
  for (const u64 end = globaltimer() + nanoseconds; globaltimer() < end;) {}
}

KERNEL wait_in_vain() {
  __shared__ u64 barrier;
  mbarrier_init(shared_address(&barrier), 1);
  if (blockIdx.x == 2) mbarrier_wait(shared_address(&barrier), 0);  // nobody arrives
}

KERNEL report_cluster_rank(u32* ranks) { ranks[blockIdx.x] = cluster_ctarank(); }

KERNEL pass_through_shared(u32* value, u32 offset) {
  __shared__ volatile u32 fixed[512];
  extern __shared__ u8 dynamic[];
  volatile u32* cell = reinterpret_cast<u32*>(dynamic + offset);
  *cell = *value + 1;
  fixed[*value % 512] = *cell;
  *value = fixed[*value % 512];
}
