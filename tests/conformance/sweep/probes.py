"""Launches in which one block on each SM does the same work."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from blackwell_cts import Buffer
from blackwell_cts.formats import Array, bfloat16, e4m3, float32, uint8, uint32

_CENSUS_WORDS = 1024  # `Census` in census.cuh
_TILE_ROWS = 256
_M, _N, _ROW_BYTES = 128, 256, 128

# For each operand type: how numpy holds it, its tcgen05 kind, and the largest integer that it holds with all below.
_OPERANDS = {"bf16": (bfloat16, "f16", 256), "tf32": (float32, "tf32", 2048), "e4m3": (e4m3, "f8f6f4", 16)}


@dataclass(frozen=True)
class Probe:
    name: str
    launch: Callable[[], object]
    results: Buffer  # one copy after another
    expected: Array  # of each copy
    axes: tuple[str, ...]  # what messages call each axis of `expected`
    census: Buffer | None = None  # if block i computes copy i, and records its SM

    def sms(self):
        """The %smid of each block in the last launch."""
        return self.census.numpy()[1 : 1 + self.results.shape[0]]


def on_every_sm(name, kernel, arguments, block, results, expected, axes=("row", "lane")):
    """The kernel takes a census, and then `arguments`."""
    device = results.device
    census = device.array(np.zeros(_CENSUS_WORDS, uint32))
    alone = device.max_shared - 1024  # no two such blocks fit on an SM
    launch = partial(kernel.launch, census, *arguments, grid=device.info.sm_count, block=block, shared=alone)
    return Probe(name, launch, results, expected, axes, census)


def one_for_each_sm(device, expected):
    return device.output((device.info.sm_count, *expected.shape), expected.dtype)


def pattern(shape, inverted):
    """Random words. With their inverse, they put both values in every bit."""
    words = np.random.default_rng(0).integers(2**32, size=shape, dtype=uint32)
    return ~words if inverted else words


def shared_memory_shape(device):
    """As many whole tiles as fit, in rows of 32 words: a word for each lane, and for each bank."""
    return (device.max_shared - 2048) // (_TILE_ROWS * _ROW_BYTES) * _TILE_ROWS, 32


def tma_load(device, words):
    dumps = one_for_each_sm(device, words)
    arguments = dumps, device.tensor_map(device.array(words), (_TILE_ROWS, 32)), np.uint32(len(words) // _TILE_ROWS)
    return on_every_sm("TMA load", device.module("sweep/tma.cu").kernel("load"), arguments, 256, dumps, words)


def tma_store(device, words):
    slices = one_for_each_sm(device, words)
    arguments = device.tensor_map(slices, (1, _TILE_ROWS, 32)), device.array(words), np.uint32(len(words) // _TILE_ROWS)
    return on_every_sm("TMA store", device.module("sweep/tma.cu").kernel("store"), arguments, 256, slices, words)


def tensor_memory(device, cells):
    kernel, dumps = device.module("sweep/tmem.cu").kernel("write_and_read"), one_for_each_sm(device, cells)
    return on_every_sm("TMEM", kernel, (dumps, device.array(cells)), 128, dumps, cells, ("lane", "column"))


def integer_operands(operand_type, k_tiles, seed, largest=None):
    """A and B, of integers that fill the type's significand as far as exact sums allow."""
    dtype, _, widest = _OPERANDS[operand_type]
    k = k_tiles * _ROW_BYTES // dtype.itemsize
    largest = largest or min(widest, int((2**24 / k) ** 0.5))
    values = np.random.default_rng(seed).integers(-largest, largest, size=(_M + _N, k), endpoint=True).astype(dtype)
    return values[:_M], values[_M:]


def product(device, operand_type, a, b, laps=1):
    """laps * a b^T, on the target's own tensor cores. No partial sum rounds, in whatever order they are added."""
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    once = wide_a @ wide_b.T
    assert ((laps - 1) * abs(once) + abs(wide_a) @ abs(wide_b).T).max() <= 2**24
    d = (laps * once + 0).astype(float32)  # a sum of zero is +0

    if device.has("tcgen05"):
        module = device.module("sweep/tcgen05.cu", TYPE=operand_type, KIND=_OPERANDS[operand_type][1])
        block, expected, axes = 192, d, ("lane", "column")
    else:
        module = device.module("sweep/wgmma.cu", TYPE=operand_type)
        # A warp has 16 rows. Four lanes share rows r and r + 8, with two columns in every eight each.
        fragments = d.reshape(8, 2, 8, _N // 8, 4, 2).transpose(0, 2, 4, 3, 1, 5).reshape(8, 32, _N // 2)
        block, expected, axes = 288, fragments, ("warp", "lane", "register")
    results = one_for_each_sm(device, expected)
    maps = [device.tensor_map(device.array(x.view(uint8)), (len(x), _ROW_BYTES), swizzle="128B") for x in (a, b)]
    arguments = results, *maps, np.uint32(a[0].nbytes // _ROW_BYTES), np.uint32(laps)
    return on_every_sm(f"MMA {operand_type}", module.kernel("product"), arguments, block, results, expected, axes)
