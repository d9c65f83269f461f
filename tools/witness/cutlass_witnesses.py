"""The witnesses made from `cute_gemm.cu` and `cutlass_gemm.cu`. Each program is run, to print its own launch."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from blackwell_cts.tensor_map import ENUMS

from .description import FP32_SUM, SOURCES, TF32_INPUTS, Tensor, write, zeros

BUFFERS = ["A", "B", "D", "E", "SA", "SB"]  # the programs' placeholder addresses, in order
PLACEHOLDERS = {(0xB0 + index) << 40: name for index, name in enumerate(BUFFERS)}


def nvcc(source, target):
    root = Path(distribution("nvidia-cutlass").locate_file("cutlass_library/source"))
    command = ["nvcc", "-std=c++17", f"-gencode=arch=compute_{target},code=compute_{target}", "-w", "-DNDEBUG"]
    return [*command, "--expt-relaxed-constexpr", f"-I{root}/include", f"-I{root}/tools/util/include", SOURCES / source]


def compiler_of(ptx):
    release = re.search(r"release ([\d.]+)", ptx)[1]
    return f"nvcc {release} + nvidia-cutlass {distribution('nvidia-cutlass').version}"


def build_and_run(source, macros, target="sm_100a"):
    """The PTX, the description's first fields, the tensor maps by their labels, and what else the program printed."""
    command = [
        *nvcc(source, target.removeprefix("sm_")),
        "--keep",
        "-Xcompiler=-ftrivial-auto-var-init=zero",
        "-o",
        "program",
    ]
    command += [f"-DW_{k}={v}" for k, v in macros.items()]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, check=True)
        ptx = (Path(folder) / source).with_suffix(".ptx").read_text()
        *maps, printed = map(json.loads, subprocess.check_output(["./program"], cwd=folder, text=True).splitlines())
    heading = {"compiler": compiler_of(ptx), "target": target}
    return ptx, heading | {"entry": Path(source).stem}, {m["label"]: _tensor_map(m) for m in maps}, printed


def _tensor_map(printed):
    named = {field: ENUMS[field][printed[field]] for field in ("dtype", "swizzle")}
    return {"tensor_map": PLACEHOLDERS[printed["address"]], **named} | {
        k: printed[k] for k in ("dims", "strides", "box")
    }


def _described(buffers):
    return {name: tensor.describe() for name, tensor in buffers.items()}


@dataclass(frozen=True)
class Cute:
    swizzle: str
    major: str = "K"
    blocks: int = 1
    negated: str = ""  # "A" or "B"
    multicast: bool = True  # a pair's commit

    def generate(self, name):
        m = 128 * self.blocks
        macros = {"M": m, "CTAS": self.blocks, "SWZ": self.swizzle, "MAJOR": self.major}
        macros |= {f"{side}_SIGN": "Neg" if side == self.negated else "One" for side in "AB"}
        macros["MULTICAST"] = int(self.multicast)
        ptx, description, maps, printed = build_and_run("cute_gemm.cu", macros)
        a, b = ((m, 256), (128, 256)) if self.major == "K" else ((256, m), (256, 128))
        description |= {"grid": self.blocks, "cluster": self.blocks, "block": 128, "shared": printed["shared"]}
        product = "A @ B.T" if self.major == "K" else "A.T @ B"
        description |= {"formula": f"C = {'-' * bool(self.negated)}{product}", "tolerance": FP32_SUM}
        description["buffers"] = _described(
            {"A": Tensor("bf16", a), "B": Tensor("bf16", b), "C": zeros("fp32", m, 128)}
        )
        description["args"] = [*(fields | {"size": printed["size"]} for fields in maps.values()), {"pointer": "C"}]
        write(name, ptx, rf"mma\.cta_group::{self.blocks}", description)


class Element(NamedTuple):
    cpp: str
    bits: int
    dtype: str
    init: str
    values: str = "{}"  # the formula's expression for a buffer of them

    def tensor(self, rows, columns):
        return Tensor(self.dtype, (rows, columns * self.bits // 8 if self.bits < 8 else columns), self.init)


ELEMENTS = {
    "f16": Element("half_t", 16, "fp16", "normal"),
    "tf32": Element("tfloat32_t", 32, "fp32", "normal"),
    "i8": Element("int8_t", 8, "i8", "randint:-128:128", "{}.astype(float)"),
    "e4m3": Element("float_e4m3_t", 8, "fp8e4nv", "normal"),
    "e2m3": Element("float_e2m3_t", 6, "u8", "bytes", "e2m3({})"),
    "e3m2": Element("float_e3m2_t", 6, "u8", "bytes", "e3m2({})"),
    "e2m1": Element("float_e2m1_t", 4, "u8", "bytes", "e2m1({})"),
}


@dataclass(frozen=True)
class Cutlass:
    a: str
    b: str
    tile: tuple[int, int, int]
    problem: tuple[int, int, int]
    shows: str
    pair: bool = False
    cluster: tuple[int, int] | None = None
    mn_major: bool = False
    sparse: bool = False
    scales: str = ""  # "mx" or "nv"
    target: str = "sm_100a"

    def generate(self, name):
        cluster = self.cluster or (1 + self.pair, 1)
        ptx, description, maps, printed = build_and_run("cutlass_gemm.cu", self._macros(cluster), self.target)
        buffers, formula = self._inputs_and_formula(printed)
        description |= {"grid": printed["grid"], "cluster": cluster, "block": printed["block"]}
        description |= {"shared": printed["shared"], "formula": formula}
        description["tolerance"] = {"tf32": TF32_INPUTS, "i8": 0}.get(self.a, FP32_SUM)
        description |= {"buffers": _described(buffers), "args": [_struct(bytes.fromhex(printed["parameters"]), maps)]}
        write(name, ptx, self.shows, description)

    def _macros(self, cluster):
        macros = dict(zip(["M", "N", "K", "TILE_M", "TILE_N", "TILE_K"], self.problem + self.tile, strict=True))
        for side, element in ("A", ELEMENTS[self.a]), ("B", ELEMENTS[self.b]):
            macros[side] = f"{self.scales}_float{element.bits}_t<{element.cpp}>" if self.scales else element.cpp
            padded = element.bits < 8 and self.scales != "nv"
            macros[f"ALIGN_{side}"] = (128 if padded else 128 // element.bits) * (1 + (self.sparse and side == "A"))
        sms, kind = f"{1 + self.pair}Sm", {"": "", "mx": "Mxf8f6f4", "nv": "Nvf4"}[self.scales]
        sparse = "Sparse" * self.sparse
        return macros | {
            "ARCH": f"Sm{self.target[3:-1]}",
            "D": "int32_t" if self.a == "i8" else "float",
            "CLASS": f"OpClass{'BlockScaled' * bool(self.scales)}{sparse}TensorOp",
            "SCHEDULE": f"Kernel{sparse}TmaWarpSpecialized{sms}{kind}Sm100",
            "EPILOGUE": f"TmaWarpSpecialized{sms}{kind * self.sparse}",
            "CLUSTER_M": cluster[0],
            "CLUSTER_N": cluster[1],
            "MN_MAJOR": int(self.mn_major),
            "SPARSE": int(self.sparse),
            "SCALED": int(bool(self.scales)),
        }

    def _inputs_and_formula(self, layouts):
        m, n, k = self.problem
        buffers, factors = {"D": zeros("i32" if self.a == "i8" else "fp32", m, n)}, []
        for side, element, rows in ("A", ELEMENTS[self.a], m), ("B", ELEMENTS[self.b], n):
            sparse = self.sparse and side == "A"
            buffers[side] = element.tensor(k, rows) if self.mn_major else element.tensor(rows, k // (1 + sparse))
            factor = element.values.format(side) + ".T" * self.mn_major
            if sparse:
                chunk = 2 if self.a == "tf32" else 8 if self.scales == "nv" else 4  # elements to each 4-bit index
                indices = "4:14" if self.a == "tf32" else "4:8:9:12:13:14"
                buffers["E"] = Tensor("u8", (_cosize(layouts["E"]) // chunk // 2,), f"nibbles:{indices}")
                factor = f"spread({factor}, unpack(E, 4)[offsets({layouts['E']})[:, :{k}:{chunk}] // {chunk}])"
            if self.scales:
                layout, mx = layouts[f"S{side}"], self.scales == "mx"
                dtype, init = ("u8", "randint:124:131") if mx else ("fp8e4nv", "uniform:0.25:4")
                buffers[f"S{side}"] = Tensor(dtype, (_cosize(layout),), init)
                factor = f"({factor} * {'e8m0' * mx}(S{side})[offsets({layout})[:{rows}, :{k}]])"
            factors.append(factor)
        return buffers, "D = {} @ {}.T".format(*factors)


@dataclass(frozen=True)
class CutlassUltra(Cutlass):
    """sm_103a's MXFP4 GEMM, whose instructions have K=96."""

    scales: str = "mx"
    target: str = "sm_103a"

    def _macros(self, cluster):
        sms = f"{1 + self.pair}Sm"
        return super()._macros(cluster) | {
            **dict.fromkeys(["A", "B"], "MxFp4Pair"),
            **dict.fromkeys(["ALIGN_A", "ALIGN_B"], 32),
            "SCHEDULE": f"KernelTmaWarpSpecialized{sms}BlockScaledMxNvf4UltraVs32Sm103",
            "EPILOGUE": f"NoSmemWarpSpecialized{sms}",
        }


def _cosize(layout):
    return 1 + sum((extent - 1) * stride for mode in layout for extent, stride in mode)


def _struct(parameters, maps):
    """The parameters' bytes, and what to put in place of each label and placeholder."""
    fields = []
    for offset in range(0, len(parameters), 8):
        word = parameters[offset : offset + 8]
        if word.startswith(b"map#"):
            fields.append({"offset": offset, "size": 128, **maps[word[:6].decode()]})
        elif name := PLACEHOLDERS.get(int.from_bytes(word, "little")):
            fields.append({"offset": offset, "pointer": name})
    return {"fields": fields, "struct": parameters.hex()}


WITNESSES = {
    "cutecpp_gemm_m128_1cta_inter_k": Cute("INTER"),
    "cutecpp_gemm_m128_1cta_inter_mn": Cute("INTER", "MN"),
    "cutecpp_gemm_m128_1cta_sw128_k": Cute("SW128"),
    "cutecpp_gemm_m256_2cta_sw128_k": Cute("SW128", blocks=2),
    "cutecpp_gemm_m256_2cta_own_commit": Cute("SW128", blocks=2, multicast=False),
    "cutecpp_gemm_negated_a": Cute("SW64", negated="A"),
    "cutecpp_gemm_negated_b": Cute("SW64", negated="B"),
    "cutlass_sparse_f16_2cta": Cutlass(
        "f16", "f16", (256, 64, 128), (256, 64, 256), r"mma\.sp\.cta_group::2", pair=True, sparse=True
    ),
    "cutlass_sparse_int8": Cutlass("i8", "i8", (128, 64, 128), (128, 64, 256), r"mma\.sp\S*i8", sparse=True),
    "cutlass_sparse_f16": Cutlass("f16", "f16", (128, 64, 128), (128, 64, 384), r"mma\.sp\S*f16", sparse=True),
    "cutlass_e3m2_x_e2m1": Cutlass("e3m2", "e2m1", (128, 64, 128), (128, 128, 384), "kind::f8f6f4"),
    "cutlass_tf32_mnmajor": Cutlass("tf32", "tf32", (128, 64, 32), (128, 64, 96), "kind::tf32", mn_major=True),
    "cutlass_nvfp4_2cta": Cutlass(
        "e2m1", "e2m1", (256, 256, 256), (256, 256, 512), r"cta_group::2\.kind::mxf4nvf4", pair=True, scales="nv"
    ),
    "cutlass_sparse_nvfp4": Cutlass(
        "e2m1", "e2m1", (128, 128, 256), (128, 128, 512), r"mma\.sp\S*mxf4nvf4", sparse=True, scales="nv"
    ),
    "cutlass_sparse_e4m3_2cta": Cutlass(
        "e4m3", "e4m3", (256, 64, 128), (256, 64, 384), r"mma\.sp\.cta_group::2", pair=True, sparse=True
    ),
    "cutlass_sparse_tf32": Cutlass("tf32", "tf32", (128, 64, 64), (128, 64, 192), r"mma\.sp\S*tf32", sparse=True),
    "cutlass_sparse_mxfp8": Cutlass(
        "e4m3", "e4m3", (128, 128, 256), (128, 128, 512), r"mma\.sp\S*mxf8f6f4", sparse=True, scales="mx"
    ),
    "cutlass_mxfp6_n192": Cutlass("e2m3", "e4m3", (128, 192, 128), (128, 384, 256), "kind::mxf8f6f4", scales="mx"),
    "cutlass_sm103_mxfp4_k96": CutlassUltra(
        "e2m1", "e2m1", (256, 192, 768), (256, 192, 768), r"cta_group::2\.kind::mxf4nvf4\S*block32", pair=True
    ),
    "cutlass_int8_multicast": Cutlass("i8", "i8", (64, 64, 128), (120, 120, 384), r"kind::i8", cluster=(2, 2)),
    # One tile more than the model has SMs, so that a launch is cancelled.
    "cutlass_launch_control": Cutlass("i8", "i8", (64, 32, 128), (192, 96, 128), r"get_first_ctaid\.v4"),
}
