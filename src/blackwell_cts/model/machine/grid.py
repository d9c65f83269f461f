"""One launch: placing clusters on SMs, running them in turn, and noticing when nothing can move."""

import functools
import itertools
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from blackwell_cts import arch
from blackwell_cts.arrays import Array
from blackwell_cts.device.signature import PORTABLE_CLUSTER_BLOCKS, Dim3, Launch
from blackwell_cts.errors import ClusterTooLarge, KernelFault, LaunchError, UnsupportedInstruction
from blackwell_cts.model.checks.findings import Cause
from blackwell_cts.model.checks.global_shadow import GlobalShadow
from blackwell_cts.model.checks.log import FindingLog
from blackwell_cts.model.checks.ordering import Exports
from blackwell_cts.model.machine import deadlock
from blackwell_cts.model.machine.addresses import SHARED_START
from blackwell_cts.model.machine.arguments import Arguments
from blackwell_cts.model.machine.block import Sm
from blackwell_cts.model.machine.cluster import Cluster
from blackwell_cts.model.machine.memory import GlobalMemory, Memory
from blackwell_cts.model.machine.program import Instruction, Memo, Program
from blackwell_cts.model.machine.warp import Flag, Warp

_MAX_BLOCKS_PER_SM = 4
_MAX_STALLS = 1000  # times that every poll may fail with nothing else happening
_TIMER_STEP = 1000  # nanoseconds between two readings of a timer


@dataclass(eq=False)
class Grid:
    program: Program
    launch: Launch
    sms: list[Sm]
    global_memory: GlobalMemory
    constants: Memory
    parameters: Memory
    arguments: Arguments
    findings: FindingLog
    shuffle: random.Random | None

    notice: Callable[..., None] | None = None  # the observer's method, if the device has an observer
    timer: int = 0
    progress: int = 0  # counts the events that could end somebody's wait
    resident: list[Cluster] = field(default_factory=list)
    global_shadow: GlobalShadow = field(default_factory=GlobalShadow)
    flags: dict[int, Flag] = field(default_factory=dict)  # by address, as other clusters see them
    releases: Iterator[int] = field(default_factory=itertools.count)  # numbers the releases at .gpu scope
    loaded_parameters: dict[tuple[Instruction, int], list[Array]] = field(default_factory=dict)  # by ld and lanes
    memos: dict[object, Memo] = field(default_factory=lambda: defaultdict(Memo))  # by stretch
    _exports: list[Exports] = field(default_factory=list)  # of each cluster so far
    _started: int = 0
    _deadlock: KernelFault | None = None  # as things stood when `progress` was `_stalled_at`
    _stalled_at: int = -1
    _stalls: int = 0

    @property
    def shared_size(self) -> int:
        return self.program.dynamic_shared_start + self.launch.shared

    @functools.cached_property
    def _blocks_per_sm(self) -> int:
        """How many blocks an SM holds at once."""
        return min(
            _MAX_BLOCKS_PER_SM,
            arch.max_threads(self.program.target) // math.prod(self.launch.block),
            (arch.max_shared_bytes(self.program.target) + SHARED_START) // self.shared_size,
        )

    def follow(self, primary: "Grid") -> None:
        """Make this grid the dependent of one that has run. Their accesses are checked as if both were running."""
        self.global_shadow, self.flags, self.releases = primary.global_shadow, primary.flags, primary.releases
        for exports in primary._exports:
            exports.is_of_primary = True

    def run(self, deadline: float) -> None:
        """Run as far as the kernel can go, or until `time.thread_time` passes the deadline.

        What is wrong with the kernel is then in `findings`.
        """
        self.global_shadow.name_byte = self.arguments.name_byte
        size = math.prod(self.launch.cluster)
        if len(self.sms) < size <= PORTABLE_CLUSTER_BLOCKS:
            raise LaunchError(f"cluster={self.launch.cluster} has more blocks than the {len(self.sms)} SMs")
        most = arch.max_shared_bytes(self.program.target)
        if self.shared_size - SHARED_START > most:
            raise LaunchError(f"static and dynamic shared memory come to more than {most} bytes")
        if size > len(self.sms) * self._blocks_per_sm:
            raise ClusterTooLarge(f"the {len(self.sms)} SMs cannot hold cluster={self.launch.cluster} of such blocks")
        try:
            with np.errstate(all="ignore"):
                while self._place_clusters():
                    if time.thread_time() > deadline:
                        headline = f"the kernel is still running after {self.launch.timeout:g} s of CPU time"
                        raise self._fault("timeout", [headline, *deadlock.states(self._warps())])
                    if not sum(map(self._advance, list(self.resident))):
                        self._stall()
        except KernelFault as fault:
            self._stop(fault, self.resident)
        except UnsupportedInstruction:
            if not self.findings.fault():  # a fault says more about the kernel
                raise
        finally:
            self._remember_tensor_maps()

    def _remember_tensor_maps(self) -> None:
        memory, shadow = self.global_memory, self.global_shadow
        places = (place for page in shadow.written_pages() for place in memory.possible_tensor_maps(page))
        memory.map_fences.end_launch((at, contents, shadow.accesses(at, len(contents))) for at, contents in places)

    def _advance(self, cluster: Cluster) -> bool:
        """Give a cluster a turn. Among copies a fault stops only its own, to show whether other SMs have it too."""
        try:
            return cluster.advance()
        except KernelFault as fault:
            if not self.launch.is_copies:
                raise
            self._stop(fault, [cluster])
            self.resident.remove(cluster)
            return True

    def _stop(self, fault: KernelFault, clusters: list[Cluster]) -> None:
        for cluster in clusters:
            cluster.report_postponed()
        self.findings.stop(fault)

    def read_timer(self) -> int:
        self.timer += _TIMER_STEP
        return self.timer

    def next_cluster(self) -> Dim3 | None:
        """Take the first block of the next cluster that has not started."""
        counts = [blocks // size for blocks, size in zip(self.launch.grid, self.launch.cluster, strict=True)]
        if self._started == math.prod(counts):
            return None
        index, self._started = self._started, self._started + 1
        x, y, z = self.launch.cluster
        return index % counts[0] * x, index // counts[0] % counts[1] * y, index // (counts[0] * counts[1]) * z

    def _place_clusters(self) -> bool:
        """Start clusters while there is room, on as many SMs as there can be. Returns whether any is running."""
        for cluster in [cluster for cluster in self.resident if not cluster.is_running]:
            self.resident.remove(cluster)
            cluster.report_postponed()
            cluster.free_arrays()
        size = math.prod(self.launch.cluster)
        laps = -(-size // len(self.sms))  # above 1 only for a size that is not portable
        while True:
            emptiest = (sorted(self.sms, key=lambda sm: len(sm.blocks)) * laps)[:size]
            is_full = max(len(sm.blocks) for sm in emptiest) + laps > self._blocks_per_sm
            if is_full or (origin := self.next_cluster()) is None:
                return bool(self.resident)
            self.resident.append(Cluster(self, origin, emptiest))
            self._exports.append(self.resident[-1].exports)
            for block in self.resident[-1].blocks:
                block.sm.blocks.append(block)

    # Deadlock

    def stalled(self) -> KernelFault | None:
        """The deadlock that the grid is in, if polls have been failing with nothing else happening."""
        return self._deadlock if self._stalled_at == self.progress else None

    def _stall(self) -> None:
        """Nothing can move. Let every poll fail, since a kernel may then do something else."""
        for warp in self._warps():
            _check_lanes_not_stuck_apart(warp)
        if not (fault := self.stalled()):
            cause, states = deadlock.explain(self._warps())
            fault = self._deadlock = self._fault("deadlock", [cause.text, *states], cause.advice)
            self._stalled_at, self._stalls = self.progress, 0
        self._stalls += 1
        if self._stalls > _MAX_STALLS or not sum(warp.resume(fail_polls=True) for warp in self._warps()):
            raise fault

    def _warps(self) -> list[Warp]:
        return [warp for cluster in self.resident for warp in cluster.warps if warp.live]

    def _fault(self, kind: str, lines: list[str], advice: str = "") -> KernelFault:
        message = "\n".join([*lines, advice or self.findings.advice(Cause(kind))])
        blocks = [warp.block for warp in self._warps()]
        fault = KernelFault(kind, message.replace("\n", "\n  "), {block.sm.index for block in blocks})
        return fault.in_copies(block.index[2] for block in blocks)


def _check_lanes_not_stuck_apart(warp: Warp) -> None:
    """Report a warp whose lanes all wait for each other, at different instructions."""
    if all(parked.wait.kind != "deadlock" for parked in warp.parked):
        first, *others = sorted(warp.parked, key=lambda parked: parked.instruction.index)
        elsewhere = "".join(f"\nlanes {other.lanes:#010x} wait at {other.instruction}" for other in others)
        warp.fault(first.wait.kind, f"is executed by lanes {first.lanes:#010x} only{elsewhere}", first.instruction)
