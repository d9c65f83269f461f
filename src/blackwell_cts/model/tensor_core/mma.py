"""One tcgen05.mma: checking and recording its operands when it is issued, and multiplying when it completes."""

import functools
from dataclasses import dataclass

import numpy as np

from blackwell_cts import arch
from blackwell_cts.arrays import Array
from blackwell_cts.model.machine.block import Block
from blackwell_cts.model.machine.tmem import LANES, rectangle, split_address
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.accumulate import Factor, multiply_accumulate
from blackwell_cts.model.tensor_core import datapath, operands, stream
from blackwell_cts.model.tensor_core.copy import start_shift
from blackwell_cts.model.tensor_core.instruction_descriptor import Form, Mma, decode
from blackwell_cts.model.tensor_core.operands import A, B, Fetch
from blackwell_cts.model.tensor_core.stream import Operation
from blackwell_cts.model.tensor_core.zero_column_mask import COLUMN_SHIFT, zeroed_columns


@dataclass(frozen=True)
class Arguments:
    """D, the metadata and the scales are TMEM addresses; B is an SMEM descriptor; A is either."""

    d: int
    a: int
    b: int
    descriptor: int  # the instruction descriptor
    accumulates: int
    metadata: int = 0
    scale_a: int = 0
    scale_b: int = 0
    disabled_lanes: int = 0
    d_shift: int = 0  # scale-input-d
    zero_columns: int = 0  # the zero-column mask descriptor of .ws


def start_mma(warp: Warp, lane: int, form: Form, arguments: Arguments) -> None:
    try:
        mma = decode(form, arguments.descriptor)
    except ValueError as error:
        warp.fault("illegal-instruction", f"in the instruction descriptor {arguments.descriptor:#010x}, {error}")
    if mma.k == 96 and not arch.has(target := warp.grid.program.target, "tcgen05_k96"):
        warp.fault(
            "illegal-instruction", f"the instruction descriptor asks for K=96, but that bit is reserved on {target}"
        )
    first_lane = _first_lane(warp, mma, arguments)

    blocks = stream.blocks_of_group(warp, form.cta_group)
    operation = stream.issue(warp, lane, f"mma {arguments.d} {mma.m}x{mma.n}x{mma.k}")
    b, parts = _fetch_b(operation, blocks, mma, arguments), datapath.slices(mma, first_lane)
    for index, block in enumerate(blocks):
        shared_a = None
        if not form.a_in_tmem:
            results = functools.partial(_results_of_rows, parts, arguments.d)
            shared_a = operands.from_shared(operation, block, mma, A, arguments.a, mma.m // form.cta_group, results)
        for part in parts:
            a = shared_a or operands.a_from_tmem(operation, block, mma, arguments.a, part.lanes)
            _start_slice(operation, block, part, mma, arguments, a, b, arguments.disabled_lanes >> LANES * index)
    if form.shifts_a:
        start_shift(operation, blocks, split_address(arguments.a)[1])
    warp.notify("tcgen05.mma", mma=mma, arguments=arguments)


def _first_lane(warp: Warp, mma: Mma, arguments: Arguments) -> int:
    addresses = [arguments.d]
    if mma.form.a_in_tmem:
        addresses.append(arguments.a)
    if mma.form.sparse:
        addresses.append(arguments.metadata)
    first_lane, *others = {split_address(address)[0] for address in addresses}
    if others or first_lane not in ((0, 16) if datapath.uses_half_the_lanes(mma) else (0,)):
        warp.fault("illegal-instruction", "D, A and the metadata must all start at lane 0, or in layouts C and F at 16")
    return first_lane


def _results_of_rows(parts: list[datapath.Slice], d: int, rows: Array) -> Array:
    """The cells of D that are computed from the flagged rows of A."""
    lanes = np.concatenate([part.lanes[rows] for part in parts])
    return rectangle(lanes, split_address(d)[1], len(parts[0].columns))


def _fetch_b(operation: Operation, blocks: list[Block], mma: Mma, arguments: Arguments) -> Fetch:
    """Each block of a pair holds half of B. With .ws, B may start some columns in, and have some taken as zero."""
    shift = COLUMN_SHIFT.of(arguments.zero_columns)
    if shift > mma.max_shift:
        text = f"B shifts by {shift}, but the descriptor's maximum is {mma.max_shift}"
        operation.warp.fault("illegal-instruction", text)
    rows = mma.n // len(blocks) + shift
    halves = [operands.from_shared(operation, block, mma, B, arguments.b, rows) for block in blocks]

    def fetch() -> Array:
        codes = np.concatenate([half() for half in halves])[shift:]
        if mma.form.weight_stationary:
            codes[zeroed_columns(mma, arguments.zero_columns)] = 0
        return codes

    return fetch


def _start_slice(
    operation: Operation,
    block: Block,
    part: datapath.Slice,
    mma: Mma,
    arguments: Arguments,
    a: Fetch,
    b: Fetch,
    disabled: int,
) -> None:
    warp, tmem, lanes = operation.warp, block.tmem, part.lanes
    positions = operands.sparse_positions(operation, block, mma, arguments.metadata, lanes) if mma.form.sparse else None
    scales: list[Fetch | None] = [None, None]
    if mma.form.scales:
        scales[A] = operands.scales(operation, block, mma, A, arguments.scale_a, lanes, len(lanes))
        scales[B] = operands.scales(operation, block, mma, B, arguments.scale_b, lanes, len(part.columns))
    enabled = np.array([not disabled >> lane & 1 for lane in lanes.tolist()]) if disabled else slice(None)
    first, count = split_address(arguments.d)[1], len(part.columns)
    tmem.check_held(warp, lanes, np.array([first, first + count - 1]))
    cells = rectangle(lanes, first, count)
    tmem.record(operation.write, cells[enabled], reads=bool(arguments.accumulates), column_axis=1)

    def factor(operand: int, codes: Array, present: Array | None = None) -> Factor:
        scale = scales[operand]
        return Factor(
            codes, mma.formats[operand], mma.negated[operand], scale() if scale else None, mma.scale_format, present
        )

    def complete() -> None:
        left = factor(A, *expanded(a(), positions(), mma.k)) if positions else factor(A, a())
        right = factor(B, b()[part.columns.start : part.columns.stop])
        d = tmem.pool.columns(first, count)
        addend = d[lanes] if arguments.accumulates else None
        result = multiply_accumulate(left, right, addend, mma.result, saturate=mma.saturate, c_shift=arguments.d_shift)
        d[lanes[enabled]] = result[enabled]

    warp.cluster.defer(warp, complete)


def expanded(codes: Array, positions: Array, depth: int) -> tuple[Array, Array]:
    """A sparse matrix at its full depth, and which of its elements exist."""
    full, present = np.zeros((len(codes), depth), codes.dtype), np.zeros((len(codes), depth), bool)
    np.put_along_axis(full, positions, codes, axis=1)
    np.put_along_axis(present, positions, True, axis=1)
    return full, present
