// Races between the lanes of one warp.
#include "misuse.cuh"

TWINS(read_another_lanes_write) {
  shared().words[threadIdx.x] = threadIdx.x;  // blamed
  if (!BROKEN) __syncwarp();
  data[threadIdx.x] = shared().words[threadIdx.x ^ 1];  // blamed
}

TWINS(overwrite_what_another_lane_reads) {
  const u32 value = data[threadIdx.x ^ 1];  // blamed
  if (!BROKEN) __syncwarp();
  data[threadIdx.x] = value;  // blamed
}

TWINS(overwrite_what_every_lane_read) {
  const u32 value = data[warp_index()];  // blamed
  data[1024 + threadIdx.x] = value;
  if (!BROKEN) __syncwarp();
  if (lane_index() == 0) data[warp_index()] = value + 1;  // blamed
}

TWINS(overwrite_after_reading_it_second) {
  u32 value = data[threadIdx.x ^ 1];  // blamed
  value += data[threadIdx.x];
  if (!BROKEN) __syncwarp();
  data[threadIdx.x] = value;  // blamed
}

TWINS(every_lane_increments_one_word) {
  if (BROKEN) data[warp_index()] += 1;  // blamed
  else atomicAdd(data + warp_index(), 1);
}

TWINS(lanes_store_different_values) {
  shared().words[warp_index()] = BROKEN ? lane_index() : 7;  // blamed
  asm volatile("" ::: "memory");
  data[threadIdx.x] = shared().words[warp_index()];
}

TWINS(syncwarp_of_each_half) {
  shared().words[threadIdx.x] = threadIdx.x;  // blamed
  __syncwarp(lane_index() < 16 ? 0xFFFF : 0xFFFF0000);
  data[threadIdx.x] = shared().words[threadIdx.x ^ (BROKEN ? 16 : 8)];  // blamed
}

TWINS(shuffle_in_place_of_syncwarp) {
  shared().words[threadIdx.x] = threadIdx.x;  // blamed
  const u32 other = __shfl_xor_sync(~0u, threadIdx.x, 1);
  if (!BROKEN) __syncwarp();
  data[threadIdx.x] = shared().words[other];  // blamed
}

TWINS(volatile_sum_in_lockstep) {
  volatile u32* sums = shared().words + 64 * warp_index() + lane_index();
  sums[0] = data[threadIdx.x], sums[32] = 0;
  __syncwarp();
  for (u32 step = 16; step; step /= 2) {
    const u32 sum = sums[0] + sums[step];  // blamed
    if (!BROKEN) __syncwarp();
    sums[0] = sum;  // blamed
    if (!BROKEN) __syncwarp();
  }
  data[threadIdx.x] = sums[0];
}

TWINS(one_lane_arrives_for_the_others) {
  init_barriers();
  if (warp_index() == 0) {
    shared().words[threadIdx.x] = threadIdx.x;  // blamed
    if (!BROKEN) __syncwarp();
    if (is_first()) mbarrier_arrive(barrier());
  } else {
    mbarrier_wait(barrier(), 0);
    data[threadIdx.x] = shared().words[lane_index()];  // blamed
  }
}

TWINS(one_lane_waits_for_the_others) {
  init_barriers(32);
  if (warp_index() == 0) {
    shared().words[threadIdx.x] = threadIdx.x;  // blamed
    mbarrier_arrive(barrier());
  } else {
    if (lane_index() == 0) mbarrier_wait(barrier(), 0);
    if (!BROKEN) __syncwarp();
    data[threadIdx.x] = shared().words[lane_index()];  // blamed
  }
}

TWINS(lanes_hand_over_through_an_mbarrier) {
  init_barriers(BROKEN ? 16 : 32);
  if (warp_index() > 0) return;
  shared().words[threadIdx.x] = threadIdx.x;  // blamed
  if (!BROKEN || threadIdx.x < 16) mbarrier_arrive(barrier());
  mbarrier_wait(barrier(), 0);
  data[threadIdx.x] = shared().words[threadIdx.x ^ 16];  // blamed
}

TWINS(read_another_lanes_cp_async) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(tile() + 4 * threadIdx.x), "l"(data + threadIdx.x));
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!BROKEN) __syncwarp();
  data[1024 + threadIdx.x] = shared().words[threadIdx.x ^ 1];  // blamed
}

// The copies of one line start as one, yet each word still belongs to the lane that copied it.
TWINS(read_another_lanes_part_of_a_run_of_cp_async) {
  const u32 to = tile() + 4 * threadIdx.x;
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.ca.shared.global [%2], [%1], 4; cp.async.wait_all;"
               ::"r"(to), "l"(data + threadIdx.x), "r"((to ^ 4) + 512) : "memory");
  data[1024 + threadIdx.x] = shared().words[128 + (threadIdx.x ^ BROKEN ^ 1)];  // blamed
}

TWINS(run_of_cp_async_copies_to_one_word_twice) {
  const u32 to = tile() + 4 * threadIdx.x;
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.ca.shared.global [%2], [%1+4], 4; cp.async.wait_all;"
               ::"r"(to), "l"(data + threadIdx.x), "r"(BROKEN ? to : to + 512) : "memory");
}

TWINS(overwrite_after_another_lanes_bulk_wait) {
  if (warp_index() > 0) return;
  shared().words[threadIdx.x] = 1;
  fence_proxy_async_shared();
  __syncwarp();
  if (is_first()) bulk_store(data, tile(), 128), bulk_commit_group(), bulk_wait_group();
  if (!BROKEN) __syncwarp();
  shared().words[threadIdx.x] = 2;  // blamed
}

TWINS(read_a_word_of_other_lanes_bytes) {
  reinterpret_cast<u8*>(shared().words)[threadIdx.x] = threadIdx.x;  // blamed
  if (!BROKEN) __syncwarp();
  data[threadIdx.x] = shared().words[threadIdx.x / 4];  // blamed
}

TWINS(volatile_broadcast_with_no_poll) {
  volatile u32* word = data + 1024 + warp_index();
  if (lane_index() == 0) *word = 7;  // blamed
  while (!BROKEN && *word != 7) {}
  if (!BROKEN) data[threadIdx.x] = 7;
  else data[threadIdx.x] = *word;  // blamed
}
