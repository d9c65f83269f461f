"""Sets of a warp's lanes: an int with a bit for each lane, or an array with a bool for each."""

import functools
from collections.abc import Iterable, Mapping

import numpy as np

from blackwell_cts.arrays import Array, DType

WARP_SIZE = 32
ALL_LANES = 0xFFFFFFFF
LANE_IDS = np.arange(WARP_SIZE, dtype=np.uint32)


@functools.lru_cache(maxsize=1024)
def lane_flags(lanes: int) -> Array:
    flags: Array = (np.uint32(lanes) >> LANE_IDS & 1).astype(bool)
    return flags


@functools.lru_cache(maxsize=1024)
def lane_list(lanes: int) -> tuple[int, ...]:
    return tuple(lane for lane in range(WARP_SIZE) if lanes >> lane & 1)


def lane_bits(flags: Array) -> int:
    return _bits(flags.tobytes())


@functools.lru_cache(maxsize=1024)
def _bits(flags: bytes) -> int:
    return lane_set(lane for lane, flag in enumerate(flags) if flag)


def lane_set(lanes: Iterable[int]) -> int:
    return sum(1 << lane for lane in lanes)


def lanes_by_value(values: Array, lanes: int) -> Mapping[int, int]:
    """Each value that these lanes hold, in the order of the lanes, with the lanes that hold it."""
    return _holders(values.tobytes(), values.dtype, lanes)


@functools.lru_cache(maxsize=1024)
def _holders(raw: bytes, dtype: DType, lanes: int) -> Mapping[int, int]:
    values = np.frombuffer(raw, dtype).tolist()
    holders: dict[int, int] = {}
    for lane in lane_list(lanes):
        holders[values[lane]] = holders.get(values[lane], 0) | 1 << lane
    return holders
