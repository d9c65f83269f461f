"""The witnesses made from `tilelang_kernels.py`. TileLang writes CUDA C++, which nvcc compiles with its headers."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tilelang
from tilelang import env, tvm

from .description import FP32_SUM, Tensor, write, zeros
from .sources import tilelang_kernels as kernels

K = 64
TARGET = {"kind": "cuda", "arch": "sm_100a"}
PLAIN_LOADS = {"tl.disable_tma_lower": True, "tl.disable_warp_specialized": True}


@dataclass(frozen=True)
class Gemm:
    m: int
    n: int
    mn_major: bool = False

    def generate(self, name):
        target = tvm.target.Target(TARGET)
        with target, tvm.transform.PassContext(config=PLAIN_LOADS):
            built = tilelang.lower(kernels.gemm(self.m, self.n, K, self.mn_major), target=target)
        (kernel,) = built.device_mod.functions.values()
        a, b = ((K, rows) if self.mn_major else (rows, K) for rows in (self.m, self.n))
        buffers = {"A": Tensor("bf16", a), "B": Tensor("bf16", b), "C": zeros("fp32", self.m, self.n)}
        description = {
            "compiler": f"tilelang {tilelang.__version__}",
            "target": TARGET["arch"],
            "entry": str(kernel.attrs["global_symbol"]),
            "grid": 1,
            "cluster": 1,
            "block": 128,
            "shared": int(kernel.attrs["dyn_shared_memory_buf"]),
            "formula": "C = A.T @ B" if self.mn_major else "C = A @ B.T",
            "tolerance": FP32_SUM,
            "buffers": {name: tensor.describe() for name, tensor in buffers.items()},
            "args": [{"pointer": parameter.name} for parameter in kernel.params],
        }
        write(name, _ptx_of(built.kernel_source), r"tcgen05\.mma\.ws", description)


def _ptx_of(source):
    command = ["nvcc", "-std=c++20", "-ptx", "-arch=compute_100a", "-w", "-DNDEBUG", "kernel.cu"]
    command += [f"-I{env.TILELANG_TEMPLATE_PATH}", f"-I{env.CUTLASS_INCLUDE_DIR}"]
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "kernel.cu").write_text(source)
        subprocess.run(command, cwd=folder, check=True)
        return (Path(folder) / "kernel.ptx").read_text()


WITNESSES = {
    "tilelang_ws_m32_n64": Gemm(32, 64),
    "tilelang_ws_m32_n256_mnmajor": Gemm(32, 256, mn_major=True),
    "tilelang_ws_m64_n256": Gemm(64, 256),
    "tilelang_ws_m64_n128_mnmajor": Gemm(64, 128, mn_major=True),
}
