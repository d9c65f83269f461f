"""A plugin that gives the model the opposite of conjectures. Posing as a GPU, it must pass and list the difference.

python -m tools.grades.opposites --opposite INTERLEAVE -m tma

With `--wider`, a conjectured layout instead reaches memory that the case has no operand in. The model leaves other
random bytes there on each SM, so the SMs agree only if the kernel has filled it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from blackwell_cts import tensor_map_rules
from blackwell_cts.model import ModelDevice
from blackwell_cts.model.instructions import tcgen05_copy, tcgen05_mma
from blackwell_cts.model.machine.tmem import LANES
from blackwell_cts.model.tensor_core import copy, datapath, mma, operands, zero_column_mask
from blackwell_cts.model.tensor_core.instruction_descriptor import decode
from blackwell_cts.model.tma import chunks, descriptor, walk
from blackwell_cts.tensor_map import ELEMENT_BITS, Im2col, Im2colWide, Tiled

from .. import exec_pytest


@dataclass(frozen=True)
class Opposite:
    """`instead(original, *arguments)` replaces a function of the model."""

    owner: object
    function: str
    instead: object


OPPOSITES = {}  # by the conjecture's name
WIDER = {}  # likewise; one for each kernel and memory


def opposite(name, owner, function, among=OPPOSITES):
    return lambda instead: among.setdefault(name, Opposite(owner, function, instead))


@opposite("INTERLEAVE", walk, "rows")
def the_box_counts_elements_and_not_slices(rows, fields, request):
    if isinstance(fields, Tiled) and (size := descriptor.slice_bytes(fields)):
        fields = replace(fields, box=(max(fields.box[0] * ELEMENT_BITS[fields.dtype] // 8 // size, 1), *fields.box[1:]))
    return rows(fields, request)


@opposite("IM2COL_RESTART", walk, "_step_through")
def a_walk_stays_between_the_steps(step_through, fields, at, box, steps):
    if isinstance(fields, Im2col):
        box = {axis: span[(at[axis] - span.start) % fields.element_strides[axis] :] for axis, span in box.items()}
    return step_through(fields, at, box, steps)


@opposite("IM2COL_BEFORE_FIRST_IMAGE", walk, "_column")
def the_whole_column_is_fill(column, fields, request):
    pixels = column(fields, request)
    if request.coordinates[-1] < 0:
        pixels[:, -1] = -1
    return pixels


@opposite("WIDE_WRAP", walk, "_step_through")
def a_wide_walk_runs_on_past_the_corner(step_through, fields, at, box, steps):
    return step_through(fields, at, {1: range(box[1].start, 1 << 20)} if isinstance(fields, Im2colWide) else box, steps)


@opposite("WIDE_LEFT_START", walk, "_wide_column")
def a_start_is_moved_into_the_box(column, fields, request):
    channel, w, *outer = request.coordinates
    return column(fields, replace(request, coordinates=(channel, max(w, fields.lower_corner), *outer)))


@opposite("WIDE_HALO", walk, "_wide_column")
def a_halo_lies_on_both_sides_and_so_is_twice_as_long(column, fields, request):
    halo, offset = request.info
    return column(fields, replace(request, info=(2 * halo, offset)))


@opposite("FLIPPED_LINES", chunks, "cut")
def the_even_lines_are_flipped(cut, fields, *rest):
    box = cut(fields, *rest)
    return replace(box, flipped=~box.flipped) if "FLIP" in fields.swizzle else box


@opposite("PADDED_FILL", chunks, "cut")
def padded_elements_outside_are_neither_written_nor_counted(cut, fields, *rest):
    box = cut(fields, *rest)
    if not fields.dtype.endswith("ALIGN16B") or not box.inside.any():
        return box
    return replace(
        box, **{name: getattr(box, name)[box.inside > 0] for name in ("addresses", "inside", "shared", "flipped")}
    )


def _rows_take(span, applies):
    """An opposite in which rows take `span` bytes of SMEM. `applies(fields, row_bytes)` picks the copies."""

    def instead(cut, fields, rows, elements, shared):
        with pytest.MonkeyPatch.context() as patch:
            if applies(fields, elements * ELEMENT_BITS[fields.dtype] // 8):
                patch.setattr(chunks, "span_of", lambda _: span)
            return cut(fields, rows, elements, shared)

    return instead


opposite("ROWS_OF_96B", chunks, "cut")(_rows_take(128, lambda fields, row: fields.swizzle == "96B" and row == 96))
opposite("NARROW_ROWS_OF_96B", chunks, "cut")(_rows_take(16, lambda fields, row: fields.swizzle == "96B" and row < 96))
opposite("SWIZZLED_48B_STORE", chunks, "cut")(_rows_take(16, lambda fields, row: "U6" in fields.dtype and row == 48))


@opposite("DRIVER_REFUSES", ModelDevice, "_encode")
def the_driver_encodes_any_map_of_a_new_type(encode, device, fields):
    return descriptor.encode(fields) if tensor_map_rules.blackwell_features(fields) else encode(device, fields)


@opposite("SHIFT_OF_UPPER_LANES", tcgen05_copy, "split_address")
def an_upper_lane_shifts_other_cells(split, address):
    lane, column = split(address)
    return lane, column + 8 * (lane >= 64)


@opposite("COPY_TO_LAST_LANES", tcgen05_copy, "start_copy")
def a_copy_ignores_its_lane(start, operation, block, matrix, address, *rest):
    start(operation, block, matrix, address & 0xFFFF, *rest)


@opposite("LAYOUT_C", datapath, "slices")
def the_rows_go_round_the_quarters(slices, shape, first_lane):
    parts = slices(shape, first_lane)
    if shape.form.cta_group == 2 and datapath.uses_half_the_lanes(shape):
        return [replace(part, lanes=part.lanes.reshape(4, 16).T.ravel()) for part in parts]
    return parts


def _metadata_in_other_lanes(applies):
    def instead(positions, operation, block, shape, address, lanes):
        is_moved = shape.form.cta_group == 1 and shape.m < LANES and applies(shape.form)
        return positions(operation, block, shape, address, np.roll(lanes, 16) if is_moved else lanes)

    return instead


opposite("METADATA_OF_LAYOUT_F", operands, "sparse_positions")(
    _metadata_in_other_lanes(lambda form: not form.weight_stationary)
)
opposite("METADATA_OF_WS", operands, "sparse_positions")(_metadata_in_other_lanes(lambda form: form.weight_stationary))


@opposite("SCALES_OF_LAYOUT_B", operands, "scales")
def both_halves_take_the_scales_of_the_lower_lanes(scales, operation, block, shape, operand, address, lanes, count):
    return scales(operation, block, shape, operand, address, lanes % len(lanes), count)


@opposite("NARROW_A_IN_TMEM", datapath, "padding_below")
def an_element_lies_elsewhere_in_its_byte(_, bits):
    return {4: 0, 6: 1}[bits]


@opposite("LANE_MASK_OF_PAIR", tcgen05_mma, "start_mma")
def the_odd_ctas_words_come_first(start, warp, lane, form, arguments):
    if form.cta_group == 2:
        odd, even = divmod(arguments.disabled_lanes, 1 << LANES)
        arguments = replace(arguments, disabled_lanes=even << LANES | odd)
    start(warp, lane, form, arguments)


@opposite("ASHIFT", mma, "start_shift")
def all_128_lanes_move_as_one(start, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copy, "_QUARTERS", np.arange(LANES)[None])
        start(*arguments)


@opposite("MASK_SPANS", mma, "zeroed_columns")
def the_table_is_right_and_the_examples_are_not(zeroed, shape, word):
    skip, use = zero_column_mask._SKIP_SPAN, zero_column_mask._USE_SPAN
    return zeroed(shape, use.replaced(skip.replaced(word, use.of(word)), skip.of(word)))


@opposite("MASK_START", mma, "zeroed_columns")
def a_start_count_runs_on_into_the_next_span(zeroed, shape, word):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zero_column_mask, "min", lambda start, _: start, raising=False)
        return zeroed(shape, word)


@opposite("SHIFT_AT_M_32", tcgen05_mma, "start_mma")
def a_shift_traps(start, warp, lane, form, arguments):
    if decode(form, arguments.descriptor).m == 32 and zero_column_mask.COLUMN_SHIFT.of(arguments.zero_columns):
        warp.fault("illegal-instruction", "shifts B with M=32")
    start(warp, lane, form, arguments)


_FAR_BYTES = 64 << 10  # past every image of SMEM, and within what a block has when it is alone on its SM

opposite("ROWS_OF_96B", chunks, "cut", WIDER)(_rows_take(1024, lambda fields, row: fields.swizzle == "96B"))


@opposite("COPY_TO_LAST_LANES", tcgen05_copy, "start_copy", WIDER)
def a_copys_rows_lie_far_on(start, operation, block, matrix, *rest):
    start(operation, block, replace(matrix, start=matrix.start + _FAR_BYTES), *rest)


@opposite("MASK_SPANS", tcgen05_mma, "start_mma", WIDER)
def a_masked_b_lies_far_on(start, warp, lane, form, arguments):
    start(warp, lane, form, replace(arguments, b=arguments.b + _FAR_BYTES // 16 * bool(arguments.zero_columns)))


@opposite("SCALES_OF_LAYOUT_B", operands, "scales", WIDER)
def the_scales_of_a_lie_in_the_last_allocated_columns(scales, operation, block, shape, operand, address, *rest):
    (allocation,) = block.tmem.allocations.values()
    return scales(operation, block, shape, operand, allocation.columns[-8] if operand == operands.A else address, *rest)


def pytest_addoption(parser):
    parser.addoption("--wider", action="store_true")
    parser.addoption("--opposite", action="append", default=[], choices=[*OPPOSITES, "all"])


def pytest_configure(config):
    patch, names = pytest.MonkeyPatch(), config.option.opposite
    config.add_cleanup(patch.undo)
    for name in OPPOSITES if "all" in names else names:
        _apply(patch, OPPOSITES[name])
    for wider in WIDER.values() if config.option.wider else ():
        _apply(patch, wider)


def _apply(patch, opposite):
    original = getattr(opposite.owner, opposite.function)
    patch.setattr(opposite.owner, opposite.function, lambda *arguments: opposite.instead(original, *arguments))


if __name__ == "__main__":
    exec_pytest("tools.rehearsal", "tools.grades.opposites")
