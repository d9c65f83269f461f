"""The witnesses made from `triton_kernels.py`."""

import math

from .description import FP32_SUM, NARROW_OUTPUT, TF32_INPUTS, Tensor, zeros
from .sources import triton_kernels as kernels
from .triton_compiler import Descriptor, Witness

SQUARE = {"M": 128, "N": 128, "K": 256}
SMALL_ON_SM120 = {"m": 64, "n": 32, "capability": 120}


def mma(capability):
    return r"wgmma\.mma_async" if capability == 90 else r"tcgen05\.mma"


def pointers(kernel, b_shape, formula, shows, capability=100):
    tensors = {"A": Tensor("bf16", (128, 256)), "B": Tensor("bf16", b_shape), "C": zeros("fp32", 128, 128)}
    return Witness(kernel, tensors | SQUARE | {"BK": 64}, formula, FP32_SUM, shows, capability=capability)


def tma(dtype, bk, mn_major=False, specialised=False, capability=100):
    shape, block = ((256, 128), (bk, 128)) if mn_major else ((128, 256), (128, bk))
    operand = Descriptor(Tensor(dtype, shape), block)
    arguments = {"A": operand, "B": operand, "C": Descriptor(zeros("fp32", 128, 128), (128, 128))}
    arguments |= SQUARE | {"BK": bk, "A_KM": mn_major, "B_NK": not mn_major, "WS": specialised}
    formula, tolerance = "C = A.T @ B" if mn_major else "C = A @ B.T", TF32_INPUTS if dtype == "fp32" else FP32_SUM
    shows = "setmaxnreg" if specialised else mma(capability)
    return Witness(kernels.mm_tma, arguments, formula, tolerance, shows, capability=capability)


def typed(dtype, init, result, shows):
    operand = Descriptor(Tensor(dtype, (128, 256), init), (128, 64))
    arguments = {"A": operand, "B": operand, "C": Descriptor(zeros(result, 128, 128), (128, 128)), "BK": 64}
    return Witness(kernels.mm_typed, arguments | SQUARE, "C = A.astype(float) @ B.T", 0, shows)


def warp_level(dtype, shows):
    """A witness of mma.sync. It is small, because the model executes each mma.sync by itself."""
    tensors = {"A": Tensor(dtype, (32, 128)), "B": Tensor(dtype, (128, 32)), "C": zeros("fp32", 32, 32)}
    sizes = {"M": 32, "N": 32, "K": 128, "BK": 64}
    return Witness(kernels.mm_ptr, tensors | sizes, "C = A @ B", FP32_SUM, shows, capability=120)


def scaled(a, b, shows, n=128, nvfp4=False, m=128, capability=100):
    block = 16 if nvfp4 else 32
    scales = ("fp8e4nv", "uniform:0.25:4") if nvfp4 else ("u8", "randint:124:131")
    arguments, factors = SQUARE | {"M": m, "N": n, "BK": 128, "VEC": block}, []
    for side, name, rows in ("A", a, m), ("B", b, n):
        per_byte = 2 if name == "e2m1" else 1
        dtype, init = {"e2m1": ("u8", "bytes"), "e4m3": ("fp8e4nv", "normal"), "e5m2": ("fp8e5", "normal")}[name]
        arguments[side] = Descriptor(Tensor(dtype, (rows, 256 // per_byte), init), (rows, 128 // per_byte))
        arguments[f"S{side}"] = Tensor(scales[0], (rows, 256 // block), scales[1])
        arguments |= {f"F{side}": name, f"P{side}": per_byte}
        values, scale = f"e2m1({side})" if per_byte == 2 else side, f"S{side}" if nvfp4 else f"e8m0(S{side})"
        factors.append(f"({values} * np.repeat({scale}, {block}, 1))")
    arguments["C"] = Descriptor(zeros("fp32", m, n), (m, n))
    return Witness(
        kernels.mm_scaled, arguments, "C = {} @ {}.T".format(*factors), FP32_SUM, shows, capability=capability
    )


def persistent(specialised):
    """Two blocks share six tiles, which overhang every edge."""
    m, n, k = 200, 168, 104
    a, b = Descriptor(Tensor("fp16", (m, k)), (128, 64)), Descriptor(Tensor("fp16", (n, k)), (64, 64))
    arguments = {"A": a, "B": b, "C": Descriptor(zeros("fp16", m, n), (128, 64)), "M": m, "N": n, "K": k}
    arguments |= {"BM": 128, "BN": 64, "BK": 64, "BLOCKS": 2, "WS": specialised}
    shows = "setmaxnreg" if specialised else mma(100)
    return Witness(kernels.mm_persistent, arguments, "C = A @ B.T", 1e-3, shows, grid=2)


def split_k():
    integers = "randint:-15:16"  # the blocks add in any order, and every SM must give the same bits
    operand = Descriptor(Tensor("bf16", (128, 192), integers), (128, 64))
    arguments = {
        "A": operand,
        "B": operand,
        "C": Descriptor(Tensor("fp32", (128, 128), integers), (128, 128)),
        "BK": 64,
    }
    return Witness(kernels.mm_split_k, arguments, "C = C + A @ B.T", 0, r"cp\.reduce\.async\.bulk", grid=3)


def attention(specialised=False, causal=False, capability=100):
    keys = Descriptor(Tensor("bf16", (256, 64)), (64, 64))
    arguments = {"Q": Descriptor(Tensor("bf16", (128, 64)), (128, 64)), "K": keys, "V": keys}
    arguments |= {"O": Descriptor(zeros("bf16", 128, 64), (128, 64)), "scale_log2": math.log2(math.e) / 8}
    arguments |= {"SQ": 128, "SK": 256, "D": 64, "BN": 64, "CAUSAL": causal, "WS": specialised}
    scores = "np.where(np.tri(128, 256, 128), Q @ K.T / 8, -np.inf)" if causal else "Q @ K.T / 8"
    shows = "setmaxnreg" if specialised else mma(capability)
    return Witness(
        kernels.attention, arguments, f"O = softmax({scores}) @ V", NARROW_OUTPUT, shows, capability=capability
    )


WITNESSES = {
    "triton_mm_ptr": pointers(kernels.mm_ptr, (256, 128), "C = A @ B", mma(100)),
    "triton_mm_device_desc": pointers(kernels.mm_device_desc, (128, 256), "C = A @ B.T", r"tensormap\.replace"),
    "triton_mm_tma_bf16": tma("bf16", 64),
    "triton_mm_tma_bf16_mnmajor": tma("bf16", 64, mn_major=True),
    "triton_mm_tma_bf16_sw32": tma("bf16", 16),
    "triton_mm_tma_bf16_ws": tma("bf16", 64, specialised=True),
    "triton_mm_tma_e4m3": tma("fp8e4nv", 128),
    "triton_mm_tma_e5m2_mnmajor": tma("fp8e5", 128, mn_major=True),
    "triton_mm_tma_tf32": tma("fp32", 32),
    "triton_mm_int8": typed("i8", "randint:-128:128", "i32", "kind::i8"),
    "triton_mm_fp16_result": typed("fp16", "randint:-2:3", "fp16", "pack::16b"),
    "triton_mm_mxfp8": scaled("e4m3", "e4m3", "kind::mxf8f6f4"),
    "triton_mm_mxfp8_n256": scaled("e5m2", "e4m3", "kind::mxf8f6f4", n=256),
    "triton_mm_mxfp8_x_mxfp4": scaled("e4m3", "e2m1", "kind::mxf8f6f4"),
    "triton_mm_mxfp4": scaled("e2m1", "e2m1", "kind::mxf4"),
    "triton_mm_nvfp4": scaled("e2m1", "e2m1", "kind::mxf4nvf4", nvfp4=True),
    "triton_mm_nvfp4_n256": scaled("e2m1", "e2m1", "kind::mxf4nvf4", n=256, nvfp4=True),
    "triton_sm120_mm_e4m3": warp_level("fp8e4nv", r"mma\.sync\S*e4m3"),
    "triton_sm120_mm_e5m2": warp_level("fp8e5", r"mma\.sync\S*e5m2"),
    "triton_sm120_mm_mxfp8": scaled("e5m2", "e4m3", "kind::mxf8f6f4", **SMALL_ON_SM120),
    "triton_sm120_mm_mxfp4": scaled("e2m1", "e2m1", "scale_vec::2X", **SMALL_ON_SM120),
    "triton_sm120_mm_nvfp4": scaled("e2m1", "e2m1", "scale_vec::4X", nvfp4=True, **SMALL_ON_SM120),
    "triton_mm_persistent": persistent(specialised=False),
    "triton_mm_persistent_ws": persistent(specialised=True),
    "triton_mm_split_k": split_k(),
    "triton_attn_d64": attention(),
    "triton_attn_d64_ws": attention(specialised=True),
    "triton_attn_d64_causal": attention(causal=True),
    "triton_softmax": Witness(
        kernels.softmax,
        {"X": Tensor("fp16", (3, 781)), "Y": zeros("fp32", 3, 781), "columns": 781, "BLOCK": 1024},
        "Y = softmax(X)",
        FP32_SUM,
        r"ex2\.approx",
        grid=3,
    ),
    "triton_layer_norm": Witness(
        kernels.layer_norm,
        {"X": Tensor("bf16", (8, 512)), "W": Tensor("fp32", (512,)), "Y": zeros("fp32", 8, 512), "R": 8, "N": 512},
        "Y = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 1e-5) * W",
        FP32_SUM,
        r"rsqrt\.approx",
    ),
    "triton_statistics": Witness(
        kernels.statistics,
        {"X": Tensor("i32", (256,), "randint:0:256"), "Y": zeros("i32", 4, 256), "N": 256},
        "Y = np.stack([X.cumsum(), np.sort(X), 2 * np.bincount(X, minlength=256), np.full(256, X.argmax())])",
        0,
        r"shfl\.sync\.up",
        grid=2,
    ),
    "triton_sm90_mm_ptr": pointers(kernels.mm_ptr, (256, 128), "C = A @ B", mma(90), capability=90),
    "triton_sm90_mm_tma_bf16_mnmajor": tma("bf16", 64, mn_major=True, capability=90),
    "triton_sm90_mm_tma_tf32": tma("fp32", 32, capability=90),
    "triton_sm90_attn_d64": attention(capability=90),
}
