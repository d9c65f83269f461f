"""What the attention kernels accept. Anything else is refused before the device is touched."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blackwell_cts.arrays import Array
from blackwell_cts.formats import bfloat16, e4m3, float16, float32

TILE_KEYS = {64: 128, 128: 128, 256: 64}  # for each head dim
PAGE_SIZES = range(16, 257, 16)

_LARGEST_SCALE = float(np.finfo(float32).max) * math.log(2)


def check_tensors(q: Array, k: Array, v: Array, is_paged: bool) -> None:
    for name, tensor in ("q", q), ("k", k), ("v", v):
        if not isinstance(tensor, np.ndarray):
            raise TypeError(f"{name} must be a numpy array, not {type(tensor).__name__}")
        if tensor.ndim != 4 or not tensor.size:
            raise ValueError(
                f"{name} has shape {tensor.shape}, but must be (batch, heads, tokens, dim), none of them 0"
            )
    if q.dtype not in (bfloat16, float16, e4m3) or not q.dtype == k.dtype == v.dtype:
        raise ValueError(
            "the dtype of q, k and v must be all float8_e4m3fn, all bfloat16 or all float16, "
            f"not {q.dtype}, {k.dtype}, {v.dtype}"
        )
    if k.shape != v.shape:
        raise ValueError(f"k has shape {k.shape} and v {v.shape}, but both must be (batch, kv_heads, keys, dim)")
    if is_paged and q.shape[3] != k.shape[3]:
        raise ValueError(f"q has shape {q.shape} and k {k.shape}, but their head dim must be the same")
    if not is_paged and (q.shape[0] != k.shape[0] or q.shape[3] != k.shape[3]):
        raise ValueError(f"q has shape {q.shape} and k {k.shape}, but their batch and head dim must be the same")
    if q.shape[3] not in TILE_KEYS:
        raise ValueError(f"the head dim is {q.shape[3]}, but must be 64, 128 or 256")
    if q.shape[1] % k.shape[1]:
        raise ValueError(f"{q.shape[1]} query heads are not a whole multiple of {k.shape[1]} KV heads")


def check_options(scale: Any, causal: object, splits: object) -> None:
    if scale is not None:
        if (
            isinstance(scale, str | bytes)
            or np.iscomplexobj(scale)
            or np.ndim(scale)
            or not hasattr(scale, "__float__")
        ):
            raise TypeError(f"scale={scale!r} must be a real number or None")
        if not abs(scale if isinstance(scale, int) else float(scale)) <= _LARGEST_SCALE:
            raise ValueError(f"scale={scale} must be finite, and at most {_LARGEST_SCALE:.3g} in size")
    if not isinstance(causal, numbers.Integral | np.bool_) or causal not in (0, 1):
        raise TypeError(f"causal={causal!r} must be True or False")
    if splits is None:
        return
    if not isinstance(splits, numbers.Integral):
        raise TypeError(f"splits={splits!r} must be an integer or None")
    if splits < 1:
        raise ValueError(f"splits={splits} must be at least 1")


def checked_lengths(kv_lengths: ArrayLike | None, batch: int, keys: int, holder: str = "k") -> Array:
    lengths = np.broadcast_to(keys, batch) if kv_lengths is None else np.asarray(kv_lengths)
    if lengths.shape != (batch,):
        raise ValueError(
            f"kv_lengths has shape {lengths.shape}, but needs one length for each of {batch} batch entries"
        )
    if lengths.dtype.kind not in "iu":
        raise ValueError(f"kv_lengths must be integers, not {lengths.dtype}")
    if not 0 <= int(lengths.min()) <= int(lengths.max()) <= keys:
        raise ValueError(f"kv_lengths={lengths} must each be from 0 to the {keys} keys that {holder} has")
    return lengths.astype(np.int32)


def checked_pages(page_table: ArrayLike, kv_lengths: ArrayLike | None, batch: int, k: Array) -> tuple[Array, Array]:
    """The page table and the lengths, as int32. Entries of the table past a sequence's length are not checked."""
    table, (pages, _, page_size, _) = np.asarray(page_table), k.shape
    if page_size not in PAGE_SIZES:
        raise ValueError(f"k has shape {k.shape}, but its page size must be a multiple of 16, from 16 to 256")
    if table.ndim != 2 or len(table) != batch or not table.size:
        raise ValueError(f"page_table has shape {table.shape}, but needs a row of pages for each of {batch} entries")
    if table.dtype.kind not in "iu":
        raise ValueError(f"page_table must be integers, not {table.dtype}")
    if kv_lengths is None:
        raise ValueError("kv_lengths is required with a page_table")
    lengths = checked_lengths(kv_lengths, batch, table.shape[1] * page_size, "a row of page_table")
    is_used = np.arange(table.shape[1]) * page_size < lengths[:, None]
    if len(wrong := np.argwhere(is_used & ((table < 0) | (table >= pages)))):
        entry, index = wrong[0]
        raise ValueError(f"page_table[{entry}, {index}] is {table[entry, index]}, but k has pages 0 to {pages - 1}")
    return table.astype(np.int32), lengths


def check_strides(name: str, tensor: Array, contiguous_axis: int) -> None:
    for axis, (size, stride) in enumerate(zip(tensor.shape, tensor.strides, strict=True)):
        if size == 1 or (stride == tensor.itemsize if axis == contiguous_axis else is_legal_stride(stride)):
            continue
        which = "its dim axis or, without pages, its keys axis" if name == "v" else "its dim axis"
        raise ValueError(
            f"{name} has byte strides {tensor.strides}, which TMA cannot follow: {which} must be contiguous, and "
            "every other stride a multiple of 16 bytes, from 0 to under 2**40. Pad the rows, or pass a contiguous copy."
        )


def is_legal_stride(stride: int) -> bool:
    return 0 <= stride < 2**40 and stride % 16 == 0
