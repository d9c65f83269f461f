"""Compiles a Triton kernel for sm_100a with no GPU. `python triton_gemm.py` rewrites triton_gemm.ptx."""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gemm(A, B, C):
    rows, k = tl.arange(0, 128)[:, None], tl.arange(0, 64)[None, :]
    product = tl.dot(tl.load(A + rows * 64 + k), tl.load(B + rows * 64 + k).T)
    tl.store(C + rows * 128 + tl.arange(0, 128)[None, :], product)


if __name__ == "__main__":
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    source = ASTSource(gemm, {"A": "*bf16", "B": "*bf16", "C": "*fp32"}, {}, aligned)
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.disable_line_info = True  # leave it on, and findings name your Python lines
        built = triton.compile(source, target=GPUTarget("cuda", 100, 32), options={"ptx_version": 90})
    Path(__file__).with_suffix(".ptx").write_text(built.asm["ptx"])
    print(f"launch with block={32 * built.metadata.num_warps}, shared={built.metadata.shared}")
