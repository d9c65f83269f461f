"""tcgen05.cp and tcgen05.shift."""

from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.operands import take_cta_group, take_packed_width
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.tmem import split_address
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.tensor_core import stream
from blackwell_cts.model.tensor_core.copy import COPY_LANES, start_copy, start_shift
from blackwell_cts.model.tensor_core.smem_descriptor import SmemDescriptor


@instruction("tcgen05.cp")
def tcgen05_cp(op: Op) -> Step:
    cta_group, shape = take_cta_group(op), op.need(*(shape for shape, _ in COPY_LANES))
    lanes = COPY_LANES[shape, op.take(*(multicast for _, multicast in COPY_LANES))]
    bits = take_packed_width(op) if op.take("b8x16") else 8
    row_bytes = int(shape.partition("x")[2].removesuffix("b")) // 8
    address, descriptor = op.scalar(0, "address"), op.scalar(1, "u64")

    def step(warp: Warp) -> None:
        for lane in warp.lanes:
            matrix = SmemDescriptor.of_tcgen05(warp, descriptor(warp, lane))
            operation = stream.issue(warp, lane, f"cp.{shape}")
            for block in stream.blocks_of_group(warp, cta_group):
                start_copy(operation, block, matrix, address(warp, lane), lanes, row_bytes, bits)

    return step


@instruction("tcgen05.shift")
def tcgen05_shift(op: Op) -> Step:
    op.need("down")
    cta_group, address = take_cta_group(op), op.scalar(0, "address")

    def step(warp: Warp) -> None:
        for lane in warp.lanes:
            first_lane, column = split_address(address(warp, lane))
            if first_lane % 32:
                warp.fault("illegal-instruction", f"the lane {first_lane} is not a multiple of 32")
            operation = stream.issue(warp, lane, "shift")
            start_shift(operation, stream.blocks_of_group(warp, cta_group), column)
            warp.notify("tcgen05.shift", cta_group=cta_group, first_lane=first_lane)

    return step
