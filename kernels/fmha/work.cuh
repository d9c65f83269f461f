// The problem, how it is divided among blocks, and which keys each query sees.
// The host defines DIM, TILE_KEYS and V_TRANSPOSED.
#pragma once
#include "numbers.cuh"

constexpr int TILE_QUERIES = 128;

// `blackwell_cts.fmha` fills in the same fields.
struct Problem {
  const TensorMap* v_maps;  // one for each batch entry, which ends at that entry's length
  const i32* lengths;
  float* lse;
  float* split_o;       // (split, batch, head, query, dim), used if splits > 1
  Total* split_totals;  // (split, batch, head, query)
  u32 batch, heads, heads_per_kv, queries, splits, causal;
  float scale_log2;
};

// One tile of queries of one head, against `tiles` consecutive tiles of keys.
struct Work {
  u32 batch, head, kv_head, split;
  i32 first_query, length, first_tile, tiles;

  DEVICE i32 first_key(i32 tile) const { return (first_tile + tile) * TILE_KEYS; }
};

// A query sees the keys before this one. The last query of a causal mask sees them all.
DEVICE i32 keys_seen(const Problem& problem, const Work& work, i32 query) {
  const i32 later_queries = i32(problem.queries) - 1 - query;
  return problem.causal ? work.length - max(later_queries, 0) : work.length;
}

// Items go by groups of heads, whose K and V then stay in L2. In a group the last queries, which see most keys, go first.
DEVICE Work work_item(const Problem& problem, u32 item, u32 query_tiles, u32 streams) {
  constexpr u32 GROUP = 8;
  const u32 group_start = item / query_tiles / GROUP * GROUP, group_size = min(GROUP, streams - group_start);
  const u32 in_group = item - group_start * query_tiles;
  const u32 stream = group_start + in_group % group_size;

  Work work;
  work.split = stream % problem.splits;
  work.head = stream / problem.splits % problem.heads;
  work.batch = stream / problem.splits / problem.heads;
  work.kv_head = work.head / problem.heads_per_kv;
  work.first_query = (query_tiles - 1 - in_group / group_size) * TILE_QUERIES;
  work.length = problem.lengths[work.batch];

  const u32 keys = max(keys_seen(problem, work, work.first_query + TILE_QUERIES - 1), 0);
  const u32 all_tiles = (keys + TILE_KEYS - 1) / TILE_KEYS;
  const u32 share = (all_tiles + problem.splits - 1) / problem.splits;
  work.first_tile = min(work.split * share, all_tiles);
  work.tiles = min(share, all_tiles - work.first_tile);
  return work;
}

// Blocks are persistent, and every role of a block walks the same items. They are dealt back and forth, to even the load.
template <typename Visit>
DEVICE void for_each_work(const Problem& problem, Visit visit) {
  const u32 query_tiles = (problem.queries + TILE_QUERIES - 1) / TILE_QUERIES;
  const u32 streams = problem.batch * problem.heads * problem.splits;
  for (u32 round = 0;; ++round) {
    const u32 item = round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    if (item >= streams * query_tiles) return;
    visit(work_item(problem, item, query_tiles, streams));
  }
}
