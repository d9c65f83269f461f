#include "misuse.cuh"

DEVICE void load(const TensorMap& map, u32 index = 0) {
  if (!is_first()) return;
  mbarrier_arrive_expect_tx(barrier(index), TILE_BYTES);
  tma_load(tile(index), &map, coords(0, 8 * index), barrier(index));
}

DEVICE void fill_tile() {
  shared().words[threadIdx.x] = shared().words[128 + threadIdx.x] = threadIdx.x;
  fence_proxy_async_shared();
  __syncthreads();
}

TWINS(read_before_the_wait) {
  init_barriers();
  if (is_first()) {
    mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
    tma_load(tile(), &map, coords(0, 0), barrier());  // blamed
  }
  __syncthreads();
  if (!BROKEN) mbarrier_wait(barrier(), 0);
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
  mbarrier_wait(barrier(), 0);
}

TWINS(wait_on_the_wrong_parity) {
  init_barriers();
  load(map);
  __syncthreads();
  mbarrier_wait(barrier(), BROKEN ? 1 : 0);
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];
}

TWINS(wait_on_the_wrong_barrier) {
  init_barriers();
  load(map, 0);
  load(map, 1);
  mbarrier_wait(barrier(1), 0);  // the later load's, which says nothing about the earlier
  if (!BROKEN) mbarrier_wait(barrier(0), 0);
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
  mbarrier_wait(barrier(0), 0);
}

TWINS(only_one_warp_waits) {
  init_barriers();
  load(map);
  __syncthreads();
  if (!BROKEN || warp_index() == 0) mbarrier_wait(barrier(), 0);
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
}

TWINS(only_one_lane_waits) {
  init_barriers();
  load(map);
  if (warp_index() > 0) return;
  for (int i = 0; i < 4; ++i) __nanosleep(100);  // in which the copy may well land
  if (is_first()) mbarrier_wait(barrier(), 0);
  if (!BROKEN) __syncwarp();
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
}

TWINS(one_lane_stores_what_the_others_wrote) {
  if (warp_index() > 0) return;
  shared().words[threadIdx.x] = threadIdx.x;  // blamed
  fence_proxy_async_shared();
  if (!BROKEN) __syncwarp();
  if (!is_first()) return;
  bulk_store(data, tile(), 128);  // blamed
  bulk_commit_group();
  bulk_wait_group();
}

TWINS(reload_under_a_reader) {
  init_barriers();
  load(map);
  mbarrier_wait(barrier(), 0);
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
  fence_proxy_async_shared();
  if (!BROKEN) __syncthreads();
  if (!is_first()) return;
  mbarrier_arrive_expect_tx(barrier(1), TILE_BYTES);
  tma_load(tile(), &map, coords(0, 8), barrier(1));  // blamed
  mbarrier_wait(barrier(1), 0);
}

TWINS(no_fence_between_read_and_reload) {
  init_barriers();
  load(map);
  mbarrier_wait(barrier(), 0);
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
  if (!BROKEN) fence_proxy_async_shared();
  __syncthreads();
  load(map);
  mbarrier_wait(barrier(), 1);
}

TWINS(overwrite_the_source_of_a_store) {
  fill_tile();
  if (!is_first()) return;
  tma_store(&map, coords(0, 0), tile());  // blamed
  bulk_commit_group();
  bulk_wait_group_read<BROKEN>();
  shared().words[0] = 7;  // blamed
  bulk_wait_group();
}

TWINS(read_the_result_after_only_a_read_wait) {
  fill_tile();
  if (!is_first()) return;
  tma_store(&map, coords(0, 0), tile());  // blamed
  bulk_commit_group();
  BROKEN ? bulk_wait_group_read() : bulk_wait_group();
  data[1024] = data[0];  // blamed
}

TWINS(wait_for_another_lanes_group) {
  fill_tile();
  if (is_first()) tma_store(&map, coords(0, 0), tile());  // blamed
  __syncwarp();
  if (threadIdx.x != (BROKEN ? 1 : 0)) return;
  bulk_commit_group();
  bulk_wait_group();
}

TWINS(exit_during_a_store) {
  fill_tile();
  if (!is_first()) return;
  tma_store(&map, coords(0, 0), tile());  // blamed
  bulk_commit_group();
  if (!BROKEN) bulk_wait_group_read();
}

TWINS(exit_during_a_load) {
  init_barriers();
  load(map);
  if (!BROKEN) mbarrier_wait(barrier(), 0);
}

TWINS(exit_while_the_other_block_copies_from_here) {
  init_barriers();
  fill_tile();
  cluster_sync();
  if (is_first() && cluster_ctarank() == 0) bulk_send(mapa(tile(1), 1), tile(), TILE_BYTES, mapa(barrier(), 1));  // blamed
  if (is_first() && cluster_ctarank() == 1) mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
  if (cluster_ctarank() == 1) mbarrier_wait<Scope::cluster>(barrier(), 0);
  if (!BROKEN) cluster_sync();
}

TWINS(no_proxy_fence) {
  shared().words[threadIdx.x] = shared().words[128 + threadIdx.x] = threadIdx.x;  // blamed
  if (!BROKEN) fence_proxy_async_shared();
  __syncthreads();
  if (!is_first()) return;
  tma_store(&map, coords(0, 0), tile());  // blamed
  bulk_commit_group();
  bulk_wait_group();
}

TWINS(proxy_fence_in_one_warp_only) {
  shared().words[threadIdx.x] = shared().words[128 + threadIdx.x] = threadIdx.x;  // blamed
  if (!BROKEN || is_first()) fence_proxy_async_shared();
  __syncthreads();
  if (!is_first()) return;
  tma_store(&map, coords(0, 0), tile());  // blamed
  bulk_commit_group();
  bulk_wait_group();
}

TWINS(proxy_fence_on_the_wrong_space) {
  init_barriers();
  data[threadIdx.x] = 1;  // blamed
  BROKEN ? fence_proxy_async_shared() : fence_proxy_async();
  __syncthreads();
  load(map);
  mbarrier_wait(barrier(), 0);
}

TWINS(no_fence_after_writing_a_tensor_map) {
  init_barriers();
  if (!is_first()) return;
  auto* copy = reinterpret_cast<TensorMap*>(data + 1024);
  *copy = map;
  asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
  if (!BROKEN) asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(copy) : "memory");
  load(*copy);
  mbarrier_wait(barrier(), 0);
  *copy = {};  // it holds an address, which differs between runs
}

TWINS(store_of_a_cp_async_with_no_proxy_fence) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(tile() + 8 * threadIdx.x), "l"(data + 1024));  // blamed
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!BROKEN) fence_proxy_async_shared();
  __syncthreads();
  if (!is_first()) return;
  tma_store(&map, coords(0, 0), tile());  // blamed
  bulk_commit_group();
  bulk_wait_group();
}

TWINS(cp_async_not_awaited) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(tile() + 4 * threadIdx.x), "l"(data));  // blamed
  asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(BROKEN) : "memory");
  data[1024 + threadIdx.x] = shared().words[threadIdx.x];  // blamed
}

TWINS(read_after_another_warps_cp_async_wait) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(tile() + 4 * threadIdx.x), "l"(data));  // blamed
  __syncthreads();
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!BROKEN) __syncthreads();
  data[1024 + threadIdx.x] = shared().words[threadIdx.x ^ 32];  // blamed
}

TWINS(box_off_a_16_byte_boundary) {
  init_barriers();
  if (!is_first()) return;
  mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
  tma_load(tile(), &map, coords(BROKEN ? 1 : 4, 0), barrier());  // blamed
  mbarrier_wait(barrier(), 0);
}

TWINS(box_at_64_modulo_128) {
  init_barriers();
  if (!is_first()) return;
  mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
  tma_load(tile() + (BROKEN ? 64 : 128), &map, coords(0, 0), barrier());  // blamed
  mbarrier_wait(barrier(), 0);
}

TWINS(rank_differs_from_the_maps) {
  init_barriers();
  if (!is_first()) return;
  mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
  if (BROKEN) tma_load(tile(), &map, coords(0, 0, 0), barrier());  // blamed
  else tma_load(tile(), &map, coords(0, 0), barrier());
  mbarrier_wait(barrier(), 0);
}

TWINS(store_at_a_negative_coordinate) {
  fill_tile();
  if (!is_first()) return;
  tma_store(&map, coords(0, BROKEN ? -1 : 0), tile());  // blamed
  bulk_commit_group();
  bulk_wait_group();
}

TWINS(multicast_beyond_the_cluster) {
  init_barriers();
  cluster_sync();
  if (is_first()) mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
  if (is_first() && cluster_ctarank() == 0)
    tma_load_multicast(tile(), &map, coords(0, 0), barrier(), BROKEN ? 0b111 : 0b11);  // blamed
  mbarrier_wait(barrier(), 0);
  cluster_sync();
}
