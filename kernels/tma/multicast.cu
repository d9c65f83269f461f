// Loads that land in other blocks of the cluster. Block `issuer` starts them; the bits of `blocks` receive.
#include "window.cuh"

DEVICE u32 expected_bytes(const Copy& copy, u16 blocks) { return blocks >> cluster_ctarank() & 1 ? copy.bytes : 0; }

KERNEL tile(const __grid_constant__ TensorMap map, Copy copy, uint4* windows, u32 issuer, u16 blocks) {
  receive<Scope::cluster>(copy, windows, expected_bytes(copy, blocks), [&](u32 tile, u32 barrier) {
    if (cluster_ctarank() != issuer) return;
    with_coords(copy, [&](auto at) { tma_load_multicast(tile, &map, at, barrier, blocks); });
  });
}

KERNEL bulk(const u8* run, Copy copy, uint4* windows, u32 issuer, u16 blocks) {
  receive<Scope::cluster>(copy, windows, expected_bytes(copy, blocks), [&](u32 tile, u32 barrier) {
    if (cluster_ctarank() == issuer) bulk_load_multicast(tile, run, copy.bytes, barrier, blocks);
  });
}

// As in a GEMM: each of `size` blocks loads its own `rows` of the tile for them all.
KERNEL slices(const __grid_constant__ TensorMap map, Copy copy, uint4* windows, u32 size, u32 rows) {
  const u32 rank = cluster_ctarank();
  receive<Scope::cluster>(copy, windows, [&](u32 tile, u32 barrier) {
    const auto at = coords(copy.at[0], copy.at[1] + rank * rows);
    tma_load_multicast(tile + rank * (copy.bytes / size), &map, at, barrier, (1 << size) - 1);
  });
}
