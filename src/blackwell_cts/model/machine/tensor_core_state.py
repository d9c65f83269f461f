"""The state of a block's tensor cores between instructions. `tensor_core` acts on it."""

from dataclasses import dataclass, field

from blackwell_cts.model.checks.access import Access
from blackwell_cts.model.checks.ordering import Stamp
from blackwell_cts.model.machine.program import Instruction

WARPGROUP = 4  # warps


@dataclass
class WgmmaState:
    """What wgmma has done with one warp's registers, by register index."""

    users: dict[int, Access] = field(default_factory=dict)  # the latest wgmma to take each
    written_since_fence: dict[int, Instruction] = field(default_factory=dict)


@dataclass
class TensorCoreState:
    streams: dict[tuple[int, int], Stamp] = field(default_factory=dict)  # each (warp, lane)'s latest tcgen05 operation
    collectors: dict[str, int] = field(default_factory=dict)  # the matrix that each collector buffer holds
    wgmma_counts: dict[int, int] = field(default_factory=dict)  # by warp, from its first wgmma.fence on

    def uneven_warpgroup(self) -> tuple[int, range] | None:
        """A warp and its warpgroup, if they have issued different numbers of wgmma."""
        for warp, count in self.wgmma_counts.items():
            first = warp - warp % WARPGROUP
            group = range(first, first + WARPGROUP)
            if any(self.wgmma_counts.get(member) != count for member in group):
                return warp, group
        return None
