"""Sets of a warp's lanes: an int with a bit for each lane, or an array with a bool for each."""

import functools
from collections.abc import Iterable

import numpy as np

from blackwell_cts.formats import Array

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


def lanes_by_value(values: Array, lanes: int) -> dict[int, int]:
    """Each value that some of these lanes hold, in the order of the lanes, with those that hold it."""
    holders: dict[int, int] = {}
    while lanes:
        first = lane_list(lanes)[0]
        holders[values.item(first)] = alike = lane_bits(values == values[first]) & lanes
        lanes &= ~alike
    return holders
