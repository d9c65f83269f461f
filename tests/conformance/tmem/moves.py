"""Runs a list of tcgen05.cp and tcgen05.shift on `move.cu`."""

from dataclasses import dataclass

import numpy as np

from blackwell_cts.descriptors import SharedDescriptor
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint8, uint32
from blackwell_cts.reference import shared_operands, tmem

from .cells import position_coded, random_words

FORMS = list(tmem.COPY_LANES)  # in the kernel's order
IMAGE_BYTES = 24 * 1024
_MOVE = np.dtype([("descriptor", "u8"), ("offset", "u4"), ("form", "u2"), ("source_bits", "u1"), ("wait", "u1")])


@dataclass(frozen=True)
class Copy:
    form: str
    address: int
    source: SharedDescriptor
    source_bits: int = 8

    def rows(self, image):
        return image[shared_operands.addresses(self.source, "K", tmem.copy_source_shape(self.form))]

    def encode(self):
        return self.source.encode(), self.address, FORMS.index(self.form), self.source_bits, True


@dataclass(frozen=True)
class Shift:
    address: int
    wait: bool = True

    def encode(self):
        return 0, self.address, len(FORMS), 0, self.wait


def source(swizzle="NONE", start=0):
    """Rows in groups of eight. Unswizzled, there are gaps, so that neither offset is the obvious one."""
    if swizzle == "NONE":
        return SharedDescriptor(address=start, leading_bytes=384, stride_bytes=768)
    span = shared_operands.SPANS[swizzle]
    return SharedDescriptor(address=start, leading_bytes=16, stride_bytes=8 * span, swizzle=swizzle)


def inputs(blocks, columns=32):
    """The initial SMEM and TMEM of each CTA."""
    images = random_words(blocks, IMAGE_BYTES // 4).view(uint8)
    return images, np.stack([position_coded(columns), ~position_coded(columns)][:blocks])


def run(device, moves, images, cells):
    """Each CTA's TMEM after the moves. Two CTAs run as a 2-CTA pair."""
    blocks, _, columns = cells.shape
    encoded, after = device.array(np.array([move.encode() for move in moves], _MOVE)), device.array(cells)
    count, chunks, columns = uint32.type([len(moves), IMAGE_BYTES // 16, columns])
    kinds = set(map(type, moves))
    kernel = device.module("tmem/move.cu", CTA_GROUP=blocks, COPIES=Copy in kinds, SHIFTS=Shift in kinds).kernel("move")
    arguments = encoded, count, device.array(images), chunks, per_sm(after), columns
    shape = {"grid": blocks, "cluster": blocks, "block": 128, "shared": IMAGE_BYTES + 1024}
    launch_on_every_sm(kernel, *arguments, **shape)
    return after.numpy()


def copied(copy, images, cells):
    """What `run` must give for one copy: each CTA takes its own SMEM."""
    rows = [tmem.expand(copy.rows(image), copy.source_bits) for image in images]
    return np.stack([tmem.copy(own, copy.form, copy.address, data) for own, data in zip(cells, rows, strict=True)])
