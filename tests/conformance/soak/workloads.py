"""The pipelined kernels, as probes. Each gives many copies of one result, from different SMs."""

import numpy as np

from blackwell_cts import fmha
from blackwell_cts.compare import assert_within
from blackwell_cts.formats import bfloat16, float32
from blackwell_cts.reference.attention import attend
from blackwell_cts.reference.mma import scaled

from ..mma import nvfp4
from ..mma.operands import multiples
from ..sweep import probes
from .rounds import POISON_WORD

_RELAY_ROWS = 128
_DIM = 128


def relay(device, words, laps):
    """`words`, added `laps` times to the poison that each copy starts as."""
    expected = POISON_WORD + np.uint32(laps) * words
    sums = probes.one_for_each_sm(device, expected)
    maps = device.tensor_map(sums, (1, _RELAY_ROWS, 32)), device.tensor_map(device.array(words), (_RELAY_ROWS, 32))
    arguments = *maps, np.uint32(len(words) // _RELAY_ROWS), np.uint32(laps)
    return probes.on_every_sm("TMA relay", device.module("soak/relay.cu").kernel("relay"), arguments, 1, sums, expected)


def attention(device, seed, heads_per_sm, key_tiles):
    """Heads that all have the same inputs. Every SM takes whole heads, one after another.

    Attention rounds, so the bits to keep are those of a first launch, once they are within the reference's bound.
    """
    rng = np.random.default_rng(seed)
    keys = key_tiles * fmha.TILE_KEYS[_DIM]
    q, k, v = (rng.normal(size=(1, 1, rows, _DIM)).astype(bfloat16) for rows in (fmha.TILE_QUERIES, keys, keys))
    heads = heads_per_sm * device.info.sm_count
    problem = fmha.prepare(device, np.broadcast_to(q, (1, heads, *q.shape[2:])), k, v)

    problem.launch()
    first = problem.o.read(0, q.nbytes).view(bfloat16).reshape(q.shape)
    reference = attend(q, k, v)
    assert_within(first, reference.o, reference.o_bound, "the first head of the first launch")
    return probes.Probe("attention", problem.launch, problem.o, first[0, 0], ("query", "dim"))


def nvfp4_product(device, seed, bands, tiles):
    """Pairs of blocks with block scales. A is one band of rows over and over, and so is C. No sum rounds."""
    rng, size, scale_values = np.random.default_rng(seed), tiles * nvfp4.TILE, multiples("ue4m3", 1 / 2, 3)
    band, b = (nvfp4.random_matrix(rng, rows, size, scale_values) for rows in (nvfp4.TILE, size))
    wide_band, wide_b = scaled(*band), scaled(*b)
    assert (abs(wide_band) @ abs(wide_b).T).max() < 2**24 / 16  # every product is a multiple of 1 / 16

    launch, c = nvfp4.prepare_gemm(device, *(np.tile(part, (bands, 1)) for part in band), *b, cta_group=2)
    return probes.Probe("NVFP4 GEMM", launch, c, (wide_band @ wide_b.T + 0).astype(float32), ("lane", "column"))
