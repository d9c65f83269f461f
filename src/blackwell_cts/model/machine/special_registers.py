"""The value of each special register, for one warp: a number, or an array of 32."""

import math
from collections.abc import Callable
from typing import TypeAlias

from blackwell_cts.arrays import Array
from blackwell_cts.model.machine.addresses import SHARED_START
from blackwell_cts.model.machine.lanes import LANE_IDS, WARP_SIZE
from blackwell_cts.model.machine.warp import Warp

Special: TypeAlias = Callable[[Warp], int | Array]

_LANE_BIT = 1 << LANE_IDS


def _along(axis: int) -> dict[str, Special]:
    return {
        "%tid": lambda warp: warp.thread_ids[axis],
        "%ntid": lambda warp: warp.grid.launch.block[axis],
        "%ctaid": lambda warp: warp.block.index[axis],
        "%nctaid": lambda warp: warp.grid.launch.grid[axis],
        "%clusterid": lambda warp: warp.block.index[axis] // warp.grid.launch.cluster[axis],
        "%nclusterid": lambda warp: warp.grid.launch.grid[axis] // warp.grid.launch.cluster[axis],
        "%cluster_ctaid": lambda warp: warp.block.index[axis] % warp.grid.launch.cluster[axis],
        "%cluster_nctaid": lambda warp: warp.grid.launch.cluster[axis],
    }


SPECIAL_REGISTERS: dict[str, Special] = {
    **{f"{name}.{letter}": value for axis, letter in enumerate("xyz") for name, value in _along(axis).items()},
    "WARP_SZ": lambda warp: WARP_SIZE,
    "%laneid": lambda warp: LANE_IDS,
    "%warpid": lambda warp: warp.index,
    "%nwarpid": lambda warp: 64,
    "%smid": lambda warp: warp.block.sm.index,
    "%nsmid": lambda warp: len(warp.grid.sms),
    "%cluster_ctarank": lambda warp: warp.block.rank,
    "%cluster_nctarank": lambda warp: math.prod(warp.grid.launch.cluster),
    "%is_explicit_cluster": lambda warp: math.prod(warp.grid.launch.cluster) > 1,
    "%dynamic_smem_size": lambda warp: warp.grid.launch.shared,
    "%total_smem_size": lambda warp: warp.grid.shared_size - SHARED_START,
    "%lanemask_eq": lambda warp: _LANE_BIT,
    "%lanemask_lt": lambda warp: _LANE_BIT - 1,
    "%lanemask_le": lambda warp: _LANE_BIT - 1 | _LANE_BIT,
    "%lanemask_ge": lambda warp: ~(_LANE_BIT - 1),
    "%lanemask_gt": lambda warp: ~(_LANE_BIT - 1 | _LANE_BIT),
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"), lambda warp: warp.grid.read_timer()),
    **dict.fromkeys(("%clock_hi", "%globaltimer_hi"), lambda warp: warp.grid.read_timer() >> 32),
}
