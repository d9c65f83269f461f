"""The witnesses made from `cute_atoms.cu`: CuTe's mma.sync and mma.sp for sm_120a."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .cutlass_witnesses import compiler_of, nvcc
from .description import FP32_SUM, Tensor, write, zeros

_NARROW = ["e4m3", "e5m2", "e3m2", "e2m3", "e2m1"]
EACH_TYPE_ON_EACH_SIDE = [(a, b, "float") for a, b in zip(_NARROW, [*_NARROW[1:], _NARROW[0]], strict=True)]
WITH_AN_F16_RESULT = [*EACH_TYPE_ON_EACH_SIDE, ("e2m1", "e2m3", "half_t")]
FP4 = [("e2m1", "e2m1", "float")]


@dataclass(frozen=True)
class Atoms:
    types: list[tuple[str, str, str]]  # of A, B and D, for each atom
    k: int
    shows: str
    sparse: bool = False
    scale: str = ""  # "ue8m0" or "ue4m3"
    block: int = 0  # how much of K a scale covers

    def generate(self, name):
        macros = {"K": self.k, "SPARSE": int(self.sparse), "SCALED": int(bool(self.scale))}
        macros |= {"PACKED": int(self.types == FP4), "RUNS": " ".join(map(self._run, range(len(self.types))))}
        with tempfile.TemporaryDirectory() as folder:
            # In a file, because nvcc splits an option at its commas.
            Path(folder, "macros.h").write_text("".join(f"#define W_{key} {value}\n" for key, value in macros.items()))
            subprocess.run([*nvcc("cute_atoms.cu", "120a"), "-include", "macros.h", "-ptx"], cwd=folder, check=True)
            ptx = Path(folder, "cute_atoms.ptx").read_text()
        buffers, formula = self._inputs_and_formula()
        description = {"compiler": compiler_of(ptx), "target": "sm_120a", "entry": "cute_atoms"}
        description |= {"grid": 1, "cluster": 1, "block": 32, "shared": 0, "formula": formula, "tolerance": FP32_SUM}
        description["buffers"] = {key: tensor.describe() for key, tensor in buffers.items()}
        parameters = ("A", "B", "E", "SA", "SB", "D")
        description["args"] = [{"pointer": key} if key in buffers else {"scratch": 0} for key in parameters]
        write(name, ptx, self.shows, description)

    def _run(self, index):
        types = "float_{}_t, float_{}_t, {}".format(*self.types[index])
        scales = f"_VS<{types}, float_{self.scale}_t, {self.block}>" if self.scale else f"<{types}>"
        return f"run<SM120_{'SPARSE_' * self.sparse}16x8x{self.k}_TN{scales}, {types}>(m, d + {128 * index});"

    def _inputs_and_formula(self):
        halves = "randint:-4:5"  # which every type has
        buffers = {"A": Tensor("i8", (16, self.k // (1 + self.sparse)), halves), "B": Tensor("i8", (8, self.k), halves)}
        factors = {"A": "A / 2", "B": "B / 2"}
        if self.sparse:
            buffers["E"], factors["A"] = Tensor("u8", (16, 16), "nibbles:4:8:9:12:13:14"), "spread(A / 2, E & 15)"
        for side, rows in [("A", 16), ("B", 8)] if self.scale else []:
            is_mx = self.scale == "ue8m0"
            dtype, init = ("u8", "randint:124:131") if is_mx else ("fp8e4nv", "uniform:0.25:4")
            buffers[f"S{side}"] = Tensor(dtype, (rows, self.k // self.block), init)
            factors[side] += f" * np.repeat({'e8m0' * is_mx}(S{side}), {self.block}, 1)"
        buffers["D"] = zeros("fp32", len(self.types), 16, 8)
        return buffers, "D = D + ({A}) @ ({B}).T".format(**factors)


WITNESSES = {
    "cutecpp_sm120_f8f6f4": Atoms(WITH_AN_F16_RESULT, 32, "kind::f8f6f4"),
    "cutecpp_sm120_mxf8f6f4": Atoms(EACH_TYPE_ON_EACH_SIDE, 32, "kind::mxf8f6f4", scale="ue8m0", block=32),
    "cutecpp_sm120_sparse_f8f6f4": Atoms(WITH_AN_F16_RESULT, 64, r"kind::f8f6f4\.sp", sparse=True),
    "cutecpp_sm120_sparse_mxf8f6f4": Atoms(EACH_TYPE_ON_EACH_SIDE, 64, r"kind::mxf8f6f4\.sp", True, "ue8m0", 64),
    "cutecpp_sm120_sparse_mxfp4": Atoms(FP4, 128, r"\.sp\S*2X", sparse=True, scale="ue8m0", block=64),
    "cutecpp_sm120_sparse_nvfp4": Atoms(FP4, 128, r"\.sp\S*4X", sparse=True, scale="ue4m3", block=32),
}
