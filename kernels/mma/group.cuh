// What differs between one block and a pair of blocks. CTA_GROUP is 1 or 2.
#pragma once
#include "cluster.cuh"
#include "mbarrier.cuh"
#include "tcgen05_mma.cuh"
#include "tmem.cuh"

#ifndef CTA_GROUP
#define CTA_GROUP 1
#endif

constexpr bool paired = CTA_GROUP == 2;
constexpr Scope group_scope = paired ? Scope::cluster : Scope::cta;

// The even block of a pair issues for both.
DEVICE u32 group_rank() { return paired ? cluster_ctarank() % 2 : 0; }

// Every thread of the group meets, and hands over the tcgen05 operations that it has waited for.
DEVICE void group_sync() {
  tcgen05_fence_before_thread_sync();
  if constexpr (paired) cluster_sync();
  else __syncthreads();
  tcgen05_fence_after_thread_sync();
}

// One arrival on `barrier` in each block of the group, once this thread's instructions are complete.
DEVICE void group_commit(u32 barrier) {
  if constexpr (paired) tcgen05_commit_multicast<2>(barrier, 0b11 << cluster_ctarank());
  else tcgen05_commit(barrier);
}

// Called by every thread. It also publishes the barriers that they have initialised and the shared memory they wrote.
DEVICE u32 group_allocate(u32 columns) {
  __shared__ u32 allocation;
  if constexpr (paired) fence_mbarrier_init();
  fence_proxy_async();
  if constexpr (paired) cluster_sync();  // the peer has started
  __syncwarp();
  if (warp_index() == 0) {
    tcgen05_alloc<CTA_GROUP>(shared_address(&allocation), columns);
    tcgen05_relinquish_alloc_permit<CTA_GROUP>();
  }
  group_sync();
  __syncwarp();
  return allocation;
}

DEVICE void group_free(u32 tmem, u32 columns) {
  group_sync();
  __syncwarp();
  if (warp_index() == 0) tcgen05_dealloc<CTA_GROUP>(tmem, columns);
}
