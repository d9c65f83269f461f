"""Hopper's warpgroup MMA. Each warp computes its own 16 rows, with tcgen05's operand fetch and arithmetic."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.machine.async_result import AsyncResult
from blackwell_cts.model.machine.tensor_core_state import WARPGROUP
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.machine.wgmma_registers import check_is_over, claim
from blackwell_cts.model.numerics.accumulate import FRACTION_BITS, HOPPER_FP8_FRACTION_BITS, Factor, multiply_accumulate
from blackwell_cts.model.numerics.types import WIDTHS
from blackwell_cts.model.tensor_core import sparsity
from blackwell_cts.model.tensor_core.mma import expanded
from blackwell_cts.model.tensor_core.smem_descriptor import SmemDescriptor, unpack_elements

_ROWS = 16
_K_BITS = 256  # in one row of A, and of B unless A is sparse


@dataclass(frozen=True)
class Wgmma:
    """The properties of a wgmma.mma_async that its opcode and immediates give."""

    n: int
    formats: tuple[str, str]  # of A and B, which have one width
    result: str
    negated: tuple[bool, bool]
    transposed: tuple[bool, bool]
    d_registers: list[int]
    sparse: bool
    saturate: bool

    @property
    def bits(self) -> int:
        """The width of each element that is fetched. Single bits are fetched as bytes."""
        return 8 if self.formats[0] == "b1" else WIDTHS[self.formats[0]]


def fence(warp: Warp) -> None:
    warp.block.tensor_core.wgmma_counts.setdefault(warp.index, 0)
    warp.wgmma.written_since_fence.clear()


def issue(warp: Warp, registers: list[int]) -> Access:
    """Count a wgmma.mma_async. Returns its read of SMEM, which lasts until its group is waited for."""
    counts = warp.block.tensor_core.wgmma_counts
    if warp.index not in counts:
        warp.fault(
            "illegal-instruction",
            "no wgmma.fence comes before the warp's first wgmma.mma_async",
            advice="Execute wgmma.fence first.",
        )
    counts[warp.index] += 1
    access = Access.begin(warp, Unit.WGMMA, writes=False)
    warp.groups.add("wgmma", warp.active, None, access)
    claim(warp, access, registers)
    return access


def a_from_registers(mma: Wgmma, registers: Array) -> Array:
    return _matrix(registers.view(f"u{mma.bits // 8}"), 32 // mma.bits)


def a_from_shared(warp: Warp, access: Access, mma: Wgmma, descriptor: int) -> Array:
    whole = _from_shared(warp, access, mma.bits, descriptor, WARPGROUP * _ROWS, _K_BITS, mma.transposed[0])
    return whole[warp.index % WARPGROUP * _ROWS :][:_ROWS]


def b_from_shared(warp: Warp, access: Access, mma: Wgmma, descriptor: int) -> Array:
    if mma.sparse and not mma.transposed[1] and SmemDescriptor.of_wgmma(descriptor).swizzle == "32B":
        layout = "64 K-major bytes with swizzle 32B"
        raise UnsupportedInstruction(f"neither the ISA nor the model has a layout for {layout}, at {warp.instruction}")
    row_bits = 2 * _K_BITS if mma.sparse else _K_BITS
    return _from_shared(warp, access, mma.bits, descriptor, mma.n, row_bits, mma.transposed[1])


def sparse_positions(warp: Warp, mma: Wgmma, metadata: Array, selector: int) -> Array:
    """Where along K each stored element of the warp's 16 rows belongs."""
    quads = np.ascontiguousarray(metadata).reshape(8, 2, 2)
    if mma.bits == 8:  # a quad's lanes have the first half of two rows, and then the second
        rows = quads.transpose(2, 0, 1)
    else:  # each of a pair of lanes has one half of two rows
        rows = quads[:, selector].copy().view(np.uint16).reshape(8, 2, 2).transpose(2, 0, 1)
    try:
        return sparsity.positions(sparsity.nibbles(rows.reshape(_ROWS, -1)), mma.bits, sparsity.IN_ANY_ORDER)
    except ValueError as error:
        warp.fault("illegal-instruction", str(error))


def multiply(
    warp: Warp, access: Access, mma: Wgmma, a: Array, positions: Array | None, b: Array, accumulates: bool
) -> None:
    registers: list[Any] = warp.registers
    addend = None
    if accumulates:
        values = [getattr(registers[index], "value", registers[index]).view(np.uint32) for index in mma.d_registers]
        addend = _accumulator(np.array(values), mma.result)
    left, right = _factor(mma, 0, a, positions), _factor(mma, 1, b, None)
    kept = HOPPER_FP8_FRACTION_BITS if mma.bits == 8 else FRACTION_BITS
    cells = multiply_accumulate(left, right, addend, mma.result, saturate=mma.saturate, fraction_bits=kept)
    on_read = functools.partial(check_is_over, access)
    for index, value in zip(mma.d_registers, _registers(cells, mma.result), strict=True):
        registers[index] = AsyncResult(value, on_read)


def _factor(mma: Wgmma, side: int, codes: Array, positions: Array | None) -> Factor:
    if mma.formats[side] == "b1":  # counting the bits of an AND is multiplying them
        return Factor(np.unpackbits(codes, axis=1), "u8")
    if positions is None:
        return Factor(codes, mma.formats[side], mma.negated[side])
    spread, present = expanded(codes, positions, 2 * codes.shape[1])
    return Factor(spread, mma.formats[side], mma.negated[side], present=present)


def _from_shared(
    warp: Warp, access: Access, bits: int, descriptor: int, rows: int, row_bits: int, transposed: bool
) -> Array:
    depth = row_bits // bits
    span = SmemDescriptor.of_wgmma(descriptor).span(warp, warp.block, rows, depth, bits // 8, transposed)
    span.record(access)
    return unpack_elements(span.read(), rows, depth, bits, transposed)


def _matrix(fragments: Array, per_register: int) -> Array:
    """The 16 rows that (register, thread, element) fragments hold: registers alternate between rows 0-7 and 8-15."""
    return fragments.reshape(-1, 2, 8, 4, per_register).transpose(1, 2, 0, 3, 4).reshape(_ROWS, -1)


def _accumulator(registers: Array, result: str) -> Array:
    if result == "f16":
        return _matrix(registers.view(np.uint16), 2).astype(np.uint32)
    return _matrix(registers.reshape(-1, 2, 32).transpose(0, 2, 1), 2)


def _registers(cells: Array, result: str) -> Array:
    pairs = cells.reshape(2, 8, -1, 4, 2).transpose(2, 0, 1, 3, 4).reshape(-1, 32, 2)
    if result == "f16":
        return pairs.astype(np.uint16, order="C").view(np.uint32)[..., 0]
    return np.ascontiguousarray(pairs.transpose(0, 2, 1)).reshape(-1, 32)
