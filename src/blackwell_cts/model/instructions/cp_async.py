"""cp.async, the copy from global to shared memory that is not bulk, and its groups."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.access import Unit
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import CACHE_HINTS
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.flags import any_set
from blackwell_cts.model.ptx.syntax import Register


@instruction("cp.async.ca", "cp.async.cg")
def cp_async(op: Op) -> Step:
    """A tile takes several cp.async. The model starts them as one copy, unless their order could matter."""
    has_policy = "L2::cache_hint" in op.modifiers
    op.skip("shared", "shared::cta", "global", *CACHE_HINTS)
    to, source, size = op.address(0), op.address(1), op.immediate(2)
    operands = op.operands[:-1] if has_policy else op.operands
    extra = operands[3] if len(operands) > 3 else None  # src-size or ignore-src
    ignores = isinstance(extra, Register) and extra.type == "pred"
    limit = op.source(extra or op.operands[2], "pred" if ignores else "u32")

    def step(warp: Warp) -> None:
        sizes = warp.pick(limit(warp))
        sizes = np.where(sizes, 0, size) if ignores else sizes
        warp.gathered_copies.append((warp.pick(to(warp)), warp.pick(source(warp)), sizes))
        if op.is_continued:
            return
        copies, warp.gathered_copies = warp.gathered_copies, []
        if len(copies) > 1:
            targets, sources, sizes = map(np.concatenate, zip(*copies, strict=True))
            if len(set(targets.tolist())) == len(targets) and _are_whole(sizes, size):
                copies = [(targets, sources, sizes)]
        for copy in copies:
            _start(warp, size, *copy)

    return step


def _are_whole(sizes: Array, size: int) -> bool:
    """Whether each chunk is read entirely or not at all."""
    return not any_set((sizes % size).astype(bool))


def _start(warp: Warp, size: int, targets: Array, sources: Array, sizes: Array) -> None:
    """Copy chunks of `size` bytes, of which the first `sizes` are read and the rest are zeros."""
    if (most := sizes.item(sizes.argmax())) > size:
        warp.fault("illegal-instruction", f"src-size {most} is more than the {size} bytes copied")
    is_full, is_read = sizes.item(sizes.argmin()) == size, sizes > 0
    if is_full:
        origin = Span(warp, "global", sources, size)
    else:
        origin = Span(warp, "global", sources[is_read], size, sizes[is_read])
    span = Span(warp, "shared::cta", targets, size, is_by_lane=True)
    access = span.begin_write(Unit.CP_ASYNC)
    if is_full or _are_whole(sizes, size):  # a part of a chunk may lie beside bytes that others write
        warp.groups.add("cp.async", warp.active, None, origin.begin_read(Unit.CP_ASYNC))

    def copy() -> None:
        rows = origin.read()
        if not is_full:
            rows, read = np.zeros((len(sizes), size), np.uint8), rows
            rows[is_read] = read
            rows[np.arange(size) >= sizes[:, None]] = 0
        span.write(rows)

    warp.groups.add("cp.async", warp.active, warp.cluster.defer(warp, copy), access)


@instruction("cp.async.commit_group")
def cp_async_commit_group(op: Op) -> Step:
    return lambda warp: warp.groups.commit("cp.async", warp.active)


@instruction("cp.async.wait_group")
def cp_async_wait_group(op: Op) -> Step:
    pending = op.immediate(0)
    return lambda warp: warp.groups.wait("cp.async", warp.active, pending)


@instruction("cp.async.wait_all")
def cp_async_wait_all(op: Op) -> Step:
    return lambda warp: warp.groups.wait_all("cp.async", warp.active)
