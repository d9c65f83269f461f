"""Runs a program through `kernels/mma/program.cu`, and checks what it leaves in TMEM."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint32
from blackwell_cts.reference.mma import DTYPES

from .form_tables import form_list
from .images import Images
from .program import InTmem, Program

_WORDS = ["form", "idesc", "accumulate", "d", "a_tmem", "metadata", "scale_a", "scale_b"]
STEP = np.dtype(
    [("a", "u8"), ("b", "u8"), ("zero_columns", "u8"), *((name, "u4") for name in _WORDS), ("disabled_lanes", "u4", 8)]
)


@dataclass(frozen=True)
class Result:
    program: Program
    images: Images
    tmem: Array  # (block, lane, column), afterwards

    @property
    def d(self):
        dtype = DTYPES[self.program.instruction.d]
        return self.images.d_cells.read(self.tmem).astype(f"u{dtype.itemsize}").view(dtype)

    def holds(self, d):
        return np.array_equal(self.d, d)


def form_macros(forms, cta_group):
    return {"CTA_GROUP": cta_group, "FORMS": form_list(forms)}


def multiply(device, program, operands):
    images = Images(program, operands)
    launch, after = prepare(device, program, images, "run_program", np.uint32(len(program.steps)))
    launch()
    return Result(program, images, after.numpy())


def prepare(device, program, images, kernel, *trailing):
    """A function that launches a kernel of `program.cu`, and the buffer that it leaves TMEM in."""
    blocks, forms = program.instruction.cta_group, sorted({program.ptx(step) for step in program.steps})
    steps = np.array([_encode(program, images, step, forms) for step in program.steps], STEP)
    shared_bytes, columns = images.shared.shape[1], images.tmem.shape[2]
    after = device.output(images.tmem.shape, uint32)
    launch = functools.partial(
        launch_on_every_sm,
        device.module("mma/program.cu", **form_macros(forms, blocks)).kernel(kernel),
        *(device.array(images.shared), np.uint32(shared_bytes)),
        *(device.array(images.tmem), per_sm(after, where=_specified_bits(images)), np.uint32(columns)),
        *(device.array(steps), *trailing),
        grid=blocks,
        cluster=blocks,
        block=128,
        shared=shared_bytes + 1024,
    )
    return launch, after


def _specified_bits(images):
    """A mask of TMEM's defined bits. The ISA does not say what an f16 result leaves in the high half of its cell."""
    if images.shape.d != "f16":
        return None
    specified = np.full(images.tmem.shape, 0xFFFFFFFF, uint32)
    replace(images.d_cells, width=32).write(specified, 0xFFFF)
    return specified


def assert_only_d_changed(result, d, before=None):
    """D has exactly these values, and every other cell is as it was, or as `before` has it."""
    __tracebackhide__ = True
    expected = (d + 0).astype(result.d.dtype)  # a sum of zeros is positive
    assert np.array_equal(expected, d), "the expected values do not fit D's type"
    assert_same_bits(result.d, expected, f"D[row, column] after {result.program.ptx(result.program.steps[-1])}")

    outside = np.ones(result.tmem.shape, uint32)
    replace(result.images.d_cells, width=32).write(outside, 0)
    before = result.images.tmem if before is None else before
    assert_same_bits(result.tmem, before, "tensor memory[block, lane, column] outside D", where=outside)


def _encode(program, images, step, forms):
    a, a_tmem = (0, images.a[step.a]) if isinstance(program.a, InTmem) else (images.a[step.a], 0)
    lanes = program.disabled_lanes or ()
    return (
        *(a, images.b[step.b], program.zero_columns.encode() if program.zero_columns else 0),
        *(forms.index(program.ptx(step)), program.instruction.encode(), step.accumulate),
        *(images.d, a_tmem, images.metadata[step.a], images.scale_a[step.a], images.scale_b[step.b]),
        lanes + (0,) * (8 - len(lanes)),
    )
