"""How a problem is cut into work items: which rows share a tile of Q, and how many splits its keys get."""

from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array

TILE_QUERIES = 128

# Rough costs, from an H200. The unit is one tile of keys while every SM is busy.
_LONE_TILE_COST = 0.65  # if memory is the limit, an SM speeds up while others are idle
_UNEVEN_TILE_COST = 0.15  # but a tile beyond an even share is never free
_ITEM_COST = 1
_MERGE_LAUNCH_COST = 3
_MERGED_ROW_COST = 3 / 128  # its O is written and read again in float32


@dataclass(frozen=True)
class Tiling:
    """A tile's rows are `tile_queries` queries of each of `tile_heads` heads. These are fields of `Problem`."""

    tile_heads: int
    tile_queries: int
    head_shift: int  # a row's head is `row >> head_shift`
    rows_used: int
    head_tiles: int
    query_tiles: int


def tile(heads_per_kv: int, queries: int, rows: int = TILE_QUERIES) -> Tiling:
    """Share a tile's rows among heads. Each head gets a power of two of rows, or the whole tile."""
    tile_queries = min(1 << (queries - 1).bit_length(), rows)
    tile_heads = rows // tile_queries
    return Tiling(
        tile_heads,
        tile_queries,
        head_shift=(tile_queries - 1).bit_length(),
        rows_used=(min(heads_per_kv, tile_heads) - 1) * tile_queries + min(queries, tile_queries),
        head_tiles=-(-heads_per_kv // tile_heads),
        query_tiles=-(-queries // tile_queries),
    )


def best_splits(q_tiles: int, rows_used: int, key_tiles: Array, sm_count: int, is_fp8: bool) -> int:
    """The number of KV splits that should finish soonest. `key_tiles` has a count for each batch entry."""
    counts, entries = np.unique(key_tiles, return_counts=True)
    tile_cost = _LONE_TILE_COST if rows_used <= TILE_QUERIES // 2 and not is_fp8 else 1
    even_share = key_tiles.mean() * q_tiles / sm_count

    def cost(splits: int) -> float:
        shares, rounds = -(-counts // splits), -(-q_tiles * splits // sm_count)
        longest = (rounds - 1) * np.average(shares, weights=entries) + shares.max()
        merging = _MERGE_LAUNCH_COST + rounds * rows_used * _MERGED_ROW_COST if splits > 1 else 0
        attending = max(longest * tile_cost, even_share + (longest - even_share) * _UNEVEN_TILE_COST)
        return float(attending + rounds * _ITEM_COST + merging)

    return min(range(1, min(int(counts.max()), sm_count) + 1), key=cost, default=1)
