"""Kernels that keep one unit of every SM busy, for the cases to time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blackwell_cts import Buffer
from blackwell_cts.arrays import Array, bits
from blackwell_cts.compare import assert_same_bits, assert_within
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import float32, uint32

from ..tmem.cells import random_words

NEVER = 0xFFFFFFFF
_SM_IDS = 1024  # %smid has gaps, so it can exceed the count of SMs
_TILE_ROWS = 128
_TMEM_WIDTH = 32
_PER_NANOSECOND = {"TFLOP/s": 1e-3, "GB/s": 1, "G/s": 1}


@dataclass(frozen=True)
class Workload:
    name: str
    launch: Callable[[], float]
    result: Buffer
    check: Callable[[Array], None]  # holds a result to the reference
    timings: Buffer  # each SM's least cycles and nanoseconds, by %smid
    work: int  # that one SM does in that time: operations or bytes
    unit: str  # of its rate

    def rate(self, nanoseconds):
        """The whole GPU's rate, from each SM's time."""
        return (self.work / nanoseconds).sum() * _PER_NANOSECOND[self.unit]


def new_timings(device):
    return device.array(np.full((_SM_IDS, 2), NEVER, uint32))


def _looping(name, kernel, arguments, result, check, work, unit, **shape):
    timings = new_timings(result.device)
    launch = functools.partial(launch_on_every_sm, kernel, *arguments, timings, **shape)
    return Workload(name, launch, result, check, timings, work, unit)


def _is(expected):
    return lambda result: assert_same_bits(result, expected)


def tma_stream(device, tiles, laps):
    words, result = random_words(tiles * _TILE_ROWS, 32), device.output((_TILE_ROWS, 32), uint32)
    arguments = per_sm(result), device.tensor_map(device.array(words), (_TILE_ROWS, 32)), *uint32.type([tiles, laps])
    using, check = device.module("rate/tma.cu").kernel("stream"), _is(words[:_TILE_ROWS])
    return _looping(
        "TMA stream", using, arguments, result, check, laps * words.nbytes, "GB/s", block=1, shared=66 * 1024
    )


def tmem(device, kernel, laps):
    """`kernel` is "loads" or "stores"."""
    cells = random_words(128, 512)
    expected = cells.reshape(128, -1, _TMEM_WIDTH).copy()
    if kernel == "loads":
        expected[:, 0] = uint32.type(laps) * expected.sum(axis=1, dtype=uint32)
    else:
        stores = expected.shape[1]
        expected[:] = 0
        expected[:, :, 0] = (laps - 1) * stores + np.arange(1, stores + 1)
    result, using = device.array(cells), device.module("rate/tmem.cu").kernel(kernel)
    arguments, check = (per_sm(result), uint32.type(laps)), _is(expected.reshape(cells.shape))
    return _looping(f"TMEM {kernel}", using, arguments, result, check, laps * cells.nbytes, "GB/s", block=128)


def ex2(device, laps):
    threads = 512
    x = np.random.default_rng(0).uniform(-30, 30, 4 * threads).astype(float32)
    result = device.output((len(x), 2), uint32)

    def check(result):
        last, exact = result[:, 0].view(float32), np.exp2(x.astype(np.float64))
        assert_within(last, exact, 2.5 * np.spacing(exact.astype(float32)), "ex2")  # 2 ulp from the rounded result
        assert_same_bits(result[:, 1], uint32.type(laps) * bits(last), "the sum of every lap's bits")

    arguments = per_sm(result), device.array(x), float32.type(0), uint32.type(laps)
    using = device.module("rate/ex2.cu").kernel("powers")
    return _looping("ex2", using, arguments, result, check, laps * len(x), "G/s", block=threads)
