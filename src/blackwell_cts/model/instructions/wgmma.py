"""Hopper's wgmma instructions."""

from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import Register, Vector
from blackwell_cts.model.tensor_core import wgmma

_N_OF_SHAPE = {f"m64n{n}k{k}": n for n in range(8, 257, 8) for k in (8, 16, 32, 64, 256)}
_FORMATS = ("f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "b1")


@instruction("wgmma.mma_async")
def mma_async(op: Op) -> Step:
    op.aligned()
    n = _N_OF_SHAPE[op.need(*_N_OF_SHAPE)]
    result, formats = op.need("f16", "f32", "s32"), (op.need(*_FORMATS), op.need(*_FORMATS))
    sparse, saturate = bool(op.take("sp")), bool(op.take("satfinite"))
    if formats[0] == "b1":
        op.need("and")
        op.need("popc")
    in_registers = isinstance(op.operands[1], Vector)
    d_registers = [op.symbols.register(item) for item in op.items(0) if isinstance(item, Register)]
    a_registers = op.rows(op.items(1), "b32") if in_registers else None
    op.wgmma_registers = claimed = d_registers + [
        op.symbols.register(it) for it in op.items(1) if in_registers and isinstance(it, Register)
    ]
    a_descriptor, b_descriptor = op.uniform(2 if in_registers else 1, "u64"), op.uniform(2, "u64")
    metadata, selector = (op.source(3, "b32"), op.immediate(4)) if sparse else (None, 0)
    scale_d, *options = op.operands[5 if sparse else 3 :]
    accumulates, immediates = op.uniform(scale_d, "pred"), [op.immediate(operand) for operand in options]
    negate_a, negate_b = (scale < 0 for scale in immediates[:2] or (1, 1))  # integers have no scales
    transpose_a, transpose_b = map(bool, [0, 0, *immediates[2:]][-2:])  # there are A's and B's, B's, or none
    mma = wgmma.Wgmma(
        n, formats, result, (negate_a, negate_b), (transpose_a, transpose_b), d_registers, sparse, saturate
    )

    def step(warp: Warp) -> None:
        access = wgmma.issue(warp, claimed)
        if a_registers:
            a = wgmma.a_from_registers(mma, a_registers(warp))
        else:
            a = wgmma.a_from_shared(warp, access, mma, a_descriptor(warp))
        b = wgmma.b_from_shared(warp, access, mma, b_descriptor(warp))
        positions = wgmma.sparse_positions(warp, mma, metadata(warp), selector) if metadata else None
        wgmma.multiply(warp, access, mma, a, positions, b, bool(accumulates(warp)))

    return step


@instruction("wgmma.fence")
def fence(op: Op) -> Step:
    op.aligned()
    return wgmma.fence


@instruction("wgmma.commit_group")
def commit_group(op: Op) -> Step:
    op.aligned()
    return lambda warp: warp.groups.commit("wgmma", warp.active)


@instruction("wgmma.wait_group")
def wait_group(op: Op) -> Step:
    op.aligned()
    pending = op.immediate(0)
    return lambda warp: warp.groups.wait("wgmma", warp.active, pending)
