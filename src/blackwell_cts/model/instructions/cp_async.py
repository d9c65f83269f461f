"""cp.async, the copy from global to shared memory that is not bulk, and its groups."""

import numpy as np

from blackwell_cts.model.checks.access import Unit
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import CACHE_HINTS
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import Register


@instruction("cp.async.ca", "cp.async.cg")
def cp_async(op: Op) -> Step:
    has_policy = "L2::cache_hint" in op.modifiers
    op.skip("shared", "shared::cta", "global", *CACHE_HINTS)
    to, source, size = op.address(0), op.address(1), op.immediate(2)
    operands = op.operands[:-1] if has_policy else op.operands
    extra = operands[3] if len(operands) > 3 else None  # src-size or ignore-src
    ignores = isinstance(extra, Register) and extra.type == "pred"
    limit = op.source(extra or op.operands[2], "pred" if ignores else "u32")

    def step(warp: Warp) -> None:
        sizes = warp.pick(limit(warp))
        sizes = np.where(sizes, 0, size) if ignores else sizes.astype(np.int64)
        if sizes.max() > size:
            warp.fault("illegal-instruction", f"src-size {sizes.max()} is more than the {size} bytes copied")
        origin = Span(warp, "global", warp.pick(source(warp))[sizes > 0], size, sizes[sizes > 0])
        span = Span.of_lanes(warp, "shared::cta", to(warp), size)
        access = span.begin_write(Unit.CP_ASYNC)
        if not (sizes % size).any():  # a part of a chunk may lie beside bytes that others write
            warp.groups.add("cp.async", warp.active, None, origin.begin_read(Unit.CP_ASYNC))

        def copy() -> None:
            rows = np.zeros((len(sizes), size), np.uint8)
            rows[sizes > 0] = origin.read()
            span.write(np.where(np.arange(size) < sizes[:, None], rows, 0))

        warp.groups.add("cp.async", warp.active, warp.cluster.defer(warp, copy), access)

    return step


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
