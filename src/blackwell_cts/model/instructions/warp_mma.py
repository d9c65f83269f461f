"""mma.sync, and mma.sp, whose `.sp` CUTLASS puts after `.sync`."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from blackwell_cts import arch
from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.registers import Reader
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics import warp_sums
from blackwell_cts.model.numerics.accumulate import Factor, multiply_accumulate
from blackwell_cts.model.numerics.floats import ROUNDING_MODES
from blackwell_cts.model.numerics.types import WIDTHS
from blackwell_cts.model.tensor_core import warp_layouts, warp_operands

Sum: TypeAlias = Callable[[Factor, Factor, Array], Array]
Refiner: TypeAlias = Callable[[Warp, Factor], Factor]  # gives A or B its sparsity or its scales

_SHAPES = {f"m{m}n8k{k}": (m, k) for m in (8, 16) for k in (4, 8, 16, 32, 64, 128, 256)}
_FACTOR_WIDTHS = WIDTHS | {"u4": 4, "s4": 4, "b1": 1}
_ACCUMULATOR_WIDTHS = {"f16": 16, "f32": 32, "s32": 32, "f64": 64}
_DEFAULT_SCALE_COUNTS = {"kind::mxf8f6f4": 1, "kind::mxf4": 2}


@instruction("mma")
def mma(op: Op) -> Step:
    op.aligned()
    m, k = _SHAPES[op.need(*_SHAPES)]
    a_major, b_major = op.need("row", "col"), op.need("row", "col")
    sparse = op.take("sp", "sp::ordered_metadata")
    kind = op.take("kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4")
    of_d, of_a, of_b = op.need(*_ACCUMULATOR_WIDTHS), op.need(*_FACTOR_WIDTHS), op.need(*_FACTOR_WIDTHS)
    of_c = op.need(*_ACCUMULATOR_WIDTHS)
    width = 8 if kind.endswith("f8f6f4") else _FACTOR_WIDTHS[of_a]
    register_bits = max(width, 32)

    if is_quad_pair := (m, of_a) == (8, "f16"):
        a_layout = warp_layouts.quad_pair(4, transposed=a_major == "col")
        b_layout = warp_layouts.quad_pair(4, transposed=b_major == "row")
        c_layout, d_layout = map(warp_layouts.quad_pair_accumulator, (of_c, of_d))
    else:
        a_layout = warp_layouts.factor(m, k // 2 if sparse else k, register_bits // width)
        b_layout = warp_layouts.factor(8, k, register_bits // width)
        c_layout = d_layout = warp_layouts.accumulator(m)
    read_a, read_b = (_elements(op, position, register_bits, width) for position in (1, 2))
    read_c = _elements(op, 3, register_bits, _ACCUMULATOR_WIDTHS[of_c])
    writers = [op.destination(item, f"b{register_bits}") for item in op.items(0)]

    a_refiners = [_sparsity(op, width, is_ordered=sparse != "sp")] if sparse else []
    b_refiners = []
    if op.take("block_scale"):
        scale_a, scale_b = _scales(op, kind, first=6 if sparse else 4)
        a_refiners.append(scale_a)
        b_refiners.append(scale_b)
    add = functools.partial(warp_sums.f16_by_scalar_arithmetic, result=of_d) if is_quad_pair else _sum(op, of_a, of_d)

    def factor(warp: Warp, codes: Array, format: str, refiners: list[Refiner]) -> Factor:
        whole = Factor(codes >> 2 if (format, width) == ("e2m1", 8) else codes, format)  # from the middle of its byte
        for refine in refiners:
            whole = refine(warp, whole)
        return whole

    def step(warp: Warp) -> None:
        d = np.empty(d_layout.size, f"u{_ACCUMULATOR_WIDTHS[of_d] // 8}")
        matrices = read_a(warp)[a_layout], read_b(warp)[b_layout], read_c(warp)[c_layout]
        for a, b, c, places in zip(*matrices, d_layout, strict=True):
            d[places] = add(factor(warp, a, of_a, a_refiners), factor(warp, b, of_b, b_refiners), c)
        for write, value in zip(writers, d.view(f"u{register_bits // 8}").reshape(WARP_SIZE, -1).T.copy(), strict=True):
            write(warp, value)

    return step


def _elements(op: Op, position: int, register_bits: int, width: int) -> Reader:
    read = op.rows(op.items(position), f"b{register_bits}")
    return lambda warp: warp_layouts.unpacked(read(warp), width)


def _sparsity(op: Op, width: int, is_ordered: bool) -> Refiner:
    read, selector = _elements(op, 4, 32, 4), op.immediate(5)
    return lambda warp, a: warp_operands.expanded(warp, a, width, read(warp), selector, is_ordered)


def _scales(op: Op, kind: str, first: int) -> list[Refiner]:
    """The functions that attach block scales to A and to B. Each has an operand of bytes and one of two selectors."""
    stated, format = op.take("scale_vec::1X", "scale_vec::2X", "scale_vec::4X"), op.need("ue8m0", "ue4m3")
    count = int(stated[-2]) if stated else _DEFAULT_SCALE_COUNTS[kind]

    def refiner(position: int) -> Refiner:
        read = _elements(op, position, 32, 8)
        byte, thread = (op.uniform(item, "u16") for item in op.items(position + 1))
        return lambda warp, factor: warp_operands.scaled(
            warp, factor, format, count, read(warp), byte(warp), thread(warp)
        )

    return [refiner(first), refiner(first + 2)]


def _sum(op: Op, factors: str, result: str) -> Sum:
    if factors == "f64":
        return functools.partial(warp_sums.f64_chain, mode=op.take(*ROUNDING_MODES) or "rn")
    if factors == "b1":
        op.need("popc")
        return functools.partial(warp_sums.population_count, bit_operation=op.need("and", "xor"))
    if factors in ("u4", "s4"):
        return functools.partial(warp_sums.four_bit_integers, saturate=bool(op.take("satfinite")))
    if factors in ("e4m3", "e5m2") and not arch.has(op.symbols.target, "mma_narrow"):
        return functools.partial(warp_sums.fp8_through_f16, result=result)
    saturate = result == "s32" and bool(op.take("satfinite"))
    return functools.partial(multiply_accumulate, result=result, saturate=saturate)
