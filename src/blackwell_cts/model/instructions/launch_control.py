"""Cluster launch control: taking over the work of a cluster that has not started."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.mbarrier import MBarrier, locate_mbarrier
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import find_shared
from blackwell_cts.model.machine.warp import Warp

# The response is opaque. Here it is four words: the first block's x, y and z, and whether it was cancelled.
_RESPONSE_BYTES = 16


@instruction("clusterlaunchcontrol.try_cancel")
def try_cancel(op: Op) -> Step:
    op.skip("async", "mbarrier::complete_tx::bytes", "b128")
    space, to_all = op.take("shared::cta"), op.take("multicast::cluster::all")
    address, barrier_address = op.scalar(0, "address"), op.scalar(1, "address")

    def step(warp: Warp) -> None:
        for lane in warp.lanes:
            _, offset = find_shared(warp, space, address(warp, lane), _RESPONSE_BYTES, _RESPONSE_BYTES)
            _, barrier = locate_mbarrier(warp, space, barrier_address(warp, lane))
            if warp.cluster.has_seen_a_cancel_fail(warp):
                warp.fault("illegal-instruction", "tries to cancel again after a try that was seen to fail")
            origin = warp.grid.next_cluster()
            response = np.array([[*(origin or (0, 0, 0)), origin is not None]], np.uint32)
            for block in warp.cluster.blocks if to_all else [warp.block]:
                access = _respond(warp, block, offset, barrier, response)
                if origin is None:
                    warp.cluster.failed_cancels.append(access)

    return step


def _respond(warp: Warp, block: Block, offset: int, barrier_offset: int, response: Array) -> Access:
    barrier = MBarrier.at(warp, block, barrier_offset, asynchronous=True)
    span = block.span(warp, np.array([offset]), _RESPONSE_BYTES)
    access = span.begin_write(Unit.BULK)
    barrier.complete_later(warp, lambda: span.write(response.view(np.uint8)), _RESPONSE_BYTES, access)
    return access


@instruction("clusterlaunchcontrol.query_cancel")
def query_cancel(op: Op) -> Step:
    words = {"is_canceled": 3, "get_first_ctaid": 0, **{f"get_first_ctaid::{a}": i for i, a in enumerate("xyz")}}
    first, _, type = words[op.need(*words)], op.take("v4"), op.type()
    writers, read = [op.destination(item, type) for item in op.items(0)], op.source(1, op.need("b128"))

    def step(warp: Warp) -> None:
        response = read(warp).view(np.uint32).reshape(WARP_SIZE, 4).T.copy()
        for write, word in zip(writers, response[first:], strict=False):
            write(warp, word)

    return step
