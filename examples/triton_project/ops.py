"""An ordinary Triton module, which knows nothing of blackwell-cts."""

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

HAS_TMA = triton.runtime.driver.active.get_current_target().arch >= 90


@triton.autotune([triton.Config({}, num_stages=2), triton.Config({}, num_stages=3)], key=["depth"])
@triton.jit
def matmul_kernel(a, b, c, depth):
    row, column = 128 * tl.program_id(0), 128 * tl.program_id(1)
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, depth, 64):
        total = tl.dot(a.load([row, k]), b.load([column, k]).T, total)
    c.store([row, column], total)


def matmul(a, b, out):
    """out = a @ b.T"""
    assert HAS_TMA
    left, right = (TensorDescriptor.from_tensor(x, [128, 64]) for x in (a, b))
    grid = [triton.cdiv(size, 128) for size in out.shape]
    matmul_kernel[grid](left, right, TensorDescriptor.from_tensor(out, [128, 128]), a.shape[1])
