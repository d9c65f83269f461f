// Dependent grids. Each runs after `produce`, which has the same shape.
#include "misuse.cuh"

constexpr u32 INPUT = 512, OUTPUT = 1024, FLAGS = 1536;  // places in `data`; the primary writes its first 256 words

DEVICE u32 thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE void wait_for_primary() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

// It raises a flag for each word, by setting that to 0.
KERNEL produce(u32* data) {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
  data[thread()] = 3 * data[INPUT + thread()];
  asm volatile("st.release.gpu.u32 [%0], 0;" ::"l"(data + FLAGS + thread()) : "memory");
}

TWINS(read_before_the_grid_wait) {
  const u32 unchanged = data[INPUT + thread()];
  if (!BROKEN) wait_for_primary();
  const u32 produced = data[thread()];  // blamed
  wait_for_primary();
  data[OUTPUT + thread()] = unchanged + produced;
}

TWINS(overwrite_the_primarys_input_before_the_grid_wait) {
  if (!BROKEN) wait_for_primary();
  data[INPUT + thread()] = 0;  // blamed
  wait_for_primary();
}

// The end of a grid is a proxy fence too.
TWINS(tma_load_before_the_grid_wait) {
  init_barriers();
  if (is_first()) {
    if (!BROKEN) wait_for_primary();
    mbarrier_arrive_expect_tx(barrier(), TILE_BYTES);
    tma_load(tile(), &map, coords(0, 0), barrier());  // blamed
  }
  mbarrier_wait(barrier(), 0);
  data[OUTPUT + thread()] = shared().words[thread()];
}

TWINS(only_one_warp_waits_for_the_primary) {
  if (warp_index() == 0) wait_for_primary();
  if (!BROKEN) __syncthreads();
  data[OUTPUT + thread()] = data[thread()];  // blamed
}

TWINS(only_one_lane_waits_for_the_primary) {
  if (lane_index() == 0) wait_for_primary();
  if (!BROKEN) __syncwarp();
  data[OUTPUT + thread()] = data[thread()];  // blamed
}

TWINS(flag_in_place_of_the_grid_wait_not_acquired) {
  for (u32 flag = 1; flag;) {
    if (BROKEN) asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(flag) : "l"(data + FLAGS + thread()) : "memory");
    else asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(flag) : "l"(data + FLAGS + thread()) : "memory");
  }
  data[OUTPUT + thread()] = data[thread()];  // blamed
  wait_for_primary();
}

// What the primary only reads may be loaded in any way.
TWINS(non_coherent_load_after_the_grid_wait) {
  wait_for_primary();
  const u32 produced = BROKEN ? __ldg(data + thread()) : data[thread()];  // blamed
  data[OUTPUT + thread()] = produced + __ldg(data + INPUT + thread());
}
