"""The forms that an instruction relies on: its modifiers, and the descriptor fields and layouts that it uses.

A form is a short text. One that ends in " = NUMBER" is a size. Only what Hopper lacks has forms, because the stored
lists show the rest on silicon. `OF_EVENT` has the function for each event that the model tells its observer.
"""

import re
import weakref

import numpy as np

from blackwell_cts import arch
from blackwell_cts.model.machine.tmem import split_address
from blackwell_cts.model.numerics.types import WIDTHS
from blackwell_cts.model.tensor_core import datapath
from blackwell_cts.model.tensor_core.smem_descriptor import SmemDescriptor
from blackwell_cts.model.tensor_core.zero_column_mask import COLUMN_SHIFT, zeroed_columns
from blackwell_cts.tensor_map import ELEMENT_BITS
from blackwell_cts.tensor_map_rules import violations

# Instructions whose opcode is the whole of their form.
_WHOLE_OPCODE = re.compile(
    r"cvt.*(e2m1|e2m3|e3m2|ue8m0|s2f6|\.rs\.|m[23]x2\.bf16x2|bf16x2\.e[45]m|r[nz]\.satfinite.*tf32)"
    r"|clusterlaunchcontrol|.*\.(cp_mask|swizzle_atomicity)"
    r"|(ld|st)matrix.*\.b8"
)
_have_allocated = weakref.WeakSet()


def of_opcode(opcode):
    """A function from the warp that executes this opcode to the forms that the opcode shows, or None."""
    if opcode.startswith("mma."):
        return _of_warp_mma
    if not _WHOLE_OPCODE.match(opcode):
        return None
    if opcode.startswith(("ldmatrix", "stmatrix")):  # Hopper shows each way to address SMEM
        opcode = re.sub(r"\.(sync|aligned|shared(::cta)?)", "", opcode)
    form = re.sub(r"\.(async|shared::cta|mbarrier::complete_tx::bytes|pred|b32|b128)\b", "", opcode)
    return lambda warp: [form]


def _layout(mma):
    form = mma.form
    if form.weight_stationary:
        return {32: "G", 64: "E", 128: "D"}[mma.m]
    if form.cta_group == 2:
        return "A" if mma.m == 256 else "C" if form.sparse else "B"
    return "D" if mma.m == 128 else "F"


def _smem_matrix(matrix):
    if matrix.base_offset:
        yield "base offset"
    if matrix.swizzle == "NONE" and (matrix.start | matrix.lbo | matrix.sbo) % 128:
        yield "core matrices off 128 bytes"


def of_mma(warp, mma, arguments):
    form, layout = mma.form, _layout(mma)
    forms = [
        f"{form.kind} {'sparse' if form.sparse else 'dense'}",
        f"{form.kind} D {mma.result}",
        f"layout {layout}",
        f"{'.ws' if form.weight_stationary else f'layout {layout}'}: N = {mma.n}",
        *_operands(warp, mma, layout, arguments),
        *_metadata(mma, layout),
        *_scales(mma, layout, warp.instruction.opcode),
        *re.findall(r"collector::\w+::(?:fill|use|lastuse)", warp.instruction.opcode),
    ]
    options = {
        f".ws {'sparse' if form.sparse else 'dense'}, layout {layout}": form.weight_stationary,
        "overwrites D": not arguments.accumulates,
        "adds to D": arguments.accumulates,
        "at lane 16": split_address(arguments.d)[0],
        "saturates": mma.saturate,
        f"scale-input-d = {arguments.d_shift}": arguments.d_shift,
        f"lane mask, layout {layout}": arguments.disabled_lanes,
        "ashift": form.shifts_a,
        "zero-column mask": form.weight_stationary and zeroed_columns(mma, arguments.zero_columns).any(),
        "column shift": mma.max_shift or COLUMN_SHIFT.of(arguments.zero_columns),
    }
    return (f"mma {name}" for name in forms + [name for name, is_used in options.items() if is_used])


def _operands(warp, mma, layout, arguments):
    form = mma.form
    for side, name, word in zip((0, 1), "AB", (arguments.a, arguments.b), strict=True):
        bits = WIDTHS[mma.formats[side]]
        is_padded = bits < 8 and form.kind.endswith("f8f6f4")
        yield f"{form.kind} {name} {mma.formats[side]}"
        if mma.negated[side]:
            yield f"negates {name}{', block-scaled' * bool(form.scales)}"
        if name == "A" and form.a_in_tmem:
            yield f"A in TMEM, layout {layout}"
            yield f"A in TMEM, {bits}-bit{f' padded, {form.kind}' * is_padded}"
            if form.sparse:
                yield "A in TMEM, sparse"
            continue
        matrix, major = SmemDescriptor.of_tcgen05(warp, word), "MN" if mma.transposed[side] else "K"
        yield f"{name} {major}-major, layout {layout}"
        yield from _smem_matrix(matrix)
        if is_padded:
            yield f"{bits}-bit padded in SMEM"
        width = f" {bits}-bit" if major == "MN" else ""  # a K-major layout is the same in bytes for every type
        yield f"{major}-major{width}, swizzle {matrix.swizzle}"
        yield from _leading_dimension(mma, name, matrix)


def _leading_dimension(mma, name, matrix):
    if matrix.lbo_is_address:
        in_first_tile = min(128 - matrix.start % 128, 48)
        yield f"absolute LBO of {name}, after {in_first_tile} bytes"
        if in_first_tile < 48 and matrix.lbo < matrix.start:
            yield "absolute LBO below the start"
    elif mma.k == 96:
        yield f"K=96, swizzle {matrix.swizzle} with a relative LBO"


def _metadata(mma, layout):
    if mma.form.sparse:
        yield f"metadata of {datapath.metadata_columns(mma)} columns, layout {layout}"
        yield f"sparsity selector {mma.sparsity_selector}"


def _scales(mma, layout, opcode):
    if mma.form.scales:
        spelling = re.search(r"scale_vec::\dX|block\d\d|$", opcode)[0] or "by default"
        yield f"{mma.form.kind} scales {spelling}"
    if mma.k == 96:
        yield from (f"K=96 {form}" for form in _scales_of_k96(mma, layout))
    elif mma.form.scales:
        yield f"{mma.form.kind} scales {mma.scale_format}, {mma.form.scales} to a row"
        yield f"scales, layout {layout}"
        yield f"scales: N = {mma.n}"
        yield from (f"scales of {name} from byte {byte}" for name, byte in zip("AB", mma.scale_selectors, strict=True))
        if len(set(mma.scale_selectors)) > 1:
            yield "unequal scale selectors"


def _scales_of_k96(mma, layout):
    """The scales of K=96 have another layout, so evidence for one K does not count for the other."""
    row = f"{mma.scales_per_row} to a row"
    yield f"scales, layout {layout}"
    yield f"{mma.form.kind} scales {mma.scale_format}, {row}"
    yield f"scales of B in {4 if mma.n <= 128 else 8} columns: N = {mma.n}"
    for name, byte in zip("AB", mma.scale_selectors, strict=True):
        yield f"scales of {name} from byte {byte}, {row}"
    if len(set(mma.scale_selectors)) > 1:
        yield f"unequal scale selectors, {row}"


def of_sparse_indices(warp, words):
    pairs = np.ascontiguousarray(words).view(np.uint8)
    if ((pairs & 15 == 0b0110) | (pairs >> 4 == 0b0110)).any():
        yield "mma descending indices"


def _of_warp_mma(warp):
    """fp8 with no kind has forms only where the tensor cores take it as it is, which Hopper's do not."""
    opcode = warp.instruction.opcode
    kind = "".join(re.findall(r"kind::(\w+)", opcode))
    types = re.search(r"\.(f16|f32)\.(e\dm\d)\.(e\dm\d)", opcode)
    if kind or (types and arch.has(warp.grid.program.target, "mma_narrow")):
        name = f"mma.{'sp' if '.sp' in opcode else 'sync'} {kind or 'fp8'}"
        yield f"{name} " + re.search(r"m16n8k\d+", opcode)[0]
        yield from (f"{name} {matrix} {type}" for matrix, type in zip("DAB", types.groups(), strict=True))
        if "block_scale" in opcode:
            spelling = re.search(r"scale_vec::\dX|$", opcode)[0] or "by default"
            yield f"{name} scales {opcode.rpartition('.')[2]}, {spelling}"


def of_scale_selectors(warp, rows, byte, thread):
    yield f"mma.sync scales of {'A' if rows == 16 else 'B'} from byte {byte} of thread {thread}"


def of_copy(warp, matrix, first_lane, bits):
    opcode = warp.instruction.opcode
    yield "cp " + ".".join(sorted(re.findall(r"\d+x\d+b|warpx[\w:]+", opcode)))
    yield "cp " + re.search(r"cta_group::\d", opcode)[0]
    yield f"cp swizzle {matrix.swizzle}"
    if bits < 8:
        yield f"cp expands {bits} bits"
    if first_lane:
        yield "cp to a lane other than 0"


def of_shift(warp, cta_group, first_lane):
    yield f"shift cta_group::{cta_group}"
    yield f"shift: lane = {first_lane}"


def of_ld_or_st(warp, family, first_lane):
    opcode = warp.instruction.opcode
    shape, repeat = re.search(r"\.(\d+x\d+b(?:x2)?)\.x(\d+)", opcode).groups()
    yield f"{family} {shape}{' packed' * ('pack::16b' in opcode)}"
    yield f"ld or st {shape}: repeats = {repeat}"
    if first_lane % 32:
        yield f"{family} at lane 16"
    if ".red" in opcode:
        yield f"ld.red {shape}"
        yield from (f"ld.red {name}" for name in re.findall(r"\.(min|max|abs|NaN|[fsu]32)", opcode))


def of_allocation(warp, cta_group, columns):
    yield f"alloc cta_group::{cta_group}: columns = {columns}"
    yield f"alloc: warp = {warp.index}"
    if not (warp.block.tmem.allocations or warp.block.tmem.granted or warp.block.tmem.pool.is_free.all()):
        yield "alloc on an SM that another CTA shares"
    if warp.block in _have_allocated:
        yield "alloc again"
    _have_allocated.add(warp.block)


def of_free(warp):
    if not warp.block.tmem.is_relinquished:
        yield "dealloc with the permit kept"


def of_commit(warp, blocks):
    yield "commit " + ".".join(re.findall(r"cta_group::\d|multicast", warp.instruction.opcode))
    if warp.block not in blocks:
        yield "commit to other CTAs only"


def of_tensor_copy(warp, fields, request):
    direction = "store" if request.stores else "load"
    is_packed = ELEMENT_BITS[fields.dtype] < 8
    if is_packed:
        yield f"TMA {direction} {fields.dtype}, swizzle {fields.swizzle}"
    if fields.dtype == "16U6_ALIGN16B" and _is_finer_than_128(fields, request):
        yield "TMA 6-bit store in groups of 48 bytes"
    if "ATOM" in fields.swizzle or fields.swizzle == "96B":
        yield f"TMA {direction}, swizzle {fields.swizzle}"
    if "::" in request.mode:
        yield f"TMA {request.mode}, swizzle {fields.swizzle}"
        yield f"TMA {request.mode}, fill {fields.oob_fill}"


def _is_finer_than_128(fields, request):
    """Whether only sm_103a's rules allow this copy of 6-bit elements."""
    return bool(request.coordinates[0] % 128 or violations(fields, "sm_100a"))


def of_pair_copy(warp, barrier_owner, is_multicast):
    yield f"TMA cta_group::2{' multicast' * is_multicast}"
    yield f"TMA cta_group::2 signals the {'odd' if barrier_owner.rank % 2 else 'even'} CTA"


OF_EVENT = {
    "tcgen05.mma": of_mma,
    "tcgen05.mma metadata": of_sparse_indices,
    "tcgen05.cp": of_copy,
    "tcgen05.shift": of_shift,
    "tcgen05.ld or st": of_ld_or_st,
    "tcgen05.alloc": of_allocation,
    "tcgen05.dealloc": of_free,
    "tcgen05.commit": of_commit,
    "mma.sync scales": of_scale_selectors,
    "tensor copy": of_tensor_copy,
    "cta_group::2 copy": of_pair_copy,
}
