"""Runs a list of wgmma instructions through `wgmma_program.cu`."""

import numpy as np

from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint8, uint32
from blackwell_cts.reference import wgmma

from .form_tables import form_list
from .wgmma import PLAIN, images_of

STEP = np.dtype([("a", "u8"), ("b", "u8"), ("form", "u4"), ("slice", "u4")])


def run(device, forms, x, *, table=None, layouts=(PLAIN, PLAIN), accumulate=True):
    """D, after each form in turn has multiplied the next slice of the operands `x`, going round.

    The forms have the same types and sparsity. Those of `table`, which has them all, share one compile.
    """
    first, table, slices = forms[0], table or forms, len(x.a)
    a, b = (np.packbits(m, axis=2, bitorder="little") if first.bits == 1 else m for m in (x.a, x.b))
    image, [descriptors] = images_of(np.hstack(a)[None], np.hstack(b)[None], *layouts, groups=1)
    steps = [(*descriptors[:, i % slices], table.index(form), i % slices) for i, form in enumerate(forms)]

    registers = -(-max(form.registers for form in table) // 4) * 4
    rows, columns = wgmma.fragment(x.c.shape[1])
    words = np.zeros((128, registers * 4 // x.c.itemsize), x.c.dtype)
    words[:, : rows.shape[1]] = x.c[rows, columns]
    accumulators = device.array(words)

    module = device.module("mma/wgmma_program.cu", REGISTERS=registers, FORMS=form_list(form.ptx() for form in table))
    launch_on_every_sm(
        module.kernel("wgmma_program"),
        *(device.array(image), uint32.type(image.size // 16)),
        *(device.array(a[:, *wgmma.fragment(a.shape[2], run=4 // a.itemsize)]), device.array(_metadata(first, x))),
        *(per_sm(accumulators), uint32.type(accumulate)),
        *(device.array(np.array(steps, STEP)), uint32.type(len(steps))),
        block=128,
        shared=image.size + 1024,
    )
    d = np.empty_like(x.c)
    d[rows, columns] = accumulators.numpy()[:, : rows.shape[1]]
    return d


def _metadata(form, x):
    """The metadata words, as (slice, thread). The threads that the selector leaves out hold other valid indices."""
    if x.metadata is None:
        return np.zeros((len(x.a), 128), uint32)
    words = np.array([wgmma.metadata_words(indices.astype(uint8)) for indices in x.metadata])
    is_selected = (np.arange(128) // 2 % 2 == form.selector) | (form.bits == 8)
    return np.where(is_selected, words, np.roll(words, 4, axis=1))


def expected(forms, x):
    """The D that `run` must give, in float64."""
    total = x.c.astype(float)
    products = [x.product(i, i) for i in range(len(x.a))]
    for i, form in enumerate(forms):
        total[:, : form.n] += (-1) ** len(form.negate) * products[i % len(products)][:, : form.n]
    return total
