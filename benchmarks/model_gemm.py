"""How long the model takes for a square Triton GEMM of random fp16 values. It needs Triton.

Usage: python benchmarks/model_gemm.py [SIZE], where the size is a multiple of 128
"""

import hashlib
import sys
import time
import warnings

import numpy as np
import triton
import triton.language as tl

from blackwell_cts import KernelWarning, launch_triton, open_device

TILE, DEPTH = tl.constexpr(128), tl.constexpr(64)


@triton.jit
def by_descriptors(a, b, c, size):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, size, DEPTH):
        total = tl.dot(a.load([row, k]), b.load([column, k]).T, total)
    c.store([row, column], total)


@triton.jit
def by_pointers(a, b, c, size):
    rows, columns = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    a += rows[:, None] * size + tl.arange(0, DEPTH)
    b += columns[:, None] * size + tl.arange(0, DEPTH)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, size, DEPTH):
        total = tl.dot(tl.load(a + k), tl.load(b + k).T, total)
    tl.store(c + rows[:, None] * size + columns, total)


def run(kernel, size):
    """Gives the CPU seconds of the launch, and a digest of the result."""
    factors = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    with open_device("model", timeout=3600) as device:
        arguments = *_, c = *map(device.array, factors), device.output((size, size), np.float32)
        if kernel is by_descriptors:
            boxes = (TILE.value, DEPTH.value), (TILE.value, DEPTH.value), (TILE.value, TILE.value)
            arguments = map(device.tensor_map, arguments, boxes)
        started = time.process_time()
        launch_triton(device, kernel, *arguments, size, grid=(size // TILE.value,) * 2, num_warps=4, num_stages=3)
        return time.process_time() - started, hashlib.sha256(c.numpy()).hexdigest()[:12]


if __name__ == "__main__":
    warnings.simplefilter("ignore", KernelWarning)
    for kernel in by_descriptors, by_pointers:
        run(kernel, 128)  # so that Triton has compiled it
        seconds, digest = run(kernel, int(sys.argv[1]) if sys.argv[1:] else 2048)
        print(f"{kernel.__name__:16}{seconds:8.1f} s  {digest}", flush=True)
