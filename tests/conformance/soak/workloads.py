"""Kernels that keep one unit of every SM busy. The soak repeats them, and the `rate` cases time them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blackwell_cts import Buffer, fmha
from blackwell_cts.arrays import Array, bits
from blackwell_cts.compare import assert_same_bits, assert_within
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import bfloat16, float32, uint32, uint64
from blackwell_cts.reference.attention import attend
from blackwell_cts.reference.convert import convert

from ..convert.launch import codes_of, prepare_cvt
from ..tmem import moves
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
    timings: Buffer | None = None  # each SM's least cycles and nanoseconds, by %smid
    work: int = 0  # that one SM does in that time: operations or bytes
    unit: str = ""  # of its rate

    def rate(self, nanoseconds):
        """The whole GPU's, from each SM's time."""
        return (self.work / nanoseconds).sum() * _PER_NANOSECOND[self.unit]


def new_timings(device):
    return device.array(np.full((_SM_IDS, 2), NEVER, uint32))


def _looping(name, kernel, arguments, result, check, work, unit, **shape):
    timings = new_timings(result.device)
    launch = functools.partial(launch_on_every_sm, kernel, *arguments, timings, **shape)
    return Workload(name, launch, result, check, timings, work, unit)


def _is(expected):
    return lambda result: assert_same_bits(result, expected)


def tma(device, kernel, seed, tiles, laps):
    """`kernel` is "relay", which adds its tiles to global memory, or "stream", which only loads them."""
    words = random_words(tiles * _TILE_ROWS, 32, seed=seed)
    if kernel == "relay":
        result, expected = device.array(~words), ~words + uint32.type(laps) * words
        output = per_sm(result, device.tensor_map(result, (_TILE_ROWS, 32)))
    else:
        result, expected = device.output((_TILE_ROWS, 32), uint32), words[:_TILE_ROWS]
        output = per_sm(result)
    arguments = output, device.tensor_map(device.array(words), (_TILE_ROWS, 32)), *uint32.type([tiles, laps])
    using = device.module("soak/tma.cu").kernel(kernel)
    return _looping(
        f"TMA {kernel}", using, arguments, result, _is(expected), laps * words.nbytes, "GB/s", block=1, shared=66 * 1024
    )


def tmem(device, kernel, seed, laps):
    """`kernel` is "loads", "stores" or "invert"."""
    cells = random_words(128, 512, seed=seed)
    expected = cells.reshape(128, -1, _TMEM_WIDTH).copy()
    if kernel == "loads":
        expected[:, 0] = uint32.type(laps) * expected.sum(axis=1, dtype=uint32)
    elif kernel == "stores":
        stores = expected.shape[1]
        expected[:] = 0
        expected[:, :, 0] = (laps - 1) * stores + np.arange(1, stores + 1)
    elif laps % 2:
        expected = ~expected
    result, using = device.array(cells), device.module("soak/tmem.cu").kernel(kernel)
    arguments, check = (per_sm(result), uint32.type(laps)), _is(expected.reshape(cells.shape))
    return _looping(f"TMEM {kernel}", using, arguments, result, check, laps * cells.nbytes, "GB/s", block=128)


def ex2(device, seed, laps):
    threads = 512
    x = np.random.default_rng(seed).uniform(-30, 30, 4 * threads).astype(float32)
    result = device.output((len(x), 2), uint32)

    def check(result):
        last, exact = result[:, 0].view(float32), np.exp2(x.astype(np.float64))
        assert_within(last, exact, 2.5 * np.spacing(exact.astype(float32)), "ex2")  # 2 ulp from the rounded result
        assert_same_bits(result[:, 1], uint32.type(laps) * bits(last), "the sum of every lap's bits")

    arguments = per_sm(result), device.array(x), float32.type(0), uint32.type(laps)
    using = device.module("soak/ex2.cu").kernel("powers")
    return _looping("ex2", using, arguments, result, check, laps * len(x), "G/s", block=threads)


def conversion(device, seed, count):
    form = "rn.satfinite.e4m3x2.f32"
    codes = bits(np.random.default_rng(seed).normal(scale=30, size=(count, 2)).astype(float32)).astype(uint64)
    launch, result = prepare_cvt(device, form, codes)
    return Workload(
        "cvt", launch, result, lambda result: assert_same_bits(codes_of(result, form), convert(form, codes))
    )


def tmem_copies(device, seed, laps):
    """Each lap fills TMEM from SMEM, 8 columns at a time."""
    images, cells = moves.inputs(1, columns=512)
    images = images ^ np.uint8(seed)
    copies = [
        moves.Copy("128x256b", column, moves.source("128B", 32 * (column // 8 % 4))) for column in range(0, 512, 8)
    ]
    launch, result = moves.prepare(device, copies * laps, images, cells)
    expected = functools.reduce(lambda cells, copy: moves.copied(copy, images, cells), copies, cells)
    return Workload("tcgen05.cp", launch, result, _is(expected))


def attention(device, seed, heads, key_tiles):
    """Heads that all have the same inputs. Every SM takes them all, one after another."""
    rng, dim = np.random.default_rng(seed), 128
    keys = key_tiles * fmha.TILE_KEYS[dim]
    q, k, v = (rng.normal(size=(1, 1, rows, dim)).astype(bfloat16) for rows in (fmha.TILE_QUERIES, keys, keys))
    problem = fmha.prepare(device, np.broadcast_to(q, (1, heads, *q.shape[2:])), k, v, every_sm=True)
    reference = attend(q, k, v)

    def check(o):
        assert_within(o, np.broadcast_to(reference.o, o.shape), reference.o_bound, "O[batch, head, query, dim]")

    work = 4 * heads * fmha.TILE_QUERIES * keys * dim
    return Workload("attention", problem.launch, problem.o, check, work=work, unit="TFLOP/s")
