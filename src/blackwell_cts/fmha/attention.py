"""Uploading an attention problem and launching its kernels."""

import math
import statistics
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blackwell_cts import arch
from blackwell_cts.arrays import Array
from blackwell_cts.device import Buffer, Device, Kernel
from blackwell_cts.every_sm import for_one_launch, launch_on_every_sm, per_sm
from blackwell_cts.every_sm.arguments import UNUSED, FramedArgument
from blackwell_cts.fmha import arguments, maps, strided, tiling
from blackwell_cts.fmha.arguments import TILE_KEYS
from blackwell_cts.formats import bfloat16, e4m3, float32
from blackwell_cts.tensor_map import TensorMap

_MERGE_THREADS = 128
_MERGE_SPLITS_PER_LANE, _MERGE_MOST_LANES = 4, 16
_MOST = 2**30  # queries, keys or work items: the kernels count them in 32 bits
_SECONDS_PER_TILE = {True: 1e-5, False: 1.0}  # to wait, on hardware and on the model; both are many times the need

# `Problem` in work.cuh.
_DIVISORS = "kv_heads", "splits", "page_keys", "head_tiles", "query_tiles"
_PROBLEM = np.dtype(
    [(name, "u8") for name in ("cut_v_maps", "lengths", "page_table", "cta_of_row")]
    + [(name, "3u4") for name in _DIVISORS]
    + [(name, "u4") for name in ("tile_heads", "tile_queries", "head_shift", "rows_used")]
    + [(name, "u4") for name in ("batch", "heads_per_kv", "queries", "causal", "most_pages", "box_keys", "streams_kv")]
    + [("scale_log2", "f4")],
    align=True,
)


@dataclass(frozen=True)
class _Design:
    source: str
    threads: int
    warp_rows: int
    tile_rows: int = tiling.TILE_QUERIES


_TCGEN05 = _Design("fmha/tcgen05.cu", threads=192, warp_rows=32)
_WGMMA = _Design("fmha/wgmma.cu", threads=384, warp_rows=16)
_WGMMA_TALL = _Design("fmha/wgmma.cu", threads=512, warp_rows=16, tile_rows=192)
_WGMMA_FP8 = _Design("fmha/wgmma_fp8.cu", threads=384, warp_rows=16)


@dataclass(frozen=True)
class _Step:
    kernel: Kernel
    arguments: tuple[FramedArgument, ...]
    grid: int
    block: int
    shared: int = 0

    def launch(self, every_sm: bool, repeat: int, timeout: float) -> float:
        shape: dict[str, Any] = {"grid": self.grid, "block": self.block, "shared": self.shared, "timeout": timeout}
        if not every_sm:
            return self.kernel.launch(*for_one_launch(self.kernel, self.arguments), repeat=repeat, **shape)
        return statistics.mean(launch_on_every_sm(self.kernel, *self.arguments, **shape) for _ in range(repeat))


@dataclass(frozen=True)
class Attention:
    """A problem whose inputs are on the device. Like a buffer, it lasts until the device's `release()`."""

    o: Buffer
    lse: Buffer
    splits: int
    inputs: tuple[Buffer, ...]  # the bytes of q, k and v, with the strides that they were given in
    _steps: tuple[_Step, ...]
    _tiles: int
    _every_sm: bool

    def launch(self, repeat: int = 1) -> float:
        """Compute `o` and `lse`, `repeat` times over, and return the mean seconds that it took the device."""
        self.o.read(0, 0)  # raises if the buffers, which the maps name only by address, have been released
        device = self.o.device
        timeout = device.timeout + repeat * self._tiles * _SECONDS_PER_TILE[device.info.is_hardware]
        return sum(step.launch(self._every_sm, repeat, timeout) for step in self._steps)

    def result(self) -> tuple[Array, Array]:
        """O and the LSE of the last launch."""
        return self.o.numpy(), self.lse.numpy()


def forward(
    device: Device,
    q: Array,
    k: Array,
    v: Array,
    scale: float | None = None,
    causal: bool = False,
    kv_lengths: ArrayLike | None = None,
    splits: int | None = None,
    *,
    page_table: ArrayLike | None = None,
    every_sm: bool = False,
) -> tuple[Array, Array]:
    """softmax(scale * q k^T) v in the inputs' type (bfloat16 for fp8), and each row's natural-log LSE in float32.

    q is (batch, heads, queries, dim); k and v are (batch, kv_heads, keys, dim). Their strides go into the tensor maps
    as they are, so V stored as (dim, keys) is passed as a transposed view. `scale` defaults to dim ** -0.5.
    Batch entry b has `kv_lengths[b]` keys, and a causal mask lets its last query see them all.
    With a `page_table`, k and v are (pages, kv_heads, page_size, dim), and entry b has the pages `page_table[b]`.
    `splits` divides each row's keys among that many blocks, at most one for each tile. None chooses a number.
    With `every_sm`, several SMs compute each tile, and SmsDisagree is raised unless they give the same bits.
    Anything else raises TypeError or ValueError before the device is touched.
    """
    attention = prepare(device, q, k, v, scale, causal, kv_lengths, splits, page_table=page_table, every_sm=every_sm)
    attention.launch()
    return attention.result()


def prepare(
    device: Device,
    q: Array,
    k: Array,
    v: Array,
    scale: float | None = None,
    causal: bool = False,
    kv_lengths: ArrayLike | None = None,
    splits: int | None = None,
    *,
    page_table: ArrayLike | None = None,
    every_sm: bool = False,
) -> Attention:
    """Check, upload and compile as `forward` does, but do not launch."""
    if not device.has("attention"):
        raise ValueError(f"attention needs one of {', '.join(arch.FEATURES['attention'])}, not {device.target}")
    arguments.check_tensors(q, k, v, is_paged=page_table is not None)
    arguments.check_options(scale, causal, splits)
    batch, heads, queries, dim = q.shape
    _, kv_heads, page_keys, _ = k.shape
    if page_table is None:  # each entry is one page
        table, lengths = None, arguments.checked_lengths(kv_lengths, batch, page_keys)
        most_pages, box_keys = 1, TILE_KEYS[dim]
    else:
        table, lengths = arguments.checked_pages(page_table, kv_lengths, batch, k)
        most_pages, box_keys = table.shape[1], math.gcd(page_keys, TILE_KEYS[dim])
    v_transposed = table is None and v.strides[3] != v.itemsize
    arguments.check_strides("q", q, contiguous_axis=3)
    arguments.check_strides("k", k, contiguous_axis=3)
    arguments.check_strides("v", v, contiguous_axis=2 if v_transposed else 3)

    design, is_fp8 = _design(device, q, causal), q.dtype == e4m3
    tiles = tiling.tile(heads // kv_heads, queries, design.tile_rows)
    q_tiles = batch * kv_heads * tiles.head_tiles * tiles.query_tiles
    keys = most_pages * page_keys
    key_tiles = -(-keys // TILE_KEYS[dim])
    if splits is None:  # copies fill the GPU without any
        sms = 1 if every_sm else device.info.sm_count
        splits = tiling.best_splits(q_tiles, tiles.rows_used, -(-lengths // TILE_KEYS[dim]), sms, is_fp8)
    splits = min(int(splits), key_tiles)
    if max(queries, keys, q_tiles * splits) > _MOST:
        raise ValueError(f"q {q.shape}, k {k.shape} and splits={splits} make over 2**30 queries, keys or work items")

    o, lse = device.output(q.shape, bfloat16 if is_fp8 else q.dtype), device.output(q.shape[:3], float32)
    sizes = {"DIM": dim, "TILE_ROWS": design.tile_rows, "TILE_KEYS": TILE_KEYS[dim]}
    one_map = {} if every_sm else {"MOST_COPIES": 1}  # a launch is quicker with few parameters
    module = device.module(
        design.source, BF16=o.dtype == bfloat16, FP8=is_fp8, V_TRANSPOSED=v_transposed, **sizes, **one_map
    )
    o_map = maps.of_o(o, kv_heads, tiles, design.warp_rows)
    inputs = tuple(strided.upload(device, tensor) for tensor in (q, k, v))
    q_map, k_map = maps.of_q(inputs[0], q, kv_heads, tiles), maps.of_k(inputs[1], k, box_keys)
    v_map, cut_v_maps = maps.of_v(inputs[2], v, box_keys, lengths, v_transposed)
    input_maps = b"".join(map(bytes, (q_map, k_map, v_map)))

    is_copied = every_sm and device.every_sm
    blocks = _blocks(q_tiles * splits, device.info.sm_count, is_copied)
    cta_of_row = device.empty((splits, *lse.shape, 1), np.uint32) if is_copied else None
    fields: dict[str, Any] = asdict(tiles) | {
        "cut_v_maps": cut_v_maps.address,
        "lengths": 0 if (lengths == keys).all() else device.array(lengths).address,
        "page_table": 0 if table is None else device.array(table).address,
        "cta_of_row": cta_of_row.address if cta_of_row else 0,
        "batch": batch,
        "kv_heads": kv_heads,
        "heads_per_kv": heads // kv_heads,
        "queries": queries,
        "splits": splits,
        "causal": causal,
        "most_pages": most_pages,
        "page_keys": page_keys,
        "box_keys": box_keys,
        "streams_kv": tiles.head_tiles * tiles.query_tiles == 1,
        "scale_log2": (dim**-0.5 if scale is None else float(scale)) / math.log(2),
    }
    fields |= {name: _divisor(fields[name]) for name in _DIVISORS}
    problem = np.array([tuple(fields[name] for name in _PROBLEM.names or ())], _PROBLEM)[0]

    def by_rows(buffer: Buffer, tensor_map: TensorMap | None = None) -> FramedArgument:
        def made_by() -> Array:
            assert cta_of_row
            ctas = cta_of_row.numpy()
            return ctas[0, ..., 0] if buffer is lse else ctas[0] if buffer is o else ctas

        return per_sm(buffer, tensor_map, made_by=made_by)

    partial: tuple[FramedArgument, ...] = (UNUSED, UNUSED)
    merge = []
    if splits > 1:
        split_o, totals = device.output((splits, *o.shape), float32), device.output((splits, *lse.shape, 2), float32)
        partial = by_rows(split_o), by_rows(totals)
        merge.append(_merge(split_o, totals, o, lse, is_copied))
    outputs = by_rows(o, o_map), by_rows(lse), *partial
    main = _Step(module.kernel("attention"), (input_maps, *outputs, problem), blocks, design.threads, device.max_shared)
    return Attention(o, lse, splits, inputs, (main, *merge), q_tiles * (key_tiles + splits), every_sm)


def _design(device: Device, q: Array, causal: bool) -> _Design:
    if device.has("tcgen05"):
        return _TCGEN05
    if q.dtype == e4m3:
        return _WGMMA_FP8
    # At dim 64 softmax takes as long as the products, and there are registers for a third warpgroup to fill the gaps.
    queries, dim = q.shape[2:]
    tall, short = (-(-queries // design.tile_rows) * design.tile_rows for design in (_WGMMA_TALL, _WGMMA))
    wastes_little = tall <= 1.1 * short and (not causal or queries >= 4096)  # on padding, and along the diagonal
    return _WGMMA_TALL if dim == 64 and wastes_little else _WGMMA


def _divisor(value: int) -> tuple[int, int, int]:
    """The fields of `Divisor` in divisor.cuh, for a division by multiplication."""
    shift = (value - 1).bit_length()
    return value, 2 ** (32 + shift) // value + 1 - 2**32, shift


def _blocks(items: int, sm_count: int, is_copied: bool) -> int:
    """The CTAs in one copy of the grid. When copied, a small problem gets one SM, and a large one half of the GPU."""
    if not is_copied:
        return min(items, sm_count)
    return 1 if items <= sm_count else max(sm_count // 2, 1)


def _merge(split_o: Buffer, totals: Buffer, o: Buffer, lse: Buffer, is_copied: bool) -> _Step:
    device, splits, dim = o.device, split_o.shape[0], o.shape[3]
    lanes = min(1 << ((splits - 1) // _MERGE_SPLITS_PER_LANE).bit_length(), _MERGE_MOST_LANES)
    rows, per_block = math.prod(lse.shape), 4 * _MERGE_THREADS // lanes  # elements of O
    blocks = -(-rows * dim // per_block)
    if is_copied:
        blocks = _blocks(-(-rows // tiling.TILE_QUERIES), device.info.sm_count, is_copied)

    def block_of_element() -> Array:
        return np.arange(rows * dim).reshape(o.shape) // per_block % blocks

    outputs = per_sm(o, made_by=block_of_element), per_sm(lse, made_by=lambda: block_of_element()[..., 0])
    sizes = np.uint64(rows), np.uint32(dim), np.uint32(splits), np.uint32(lanes)
    kernel = device.module("fmha/merge.cu", BF16=o.dtype == bfloat16).kernel("merge")
    return _Step(kernel, (split_o, totals, *outputs, *sizes), blocks, _MERGE_THREADS)
