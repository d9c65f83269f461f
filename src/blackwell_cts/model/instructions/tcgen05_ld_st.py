"""tcgen05.ld and st, their waits, and tcgen05.fence."""

from collections.abc import Callable

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.reductions import extreme_of_rows
from blackwell_cts.model.ptx.syntax import Register
from blackwell_cts.model.tensor_core import fragments
from blackwell_cts.model.tensor_core.fragments import FRAGMENTS, Fragment


def _fragment(op: Op, registers: int, address_at: int, packed: bool) -> tuple[Fragment, Callable[[Warp], int]]:
    """The instruction's fragment, and a reader of its TMEM address."""
    op.aligned()
    op.need(*(f"x{1 << power}" for power in range(8)))
    shape, address = op.need(*FRAGMENTS), op.uniform(address_at, "address")
    half_offset = op.immediate(address_at + 1) if shape == "16x32bx2" else 0
    return Fragment(shape, registers, packed, half_offset), address


@instruction("tcgen05.ld")
def ld(op: Op) -> Step:
    reduces, packed, type = bool(op.take("red")), bool(op.take("pack::16b")), op.type()
    registers = [op.symbols.register(item) for item in op.items(0) if isinstance(item, Register)]
    op.written += tuple(registers)
    fragment, address = _fragment(op, len(registers), 2 if reduces else 1, packed)
    reduce, write_reduced = (_reduction(op, type), op.destination(op.items(1)[0], "b32")) if reduces else (None, None)

    def step(warp: Warp) -> None:
        values = fragment.load(warp, address(warp))
        for row, index in enumerate(registers):
            warp.registers[index] = values[row]
        if reduce and write_reduced:
            write_reduced(warp, reduce(values))

    return step


def _reduction(op: Op, type: str) -> Callable[[Array], Array]:
    operation, absolute, keeps_nan = op.need("min", "max"), bool(op.take("abs")), bool(op.take("NaN"))
    return lambda words: extreme_of_rows(words, operation, type, absolute, keeps_nan)


@instruction("tcgen05.st")
def st(op: Op) -> Step:
    packed, read = bool(op.take("unpack::16b")), op.rows(op.items(-1), "b32")
    op.need("b32")
    fragment, address = _fragment(op, len(op.items(-1)), 0, packed)
    return lambda warp: fragment.store(warp, address(warp), read(warp))


@instruction("tcgen05.wait::ld", "tcgen05.wait::st")
def wait(op: Op) -> Step:
    op.aligned(every_lane=False)
    family = op.name.partition("::")[2]
    return lambda warp: fragments.wait(warp, family)


@instruction("tcgen05.fence::before_thread_sync")
def fence_before(op: Op) -> Step:
    return lambda warp: warp.timeline.fence_tcgen05_before()


@instruction("tcgen05.fence::after_thread_sync")
def fence_after(op: Op) -> Step:
    return lambda warp: warp.timeline.fence_tcgen05_after()
