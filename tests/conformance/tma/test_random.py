"""Random legal maps, which mix the features that the named cases take one at a time. A seed fixes a case for good."""

import functools
import math
import random
from dataclasses import replace

import pytest

from blackwell_cts.marks import cases, marked, provisional, spec
from blackwell_cts.reference import tma

from ..conjectures import IM2COL_RESTART, INTERLEAVE
from .copies import SWIZZLES, TYPES, elements, im2col, tiled
from .launch import assert_loaded, assert_stored, load, reduce, store
from .operands import TENSOR_REDUCTIONS

pytestmark = [pytest.mark.tma, provisional()]

SEEDS, DEFAULT_SEEDS = 400, 40


def layout(draw, dtype):
    """Options that any kind of map takes, and how many 16-byte chunks a row of its box has."""
    swizzle = draw.choice(["NONE", *SWIZZLES])
    widest = 12 if swizzle == "NONE" else int(swizzle[:-1]) // 16
    options = {
        "swizzle": swizzle,
        "oob_fill": draw.choice(["NONE", "NAN"] if "FLOAT" in dtype else ["NONE"]),
        "address": 32 * draw.randint(0, 7),
        "pad": 32 * draw.randint(0, 2),
        "offset": 128 * draw.randint(0, 8),
    }
    return options, draw.choice([widest, draw.randint(1, widest)])


def steps(draw, count):
    return [draw.choice([1, 1, 1, 2, 3, 8]) for _ in range(count)]


def start(draw, dim, extent, is_load):
    """A coordinate at which a box of `extent` overlaps the tensor."""
    lowest = 1 - extent if is_load else 0
    return draw.randint(lowest, dim - 1) if draw.random() < 0.5 else 0


def random_box(draw, dtype, is_load):
    (options, chunks), chunk = layout(draw, dtype), elements(16, dtype)
    outer = draw.randint(0, 4)
    longest = (0, 40, 9, 5, 4)[outer]
    dims, box = ([draw.randint(1, longest) for _ in range(outer)] for _ in range(2))
    width = draw.randint(1, 16 * chunk)
    at = [chunk * start(draw, math.ceil(width / chunk), chunks, is_load)]
    at += [start(draw, dim, extent, is_load) for dim, extent in zip(dims, box, strict=True)]
    options["element_strides"] = [1, *steps(draw, outer)]
    return functools.partial(tiled, dtype, [width, *dims], [chunks * chunk, *box], at, **options), []


def random_slices(draw, dtype, is_load):
    options, interleave = layout(draw, dtype)[0], draw.choice(["16B", "32B"])
    options["swizzle"] = "32B" if interleave == "32B" else options["swizzle"]
    spatial = draw.randint(0, 2)
    dims = [draw.randint(1, 24), *(draw.randint(1, 4) for _ in range(spatial + 2))]
    box = [16, *(draw.randint(1, 3) for _ in range(spatial)), 1, draw.randint(1, 3)]
    at = [start(draw, dim, extent, is_load) for dim, extent in zip(dims, box, strict=True)]
    options["element_strides"] = [draw.randint(1, 2), *steps(draw, spatial), 1, draw.randint(1, 2)]
    return functools.partial(tiled, dtype, dims, box, at, interleave=interleave, **options), [INTERLEAVE]


def random_column(draw, dtype, is_load):
    (options, chunks), chunk = layout(draw, dtype), elements(16, dtype)
    spatial = [draw.randint(3, 7) for _ in range(draw.randint(1, 3))]
    lower = [draw.randint(-2 if is_load else 0, 1) for _ in spatial]
    upper = [draw.randint(-1, 2 if is_load else 0) for _ in spatial]
    offsets = [draw.randint(0, 3 if is_load else 0) for _ in spatial]
    dims = [draw.randint(1, 12 * chunk), *spatial, draw.randint(1, 3)]
    first = [draw.randint(low, dim + up - 1) for low, dim, up in zip(lower, spatial, upper, strict=True)]
    at = [chunk * start(draw, math.ceil(dims[0] / chunk), chunks, is_load), *first, 0]
    options |= {"channels": chunks * chunk, "pixels": draw.randint(1, 64)}
    strides = steps(draw, len(spatial))
    options |= {"element_strides": [1, *strides, 1], "lower": lower, "upper": upper, "offsets": offsets}
    axes = [range(low, dim + up, step) for low, dim, up, step in zip(lower, spatial, upper, strides, strict=True)]
    conjectures = [IM2COL_RESTART] if restarts_out_of_step(first, axes, options["pixels"]) else []
    return functools.partial(im2col, dtype, dims, at, **options), conjectures


def restarts_out_of_step(first, axes, pixels):
    """Whether a walk wraps on an axis where it began between two steps."""
    steps_taken = pixels - 1
    for x, axis in zip(first, axes, strict=True):
        steps_taken -= len(range(x, axis.stop, axis.step))
        if steps_taken < 0:
            return False
        if x not in axis:
            return True
        steps_taken = steps_taken // len(axis) + 1  # along the next axis
    return False


# Each gives a function that makes the copy, and the conjectures that it rests on.
KINDS = {"tiled": random_box, "interleaved": random_slices, "im2col": random_column}


def drawn_copy(direction, kind, seed):
    draw = random.Random(f"{direction} {kind} {seed}")
    return KINDS[kind](draw, draw.choice(TYPES), is_load=direction == "load")


def drawn_reduction(seed):
    draw = random.Random(f"reduce {seed}")
    operation, dtype = draw.choice(TENSOR_REDUCTIONS).values()
    return *draw.choice(list(KINDS.values()))(draw, dtype, is_load=False), operation


def seeded(row, conjectures):
    return marked(row, *conjectures, *[pytest.mark.exhaustive] * (row["seed"] >= DEFAULT_SEEDS))


def copies(direction):
    @functools.cache
    def conjectures(kind, seed):
        return drawn_copy(direction, kind, seed)[1]

    # Drawing is slow, and only im2col's conjectures depend on the seed.
    rows = ((kind, seed, seed if kind == "im2col" else 0) for kind in KINDS for seed in range(SEEDS))
    return cases(*(seeded({"kind": kind, "seed": seed}, conjectures(kind, drawn)) for kind, seed, drawn in rows))


@spec("ptx", "data-movement-and-conversion-instructions-cp-async-bulk-tensor")
@copies("load")
def test_a_random_load(device, kind, seed):
    make, _ = drawn_copy("load", kind, seed)
    copy = make()

    assert_loaded(device, load(device, copy), copy)


@spec("ptx", "data-movement-and-conversion-instructions-cp-async-bulk-tensor")
@copies("store")
def test_a_random_store(device, kind, seed):
    make, _ = drawn_copy("store", kind, seed)
    copy = make()

    assert_stored(device, store(device, copy), copy)


@spec("ptx", "data-movement-and-conversion-instructions-cp-reduce-async-bulk-tensor")
@cases(*(seeded({"seed": seed}, drawn_reduction(seed)[1]) for seed in range(SEEDS)))
def test_a_random_reduction(device, seed):
    make, _, operation = drawn_reduction(seed)
    copy = make()
    if (tma.store(copy, operation).bytes == copy.memory).all():  # a min or max of a few integers: reverse their order
        copy = replace(copy, memory=~copy.memory, window=~copy.window)

    assert_stored(device, reduce(device, copy, operation), copy, operation)
