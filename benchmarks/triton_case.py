"""Prints the mean seconds of a TMA tile case written in Triton, which compiles a kernel for each shape and type."""

import itertools
import os
import sys
import tempfile
import time

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def load_tile(descriptor, out, rows: tl.constexpr, columns: tl.constexpr):
    offsets = tl.arange(0, rows)[:, None] * columns + tl.arange(0, columns)[None, :]
    tl.store(out + offsets, descriptor.load([rows, 0]))


def case(dtype, rows, columns):
    tensor = torch.randint(100, (4 * rows, 2 * columns)).to(dtype)
    out = torch.empty((rows, columns), dtype=dtype, device="cuda")
    load_tile[(1,)](TensorDescriptor.from_tensor(tensor.cuda(), [rows, columns]), out, rows, columns)
    assert torch.equal(out.cpu(), tensor[rows : 2 * rows, :columns])


if __name__ == "__main__":
    torch.cuda.set_device(int(sys.argv[1]))
    first, *others = itertools.product([torch.uint8, torch.bfloat16, torch.float32], [8, 16, 32], [32, 64])
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        case(*first)  # start-up
        started = time.perf_counter()
        for arguments in others:
            case(*arguments)
        print((time.perf_counter() - started) / len(others))
