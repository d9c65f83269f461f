"""Launches a copy of a kernel on each SM, and compares the copies."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.device import Kernel
from blackwell_cts.device.signature import PORTABLE_CLUSTER_BLOCKS, Extent
from blackwell_cts.errors import ClusterTooLarge, Incomplete, KernelFault, LaunchError
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.arguments import FramedArgument, PerSm, framed, in_place
from blackwell_cts.every_sm.copies import NOT_STARTED, Comparison, Copies
from blackwell_cts.every_sm.disagreement import Result, SmsDisagree, Work
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.every_sm.units import units_of
from blackwell_cts.sm_ids import named

_ATTEMPTS = 5  # to reach every SM
_RERUNS = 3  # after a disagreement
_STATIC_SHARED = 4096  # bytes left for the static SMEM of a primary's block and a dependent's


def launch_on_every_sm(
    kernel: Kernel,
    *arguments: FramedArgument,
    grid: Extent = 1,
    block: Extent = 32,
    shared: int = 0,
    cluster: Extent = 1,
    timeout: float | None = None,
    copies: int | None = None,
    share_sms: bool = False,
    primary: Kernel | None = None,
) -> float:
    """As `kernel.launch`, but with enough copies of the grid to fill the GPU, one block to an SM.

    Each copy has its own `per_sm` buffers, which start as the originals. If the copies then agree, the originals get
    their result; if not, this raises SmsDisagree. `copies` overrides their number, and `share_sms` lets blocks share
    an SM. Where `device.every_sm` is off, there is one copy. `primary` is a kernel for this one to be
    the programmatic dependent of. It gets the same arguments, shape and copies.
    """
    __tracebackhide__ = True
    in_a_case = sm_log.current()
    log = in_a_case or SmLog()
    if log.launcher:
        shape = {"grid": grid, "block": block, "shared": shared, "cluster": cluster}
        return log.launcher(
            kernel, *arguments, **shape, timeout=timeout, copies=copies, share_sms=share_sms, primary=primary
        )
    launch = _CopiedLaunch(kernel, arguments, (grid, block, cluster), shared, timeout, copies, share_sms, primary, log)
    log.launches += 1
    log.units |= units_of(kernel.module.ptx, kernel.signature.name)
    seconds = launch.replay() if log.substitute_outputs else launch.run()
    if log.shortfall and not in_a_case:  # a case goes on, since its result may still be wrong
        raise Incomplete(log.shortfall)
    return seconds


class _CopiedLaunch:
    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[FramedArgument],
        extents: tuple[Extent, Extent, Extent],
        shared: int,
        timeout: float | None,
        copies: int | None,
        share_sms: bool,
        primary: Kernel | None,
        log: SmLog,
    ) -> None:
        device = kernel.module.device
        self._kernel, self._log = kernel, log
        self._grid, block, self._cluster = kernel.signature.dimensions(*extents)
        if self._grid[2] > 1 and copies != 1:
            raise LaunchError(f"grid={self._grid} uses the z axis, along which the copies lie: pass copies=1")
        if copies is not None and not (isinstance(copies, int) and copies >= 1):
            raise LaunchError(f"copies={copies!r} must be a whole number above 0")
        if not isinstance(primary, Kernel | None):
            raise LaunchError(f"primary has type {type(primary).__name__}: pass a kernel, which gets these arguments")
        blocks, cluster_size = math.prod(self._grid), math.prod(self._cluster)
        outputs = [argument for argument in arguments if isinstance(argument, PerSm)]
        for output in outputs:
            kernel.check_buffer(output.buffer)

        self._sms_wanted, count, primary_shared = 0, 1, shared
        is_copied = device.every_sm and not log.one_copy
        if is_copied:
            whole_sm = max(shared, device.max_shared // 2 + 1024)  # no two such blocks fit on an SM
            reachable = cluster_size * kernel.resident_clusters(block, self._cluster, whole_sm)
            if not reachable and cluster_size > PORTABLE_CLUSTER_BLOCKS:
                raise ClusterTooLarge(f"{device.info.name} cannot give each block of cluster={self._cluster} an SM")
            count = copies or max(2, 0 if log.few_copies else -(-reachable // blocks))
            self._sms_wanted = min(reachable, count * blocks)
            shared = shared if share_sms else whole_sm
            # The primary takes the rest of the SMEM, so the SM can hold both blocks without changing its carve-out.
            primary_shared = max(primary_shared, device.max_shared - whole_sm - _STATIC_SHARED)
        self._copies_at_once = self._sms_wanted // blocks
        self._copies = Copies(device, outputs if is_copied else [], count, blocks)
        placement = self._copies.addresses if is_copied else in_place
        packed = framed(kernel, arguments, placement, self._copies.smid_of_block, self._sms_wanted)
        grid = (*self._grid[:2], self._grid[2] * count)
        checked = kernel.checked_launch(packed, grid, block, shared, self._cluster, timeout=timeout)
        self._launch = replace(checked, is_copies=count > 1)
        self._primary = None
        if primary:
            unrecorded = framed(primary, arguments, placement, smid_of_block=0, first_wave=0)
            shape = {"grid": grid, "block": block, "cluster": self._cluster}
            self._primary = primary.as_primary(*unrecorded, **shape, shared=primary_shared)
        log.is_copied |= is_copied and not log.few_copies
        log.cluster = max(log.cluster, cluster_size)

    def run(self) -> float:
        """Launch until every SM has had a copy. All the launches must give one result."""
        __tracebackhide__ = True
        reached: set[int] = set()
        results: list[Result] = []
        for _ in range(_ATTEMPTS):
            seconds, comparison = self._launch_once()
            reached |= _sms_in(comparison.sms)
            is_over = len(reached) >= self._sms_wanted
            if results or not is_over or comparison.differs.any():
                results = self._merged(results, self._results(comparison))
            if len(results) > 1:
                raise self._disagreement(results)
            if is_over:
                break
        else:
            self._note_shortfall(reached)
        self._copies.keep(0)
        return seconds

    def replay(self) -> float:
        """Launch again, so that the case can check one of the results on which SMs disagreed.

        The launch that disagreed gets that result as its outputs. Any other launch gets its own commonest result.
        """
        assert self._log.substitute_outputs
        number, substitutes = self._log.substitute_outputs
        seconds, comparison = self._launch_once()
        self._copies.keep(int(self._copies.groups(comparison)[0][0]))
        if number == self._log.launches:
            for output, data in zip(self._copies.outputs, substitutes, strict=True):
                output.buffer.write(data)
        return seconds

    def _launch_once(self) -> tuple[float, Comparison]:
        self._copies.fill()
        try:
            seconds = self._kernel.run(self._launch, self._primary)
        except KernelFault as fault:
            self._note_fault(fault.sms, is_local=0 < 2 * fault.copies <= self._copies_at_once)
            self._log.fault_is_partial = 0 < fault.copies < self._copies_at_once
            raise
        comparison = self._copies.compare(0)
        self._log.reached |= _sms_in(comparison.sms)
        if comparison.overran.any():
            sms = sorted(_sms_in(comparison.sms[comparison.overran]))
            self._note_fault(sms, is_local=not comparison.overran.all())
            name = self._kernel.signature.name
            raise KernelFault("illegal-address", f"{name} wrote outside its buffers, on {named(sms)}", sms)
        return seconds, comparison

    def _note_fault(self, sms: Sequence[int], is_local: bool) -> None:
        self._log.faulted, self._log.fault_is_local = list(sms), is_local

    def _note_shortfall(self, reached: set[int]) -> None:
        """Note that some SMs were missed, unless the kernel has clusters: the driver may keep those off some SMs."""
        if math.prod(self._cluster) == 1:
            self._log.shortfall = (
                f"{self._kernel.signature.name} reached only {len(reached)} of the {self._sms_wanted} SMs in "
                f"{_ATTEMPTS} launches. Another process, or an MPS limit, may be keeping it off the others."
            )

    def _results(self, comparison: Comparison) -> list[Result]:
        groups = self._copies.groups(comparison)
        return [Result(self._copies.read(int(group[0])), comparison.sms[group]) for group in groups]

    def _merged(self, earlier: list[Result], later: list[Result]) -> list[Result]:
        """Join the results of two launches. `earlier` has at most one, which one of `later` may repeat."""
        for old in earlier:
            same = (new for new in later if not any(map(np.any, self._work().flipped(old, new))))
            if new := next(same, None):
                new.sms = np.concatenate([old.sms, new.sms])
            else:
                later.append(old)
        return sorted(later, key=lambda result: len(result.sms), reverse=True)

    def _disagreement(self, results: list[Result]) -> SmsDisagree:
        work, reruns = self._work(with_writers=True), []
        with contextlib.suppress(KernelFault):  # which must not hide the disagreement
            for _ in range(_RERUNS if self._log.reruns else 0):
                reruns.append(self._results(self._launch_once()[1]))
        return SmsDisagree(work, results, reruns)

    def _work(self, with_writers: bool = False) -> Work:
        outputs = self._copies.outputs
        writer_blocks = [np.asarray(each.made_by()) if with_writers and each.made_by else None for each in outputs]
        z, y, x = np.indices(self._grid[::-1]).reshape(3, -1) // np.array(self._cluster[::-1])[:, None]
        return Work(self._kernel.signature.name, outputs, writer_blocks, (z * self._grid[1] + y) * self._grid[0] + x)


def _sms_in(smid_of_block: Array) -> set[int]:
    return set(smid_of_block.ravel().tolist()) - {NOT_STARTED}
