#include "misuse.cuh"
#include "tcgen05_mma.cuh"
#include "tmem.cuh"

template <int group = 1>
DEVICE u32 allocate(u32 columns = 32) {
  if (group == 2) cluster_sync();
  if (warp_index() == 0) tcgen05_alloc<group>(shared_address(&shared().slot), columns);
  __syncthreads();
  const u32 base = shared().slot;
  __syncthreads();
  return base;
}

template <int group = 1>
DEVICE void release(u32 base, u32 columns = 32) {
  tcgen05_syncthreads();
  if (warp_index() == 0) tcgen05_dealloc<group>(base, columns);
}

DEVICE void store(u32 address, u32 value = 1) {
  tcgen05_st(address, {value});
  tcgen05_wait_st();
}

DEVICE u32 load(u32 address) {
  u32 r[1];
  tcgen05_ld(r, address);
  tcgen05_wait_ld();
  return r[0];
}

// Barriers, an allocation, and 128 rows of zeros for A and B.
DEVICE u32 prepare_mma() {
  for (u32 i = threadIdx.x; i < 1024; i += blockDim.x) shared().words[i] = 0;
  fence_proxy_async_shared();
  init_barriers();
  return allocate();
}

DEVICE u64 zeros() { return shared_descriptor(tile(), 128, 256, MatrixSwizzle::none); }
DEVICE constexpr u32 shape(u32 m = 128, u32 n = 8) { return instruction_descriptor(m, n, OperandType::f16, OperandType::f16); }
DEVICE void multiply(u32 d, bool accumulate = false) { tcgen05_mma<Kind::f16>(d, zeros(), zeros(), shape(), accumulate); }

DEVICE void finish_mma() {
  if (is_first()) tcgen05_commit(barrier());
  mbarrier_wait(barrier(), 0);
  tcgen05_fence_after_thread_sync();
}

TWINS(alloc_from_one_lane) {
  if (BROKEN ? is_first() : warp_index() == 0) tcgen05_alloc(shared_address(&shared().slot), 32);  // blamed
  __syncthreads();
  release(shared().slot);
}

TWINS(lanes_give_different_addresses) {
  const u32 base = allocate();
  tcgen05_st(tmem_warp_lanes(base) + (BROKEN ? lane_index() << 16 : 0), {1u});  // blamed
  tcgen05_wait_st();
  release(base);
}

TWINS(another_warps_lanes) {
  const u32 base = allocate();
  tcgen05_st(BROKEN ? base : tmem_warp_lanes(base), {threadIdx.x});  // blamed
  tcgen05_wait_st();
  data[threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

TWINS(columns_past_the_allocation) {
  const u32 base = allocate();
  tcgen05_st(tmem_warp_lanes(base) + 30 + BROKEN, {1u, 2u});  // blamed
  tcgen05_wait_st();
  release(base);
}

TWINS(use_after_free) {
  const u32 base = allocate();
  if (BROKEN) release(base);
  __syncthreads();
  store(tmem_warp_lanes(base));
  if (!BROKEN) release(base);
}

TWINS(size_not_a_power_of_two) {
  const u32 columns = data[BROKEN ? 96 : 64];
  release(allocate(columns), columns);
}

TWINS(free_of_another_size) { release(allocate(64), BROKEN ? 32 : 64); }

TWINS(allocation_larger_than_the_last) {
  const u32 first = allocate(64), second = allocate(BROKEN ? 128 : 32);
  release(second, BROKEN ? 128 : 32);
  release(first, 64);
}

TWINS(more_than_the_sm_has) {
  const u32 columns = BROKEN ? 512 : 256, first = allocate(columns), second = allocate(columns);
  release(second, columns);
  release(first, columns);
}

TWINS(no_dealloc) {
  if (warp_index() == 0) tcgen05_alloc(shared_address(&shared().slot), 32);  // blamed
  __syncthreads();
  if (!BROKEN) release(shared().slot);
}

TWINS(alloc_after_relinquishing) {
  if (BROKEN && warp_index() == 0) tcgen05_relinquish_alloc_permit();
  const u32 base = allocate();
  if (!BROKEN && warp_index() == 0) tcgen05_relinquish_alloc_permit();
  release(base);
}

TWINS(cells_never_written) {
  const u32 base = allocate();
  store(tmem_warp_lanes(base));
  data[threadIdx.x] = load(tmem_warp_lanes(base) + BROKEN);
  release(base);
}

TWINS(accumulate_into_fresh_cells) {
  const u32 base = prepare_mma();
  if (is_first()) multiply(base, BROKEN);
  finish_mma();
  release(base);
}

TWINS(load_during_a_store) {
  const u32 base = allocate();
  tcgen05_st(tmem_warp_lanes(base), {1u});  // blamed
  if (!BROKEN) tcgen05_wait_st();
  data[threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

TWINS(load_during_an_mma) {
  const u32 base = prepare_mma();
  if (is_first()) multiply(base);
  BROKEN ? tcgen05_syncthreads() : finish_mma();
  data[threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

TWINS(commit_from_another_lane) {
  const u32 base = prepare_mma();
  if (threadIdx.x == BROKEN) multiply(base);
  __syncwarp();
  finish_mma();
  data[threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

TWINS(overwrite_an_operand_during_an_mma) {
  const u32 base = prepare_mma();
  if (is_first()) multiply(base);
  BROKEN ? __syncthreads() : finish_mma();
  shared().words[threadIdx.x] = 1;  // blamed
  if (BROKEN) finish_mma();
  release(base);
}

TWINS(operand_written_with_no_proxy_fence) {
  const u32 base = prepare_mma();
  shared().words[threadIdx.x] = 1;  // blamed
  if (!BROKEN) fence_proxy_async_shared();
  __syncthreads();
  if (is_first()) multiply(base);
  finish_mma();
  release(base);
}

TWINS(free_during_an_mma) {
  const u32 base = prepare_mma();
  if (is_first()) multiply(base);
  if (!BROKEN) finish_mma();
  release(base);
}

TWINS(mma_over_a_load_not_awaited) {
  const u32 base = prepare_mma();
  store(tmem_warp_lanes(base));
  u32 r[1];
  tcgen05_ld(r, tmem_warp_lanes(base));  // blamed
  if (!BROKEN) tcgen05_wait_ld();
  tcgen05_syncthreads();
  if (is_first()) multiply(base);
  finish_mma();
  tcgen05_wait_ld();
  data[threadIdx.x] = r[0];
  release(base);
}

TWINS(free_after_a_load_not_awaited) {
  const u32 base = allocate();
  store(tmem_warp_lanes(base));
  u32 r[1];
  tcgen05_ld(r, tmem_warp_lanes(base));  // blamed
  if (!BROKEN) tcgen05_wait_ld();
  data[threadIdx.x] = r[0];
  release(base);
}

TWINS(no_fence_before_the_hand_over) {
  const u32 base = prepare_mma();
  store(tmem_warp_lanes(base));
  if (!BROKEN) tcgen05_fence_before_thread_sync();
  __syncthreads();
  tcgen05_fence_after_thread_sync();
  if (is_first()) multiply(base);
  finish_mma();
  release(base);
}

TWINS(no_fence_after_the_wait) {
  const u32 base = prepare_mma();
  if (is_first()) multiply(base);
  if (is_first()) tcgen05_commit(barrier());
  mbarrier_wait(barrier(), 0);
  if (!BROKEN) tcgen05_fence_after_thread_sync();
  data[threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

// The ISA pipelines a copy before an MMA, but not after one.
TWINS(pair_that_is_not_pipelined) {
  const u32 base = prepare_mma();
  if (is_first() && BROKEN) multiply(base);
  if (is_first()) tcgen05_cp<"128x256b">(base, zeros());
  if (is_first() && !BROKEN) multiply(base);
  finish_mma();
  release(base);
}

TWINS(illegal_shape) {
  const u32 base = prepare_mma();
  if (is_first()) tcgen05_mma<Kind::f16>(base, zeros(), zeros(), shape(BROKEN ? 96 : 64), false);  // blamed
  finish_mma();
  release(base);
}

#define MULTIPLY_WITH_COLLECTOR(USAGE)                                                                  \
  asm volatile("tcgen05.mma.cta_group::1.kind::f16.collector::a::" USAGE " [%0], %1, %1, %2, 0;" ::"r"(base), \
               "l"(zeros()), "r"(shape()) : "memory")

TWINS(collector_never_filled) {
  const u32 base = prepare_mma();
  if (is_first() && !BROKEN) MULTIPLY_WITH_COLLECTOR("fill");
  if (is_first()) MULTIPLY_WITH_COLLECTOR("lastuse");  // blamed
  finish_mma();
  release(base);
}

TWINS(hopper_descriptor) {
  const u32 base = prepare_mma();
  const u64 a = zeros() & ~(u64{BROKEN} << 46);
  if (is_first()) tcgen05_mma<Kind::f16>(base, a, zeros(), shape(), false);  // blamed
  finish_mma();
  release(base);
}

TWINS(pair_frees_too_early) {
  const u32 base = allocate<2>();
  if (!BROKEN) cluster_sync();
  release<2>(base);
}

TWINS(pair_frees_under_its_peer) {
  const u32 base = allocate<2>();
  cluster_sync();
  store(tmem_warp_lanes(base));
  if (!BROKEN) cluster_sync();
  release<2>(base);
}

TWINS(only_one_of_a_pair_allocates) {
  if (BROKEN && cluster_ctarank() == 1) return;
  const u32 base = allocate<2>();
  cluster_sync();
  release<2>(base);
}

TWINS(pair_allocates_before_the_peer_has_started) {
  if (!BROKEN) cluster_sync();
  if (warp_index() == 0) tcgen05_alloc<2>(shared_address(&shared().slot), 32);  // blamed
  cluster_sync();
  release<2>(shared().slot);
}

TWINS(address_read_after_a_relaxed_barrier) {
  if (warp_index() == 0) tcgen05_alloc(shared_address(&shared().slot), 32);  // blamed
  if (BROKEN) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  else cluster_sync();
  data[threadIdx.x] = shared().slot;  // blamed
  release(shared().slot);
}

TWINS(lanes_of_the_next_warp) {
  const u32 base = allocate();
  tcgen05_st(base + (32 * (warp_index() ^ BROKEN) << 16), {threadIdx.x});  // blamed
  tcgen05_wait_st();
  release(base);
}

TWINS(lanes_counted_across_a_pair) {
  const u32 base = allocate();
  tcgen05_st(tmem_warp_lanes(base) + (BROKEN * 128 << 16), {threadIdx.x});  // blamed
  tcgen05_wait_st();
  data[threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

TWINS(load_wider_than_what_was_stored) {
  const u32 base = allocate(), own = tmem_warp_lanes(base);
  store(own, threadIdx.x);
  if (!BROKEN) store(own + 1);
  u32 r[2];
  tcgen05_ld(r, own), tcgen05_wait_ld();  // blamed
  data[threadIdx.x] = r[0];
  release(base);
}

// Loads columns 0 and 1, and lets an MMA overwrite them. `before` and `after` that hand-over get the values.
template <typename Before, typename After>
DEVICE void hand_over(Before before, After after) {
  const u32 base = prepare_mma(), own = tmem_warp_lanes(base);
  store(own, threadIdx.x), store(own + 1);
  u32 r[2];
  tcgen05_ld(r, own);
  if (!BROKEN) tcgen05_wait_ld();
  before(r, own + 8);
  tcgen05_syncthreads();
  if (is_first()) multiply(base);
  finish_mma();
  tcgen05_wait_ld();
  after(r, own + 8);
  release(base);
}

#define WITH_VALUES(...) [&](const u32* r, u32 spare) { __VA_ARGS__; }

DEVICE volatile u32& staged(u32 thread = threadIdx.x) { return shared().words[2048 + thread]; }

TWINS(hand_over_after_a_store_to_tmem) {
  hand_over(WITH_VALUES(store(spare, r[0] + r[1])), WITH_VALUES(data[threadIdx.x] = load(spare) + r[0]));
}

TWINS(hand_over_after_a_store_to_smem) {
  hand_over(WITH_VALUES(staged() = 3 * r[0] + r[1]), WITH_VALUES(data[threadIdx.x] = staged()));
}

TWINS(hand_over_after_a_store_of_all_that_is_needed) { hand_over(WITH_VALUES(data[threadIdx.x] = r[0]), WITH_VALUES()); }

TWINS(hand_over_after_a_store_of_something_else) {
  const auto compute = [](u32 value) {
    asm volatile("add.u32 %0, %0, 1;" : "+r"(value) : : "memory");
    return value;
  };
  u32 sum;
  hand_over(WITH_VALUES(sum = compute(r[0] + r[1]), store(spare), staged() = 2), WITH_VALUES(data[threadIdx.x] = sum));
}

TWINS(hand_over_after_a_store_of_half_the_values) {
  hand_over(WITH_VALUES(data[threadIdx.x] = r[0]), WITH_VALUES(data[128 + threadIdx.x] = r[1]));
}

// Loads a column that only the mended kernel has written. `use` gets the value, and a spare column.
template <typename Use>
DEVICE void load_unwritten(Use use) {
  const u32 base = prepare_mma(), own = tmem_warp_lanes(base);
  if (!BROKEN) store(own + 16);
  const u32 r[] = {load(own + 16)};
  use(r, own + 8);
  release(base);
}

// Takes a value to another warp through SMEM, and then through TMEM.
DEVICE u32 passed_round(u32 value, u32 spare) {
  staged() = 3 * value + 1;
  __syncthreads();
  store(spare, staged(threadIdx.x ^ 32));
  return load(spare);
}

DEVICE u32 select(u32 first, u32 second, bool is_first) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.b32 %0, %0, %1, p; }" : "+r"(first) : "r"(second), "r"(+is_first));
  return first;
}

TWINS(unwritten_value_passed_round_and_dropped) {
  load_unwritten(WITH_VALUES(data[128 + threadIdx.x] = select(passed_round(r[0], spare), 7, data[0])));
}

TWINS(unwritten_value_passed_round_and_kept_by_one_lane) {
  load_unwritten(WITH_VALUES(data[128 + threadIdx.x] = select(passed_round(r[0], spare), 7, threadIdx.x == 5)));
}

TWINS(unwritten_value_in_a_long_computation) {
  load_unwritten(WITH_VALUES(u32 x = r[0]; for (u32 i = 0; i < 8; ++i) x = x * x ^ i; data[threadIdx.x] = x));
}

TWINS(unwritten_value_decides_a_branch) { load_unwritten(WITH_VALUES(if (r[0] == 1) data[threadIdx.x] = 0)); }

TWINS(unwritten_value_gives_an_address) { load_unwritten(WITH_VALUES(data[2 * threadIdx.x + r[0] % 2] = 0)); }

TWINS(unwritten_value_feeds_an_mma) {
  load_unwritten(WITH_VALUES(shared().words[threadIdx.x] = r[0], fence_proxy_async_shared(), tcgen05_syncthreads();
                             if (is_first()) multiply(spare); finish_mma()));
}

// Nothing orders the broken load and the MMA, so either may come first.
DEVICE void load_beside_an_mma(u32* data, bool is_used) {
  const u32 base = prepare_mma(), own = tmem_warp_lanes(base);
  store(own);
  tcgen05_syncthreads();
  if (is_first() && BROKEN) multiply(base);
  const u32 value = warp_index() ? load(own) : 0;
  if (!BROKEN) tcgen05_syncthreads();
  if (is_first() && !BROKEN) multiply(base);
  finish_mma();
  data[128 + threadIdx.x] = select(value, 7, is_used);
  release(base);
}

TWINS(value_loaded_beside_an_mma_and_dropped) { load_beside_an_mma(data, data[0]); }

TWINS(value_loaded_beside_an_mma_and_kept) { load_beside_an_mma(data, data[1]); }

TWINS(operand_copied_by_cp_async_with_no_proxy_fence) {
  const u32 base = prepare_mma();
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile() + 16 * threadIdx.x), "l"(data) : "memory");  // blamed
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!BROKEN) fence_proxy_async_shared();
  __syncthreads();
  if (is_first()) multiply(base);
  finish_mma();
  release(base);
}

TWINS(operand_copied_by_cp_async_and_not_awaited) {
  const u32 base = prepare_mma();
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile() + 16 * threadIdx.x), "l"(data) : "memory");  // blamed
  if (!BROKEN) asm volatile("cp.async.wait_all;" ::: "memory");
  fence_proxy_async_shared();
  __syncthreads();
  if (is_first()) multiply(base);
  finish_mma();
  asm volatile("cp.async.wait_all;" ::: "memory");
  release(base);
}

TWINS(store_awaited_after_the_barrier) {
  const u32 base = allocate(), own = tmem_warp_lanes(base);
  if (warp_index() == 4) tcgen05_st(own, {1u});  // blamed
  if (!BROKEN) tcgen05_wait_st();
  tcgen05_syncthreads();
  tcgen05_wait_st();
  if (warp_index() == 0) data[threadIdx.x] = load(own);
  release(base);
}

// A copy replaces rows 96 to 127 of A, and only the mended MMA waits for it. Some warps then load D.
DEVICE void multiply_beside_a_copy(u32* data, u32 loading_warps) {
  const u32 base = prepare_mma();
  if (is_first()) mbarrier_arrive_expect_tx(barrier(1), TILE_BYTES), bulk_load(tile(3), data, TILE_BYTES, barrier(1));
  if (!BROKEN) mbarrier_wait(barrier(1), 0);
  if (is_first()) multiply(base);
  finish_mma();
  mbarrier_wait(barrier(1), 0);
  if (warp_index() < loading_warps) data[1024 + threadIdx.x] = load(tmem_warp_lanes(base));
  release(base);
}

TWINS(rows_of_a_in_flight_that_nothing_needs) { multiply_beside_a_copy(data, 3); }

TWINS(rows_of_a_in_flight_that_a_warp_loads) { multiply_beside_a_copy(data, 4); }

TWINS(commit_to_a_shared_address_given_as_generic) {
  const u32 base = prepare_mma();
  if (threadIdx.x == 0) {
    multiply(base);
    const u64 address = BROKEN ? barrier() : reinterpret_cast<u64>(__cvta_shared_to_generic(barrier()));
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%0];" ::"l"(address) : "memory");  // blamed
  }
  mbarrier_wait(barrier(), 0);
  release(base);
}
