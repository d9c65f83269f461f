"""Running a copy through the kernels built on kernels/tma/window.cuh, and checking what it left."""

import struct
from dataclasses import replace

import numpy as np

from blackwell_cts.compare import assert_same_bits, note_reading
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.reference import tma
from blackwell_cts.reference.tma_values import NUMBERS
from blackwell_cts.tensor_map import Im2col, Im2colWide

from .copies import unique_bytes

NARROW_ROWS_SEEN_ON = ("sm_90a", "sm_100a", "sm_103a")


def kernel(device, name, **macros):
    """`name` is "file.kernel". A macro that is text is defined as a C string."""
    file, entry = name.split(".")
    values = {macro: f'"{value}"' if isinstance(value, str) else value for macro, value in macros.items()}
    return device.module(f"tma/{file}.cu", **values).kernel(entry)


def encode(device, fields, memory):
    return device.encode(replace(fields, address=memory.address + fields.address))


def copy_params(window_bytes, offset, size, at=(), im2col=()):
    """The kernels' `Copy` argument, as bytes."""
    return struct.pack("4I5i3H2x", window_bytes, offset, size, len(at), *(*at, *[0] * 5)[:5], *(*im2col, 0, 0, 0)[:3])


def copy_params_of(copy):
    return copy_params(copy.window.size, copy.offset, tma.moved_bytes(copy), copy.at, copy.im2col)


def run_load(kernel, leading, params, windows, *trailing, cluster=1, initialised=None):
    """The windows after a kernel that loads into them. The SMs must agree on the bytes that are `initialised`."""
    buffer = kernel.module.device.array(windows)
    _launch(kernel, [*leading, params, per_sm(buffer, where=initialised), *trailing], windows, cluster)
    return buffer.numpy()


def run_store(kernel, destination, params, windows, *trailing):
    """`destination` is from `per_sm`."""
    _launch(kernel, [destination, params, kernel.module.device.array(windows), *trailing], windows)


def _launch(kernel, arguments, windows, cluster=1):
    """One CTA for each window, with room for the barrier's 16 bytes and the at most 1,008 that alignment skips."""
    size = windows.shape[-1]
    launch_on_every_sm(kernel, *arguments, grid=windows.size // size, cluster=cluster, block=64, shared=size + 1024)


def load(device, copy, using=None, *trailing):
    """The window of SMEM after a load."""

    def run(copy, **macros):
        chosen = using or _usual_kernel(device, copy, "load", **macros)
        tensor_map = encode(device, copy.map, device.array(copy.memory))
        initialised = ~tma.load(copy).unspecified if copy.map.dtype.endswith("ALIGN16B") else None  # not the padding
        return run_load(chosen, [tensor_map], copy_params_of(copy), copy.window, *trailing, initialised=initialised)

    return measuring_if_unsure(run, copy)


def measuring_if_unsure(run, copy):
    """Call the load `run(copy, **macros)`. If its byte count is in doubt, the kernel measures it, with spare SMEM."""
    fields, size = copy.map, copy.window.size
    if fields.interleave == "NONE" and not isinstance(fields, Im2colWide) and not fields.dtype.endswith("ALIGN16B"):
        return run(copy)
    spare = unique_bytes(size, salt=3)
    shared = run(replace(copy, window=np.append(copy.window, spare)), COUNT_BYTES=True)
    counted, expected = int(shared[-4:].view(np.int32)[0]), tma.moved_bytes(copy)
    assert_same_bits(np.array([counted]), np.array([expected]), "the bytes that the barrier counted")
    assert_same_bits(shared[size:-4], spare[:-4], "shared memory after the window")
    return shared[:size]


def store(device, copy, using=None, *trailing, windows=None):
    """Global memory after a store, or after one from each of `windows`."""
    using = using or _usual_kernel(device, copy, "store")
    memory = device.array(copy.memory)
    destination = per_sm(memory, encode(device, copy.map, memory))
    run_store(using, destination, copy_params_of(copy), copy.window if windows is None else windows, *trailing)
    return memory.numpy()


def reduce(device, copy, operation, windows=None):
    name = "reduce.im2col" if isinstance(copy.map, Im2col) else "reduce.tile"
    return store(device, copy, kernel(device, name, OPERATION=operation), windows=windows)


def _usual_kernel(device, copy, direction, **macros):
    if isinstance(copy.map, Im2colWide):
        mode = {"W": "im2col::w", "W128": "im2col::w::128"}[copy.map.mode]
        return kernel(device, "im2col_wide.load", MODE=mode, **macros)
    if len(copy.at) > copy.map.rank:
        return kernel(device, {"load": "gather4.load", "store": "scatter4.store"}[direction], **macros)
    return kernel(device, f"{'im2col' if isinstance(copy.map, Im2col) else 'tile'}.{direction}", **macros)


def assert_image(device, actual, image, what):
    """Hopper must leave every byte as it was measured to; other GPUs only those that the specification fixes."""
    __tracebackhide__ = True
    assert_same_bits(actual, image.bytes, what, where=None if device.has("tma_hopper_only") else ~image.unspecified)


def assert_allowed(actual, is_allowed, usual, what):
    """Each element is one of the results that the specification allows. A failure shows the usual one beside it."""
    __tracebackhide__ = True
    assert_same_bits(np.where(is_allowed, usual, actual), usual, what)


def assert_loaded(device, shared, copy):
    """Check that `shared` is what the load leaves under one of the ISA's readings, and return that reading."""
    __tracebackhide__ = True
    images = {reading: tma.load(copy, reading) for reading in _readings(device, copy)}
    reading = _assert_one_of(device, shared, images, "shared memory")
    if copy.map.oob_fill == "NAN" and (places := tma.filled(copy, reading)).size:
        fill, usual = (window[places].view(NUMBERS[copy.map.dtype]) for window in (shared, images[reading].bytes))
        with np.errstate(invalid="ignore"):  # a signalling NaN
            assert_allowed(fill, np.isnan(fill), usual, "the fill, which may be any NaN")
    return reading


def assert_stored(device, memory, copy, operation=None):
    __tracebackhide__ = True
    images = {reading: tma.store(copy, operation, reading) for reading in _readings(device, copy)}
    return _assert_one_of(device, memory, images, "global memory")


def _readings(device, copy):
    if device.target in NARROW_ROWS_SEEN_ON or not tma.has_narrow_rows(copy):
        return [tma.USUAL]
    return [tma.USUAL, tma.Reading(narrow_rows_fill_span=False)]


def _assert_one_of(device, actual, images, what):
    __tracebackhide__ = True
    nearest, *others = images
    if others:
        wrong = {key: np.count_nonzero((actual != image.bytes) & ~image.unspecified) for key, image in images.items()}
        nearest = min(wrong, key=wrong.get)
    assert_image(device, actual, images[nearest], what)
    if others:
        fitting = [reading.narrow_rows_fill_span for reading in images if not wrong[reading]]
        note_reading("narrow rows take a whole span", fitting)
    return nearest
