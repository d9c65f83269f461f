"""The tensor maps of Q, K, V and O, with the boxes that tiles.cuh and epilogue.cuh expect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.device import Buffer
from blackwell_cts.fmha import arguments
from blackwell_cts.fmha.tiling import Tiling
from blackwell_cts.tensor_map import TensorMap, element_type

_WIDEST_SWIZZLE = 128


def of_q(buffer: Buffer, q: Array, kv_heads: int, tiling: Tiling) -> TensorMap:
    """Q's map. Each KV head's group of heads is an axis, so that rows past the group's last head are out of bounds."""
    grouped = q.reshape(len(q), kv_heads, -1, *q.shape[2:])  # to split an axis never copies
    return _map(buffer, grouped, (tiling.tile_heads, tiling.tile_queries, q.shape[3]))


def of_k(buffer: Buffer, k: Array, box_keys: int) -> TensorMap:
    return _map(buffer, k, (box_keys, k.shape[3]))


def of_v(buffer: Buffer, v: Array, box_keys: int, lengths: Array, transposed: bool) -> tuple[TensorMap, Buffer]:
    """V's maps: one of whole pages, and for each batch entry one that is cut off where its last page ends."""
    device, (page_keys, dim) = buffer.device, v.shape[2:]

    def ending_at(keys: int) -> TensorMap:
        view = v[:, :, :keys]
        return _map(buffer, view.swapaxes(2, 3), (dim, box_keys)) if transposed else _map(buffer, view, (box_keys, dim))

    ends = ((lengths - 1) % page_keys + 1).tolist()
    maps = {keys: ending_at(keys) for keys in {page_keys, *ends}}
    return maps[page_keys], device.array(np.frombuffer(b"".join(bytes(maps[keys]) for keys in ends), np.uint8))


def of_o(o: Buffer, kv_heads: int, tiling: Tiling, warp_rows: int) -> TensorMap:
    """O's map. Its box is one warp's rows, and 128 bytes of each."""
    batch, heads, queries, dim = o.shape
    grouped = replace(o, shape=(batch * kv_heads, heads // kv_heads, queries, dim))
    box_queries = min(tiling.tile_queries, warp_rows)
    box = 1, warp_rows // box_queries, box_queries, _WIDEST_SWIZZLE // o.dtype.itemsize
    return o.device.tensor_map(grouped, box, swizzle=f"{_WIDEST_SWIZZLE}B")


def _map(buffer: Buffer, view: Array, tile: Sequence[int]) -> TensorMap:
    """A map of `view`, which `buffer` holds, whose box is one panel of `tile`: the extents of the last few axes."""
    # The stride of an axis of size 1 means nothing, and may be anything.
    strides = [
        s if size > 1 or arguments.is_legal_stride(s) else 16 for size, s in zip(view.shape, view.strides, strict=True)
    ]
    row_bytes = min(tile[-1] * view.itemsize, _WIDEST_SWIZZLE)
    box = [*[1] * (view.ndim - len(tile)), *tile[:-1], row_bytes // view.itemsize]
    return buffer.device.encode_tiled(
        address=buffer.address,
        dtype=element_type(view.dtype),
        dims=view.shape[::-1],
        strides=strides[-2::-1],
        box=box[::-1],
        element_strides=[1] * view.ndim,
        swizzle=f"{row_bytes}B",
        l2_promotion="128B",
    )
