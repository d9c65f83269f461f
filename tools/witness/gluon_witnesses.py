"""The witnesses made from `gluon_kernels.py`."""

from triton.experimental.gluon.language import NVMMASharedLayout
from triton.experimental.gluon.language.nvidia.blackwell import TensorMemoryLayout

from .description import FP32_SUM, ITEM_BYTES, Tensor, zeros
from .sources import gluon_kernels as kernels
from .triton_compiler import Descriptor, Witness

SPLIT_ROWS, SPLIT_COLUMNS, SAME_IN_BOTH = [[1, 0]], [[0, 1]], [[0, 0]]  # how two blocks share a matrix


def mapped(tensor, swizzle, block=None, blocks=(), corners=None):
    layout = NVMMASharedLayout(swizzle, 8 * ITEM_BYTES[tensor.dtype], cga_layout=list(blocks))
    return Descriptor(tensor, block or tensor.shape, layout, corners)


def round_trip(store, load, m=128, dtype="fp32", column_stride=1, shows=None):
    arguments = {"X": Tensor(dtype, (m, 32)), "Y": zeros(dtype, m, 32), "M": m, "N": 32, "ST": store, "LD": load}
    arguments["TL"] = TensorMemoryLayout((m, 32), column_stride)
    return Witness(kernels.tmem_roundtrip, arguments, "Y = X", 0, shows or rf"(?s)st\.sync\.aligned\.{store}.*{load}")


def both_ways(shape, n, shows):
    arguments = {"X": Tensor("i32", (64, n), "randint:0:1000000"), "Y": zeros("i32", 64, n), "M": 64, "N": n}
    arguments |= {"TL": TensorMemoryLayout((64, n), 1), "SHAPE": shape}
    return Witness(kernels.tmem_both_ways, arguments, f"Y = X + np.arange({n})", 0, shows)


def shared_sms(blocks=300):
    arguments = {"X": Tensor("fp32", (blocks, 256)), "Y": zeros("fp32", blocks, 256)}
    arguments["TL"] = TensorMemoryLayout((128, 2), 1)
    return Witness(kernels.tmem_of_each_block, arguments, "Y = X", 0, r"tcgen05\.alloc", grid=blocks)


def row_extreme():
    arguments = {"X": Tensor("fp32", (128, 64)), "Y": zeros("fp32", 128, 64), "M": 128, "N": 64}
    arguments["TL"] = TensorMemoryLayout((128, 64), 1)
    formula = "Y = X - abs(X).max(1, keepdims=True)"
    return Witness(kernels.tmem_row_extreme, arguments, formula, 1e-7, r"ld\.red\S*abs", capability=103)


def copy(swizzle):
    arguments = {"X": mapped(Tensor("fp32", (128, 32)), swizzle), "Y": zeros("fp32", 128, 32), "M": 128, "N": 32}
    return Witness(kernels.tmem_copy, arguments, "Y = X", 0, r"tcgen05\.cp\S*128x256b")


def tma_load(swizzle):
    arguments = {"X": mapped(Tensor("bf16", (40, 72)), swizzle, (32, 64)), "Y": zeros("bf16", 32, 64)}
    arguments |= {"r0": 16, "c0": 16, "M": 32, "N": 64}
    return Witness(
        kernels.tma_to_regs, arguments, "Y = np.pad(X, ((0, 64), (0, 64)))[16:48, 16:80]", 0, r"bulk\.tensor"
    )


def mma(m, n=64, swizzle=128, a_in_tmem=False, pair=False, multicast=False, shows=r"tcgen05\.mma"):
    blocks = 2 if pair or multicast else 1
    rows, b_blocks = SPLIT_ROWS * (blocks - 1), SPLIT_COLUMNS * pair + SAME_IN_BOTH * multicast
    arguments = {
        "A": mapped(Tensor("bf16", (m, 64)), swizzle, blocks=rows),
        "B": mapped(Tensor("bf16", (64, n)), swizzle, blocks=b_blocks),
        "C": zeros("fp32", m, n),
        "TL": TensorMemoryLayout((m // blocks, n), 1, rows, two_ctas=pair),
    }
    arguments |= {"M": m, "N": n, "K": 64, "A_TMEM": a_in_tmem, "MULTICAST": multicast}
    return Witness(kernels.mma, arguments, "C = A @ B", FP32_SUM, shows, options={"num_ctas": blocks})


def transposed(m, n, pair=False, swizzle=64):
    rows = SPLIT_ROWS * pair
    arguments = {
        "A": mapped(Tensor("bf16", (64, m)), swizzle, blocks=SPLIT_COLUMNS * pair),
        "B": mapped(Tensor("bf16", (n, 64)), 128, blocks=rows),
        "C": zeros("fp32", m, n),
        "TL": TensorMemoryLayout((m // (1 + pair), n), 1, rows, two_ctas=pair),
    }
    arguments |= {"M": m, "N": n}
    shows, options = rf"mma\.cta_group::{1 + pair}", {"num_ctas": 1 + pair}
    return Witness(kernels.mma_transposed, arguments, "C = A.T @ B.T", FP32_SUM, shows, options=options)


def scales(rows, count):
    return Tensor("u8", (rows, count), "randint:124:131")


def scaled_formula(a="A", b="B"):
    return f"C = ({a} * np.repeat(e8m0(SA), 32, 1)) @ ({b} * np.repeat(e8m0(SB), 32, 1)).T"


def copied_scales():
    operand = mapped(Tensor("fp8e4nv", (128, 128)), 128)
    arguments = {"A": operand, "B": operand, "SA": scales(128, 4), "SB": scales(128, 4), "C": zeros("fp32", 128, 128)}
    arguments |= {"K": 128, "VEC": 32, "F": "e4m3"}
    return Witness(kernels.mma_scaled_cp, arguments, scaled_formula(), FP32_SUM, r"warpx4")


def scaled(a, b, shows, n=128, pair=False, a_in_tmem=False):
    m, rows = 256 if pair else 128, SPLIT_ROWS * pair

    def operand(name, count):
        tensor = Tensor("u8", (count, 64), "bytes") if name == "e2m1" else Tensor("fp8e4nv", (count, 128))
        return mapped(tensor, tensor.shape[1], blocks=rows)

    arguments = {"A": operand(a, m), "B": operand(b, n), "SA": scales(m, 4), "SB": scales(n, 4)}
    arguments |= {"C": zeros("fp32", m, n), "M": m, "N": n, "S": 4, "FA": a, "FB": b}
    arguments["TL"] = TensorMemoryLayout((128, n), 1, rows, two_ctas=pair)
    a_layout = TensorMemoryLayout(arguments["A"].block, 1)
    arguments["A_TMEM"] = a_layout if a_in_tmem else None
    formula = scaled_formula("e2m1(A)" if a == "e2m1" else "A", "e2m1(B)" if b == "e2m1" else "B")
    return Witness(kernels.mma_scaled, arguments, formula, FP32_SUM, shows, options={"num_ctas": 1 + pair})


def gather_scatter():
    rows = Tensor("i32", (32,), "distinct:64")
    x, y = mapped(Tensor("bf16", (64, 64)), 128, (1, 64)), mapped(zeros("bf16", 64, 64), 128, (1, 64))
    arguments = {"X": x, "Y": y, "SRC": rows, "DST": rows, "R": 32, "N": 64}
    return Witness(kernels.gather_scatter, arguments, "Y[DST] = X[SRC]", 0, "(?s)gather4.*scatter4")


def im2col(capability):
    images = mapped(Tensor("fp16", (3, 5, 6, 32)), 64, (64, 32), corners=([-1, -1], [-1, -1]))
    arguments = {"X": images, "Y": zeros("fp16", 64, 32), "dh": 2, "dw": 0, "P": 64, "C": 32}
    formula = "Y = np.pad(X, ((0, 0), (1, 1), (1, 1), (0, 0)))[:, 2:7, 0:6].reshape(-1, 32)[:64]"
    return Witness(kernels.im2col, arguments, formula, 0, r"\.im2col\.", capability=capability)


def tma_reduce():
    values = Tensor("i32", (32, 32), "randint:-99:99")
    arguments = {"X": values, "Y": mapped(values, 128), "M": 32, "N": 32}
    return Witness(kernels.tma_reduce, arguments, "Y = np.maximum(X, Y)", 0, r"cp\.reduce\.async\.bulk\S*max")


def steal_work():
    arguments = {"X": Tensor("i32", (200, 128), "randint:1:99"), "Y": zeros("i32", 200, 128), "N": 128}
    return Witness(kernels.steal_work, arguments, "Y = X", 0, r"clusterlaunchcontrol\.try_cancel", grid=200)


A_IN_TMEM = r"tcgen05\.mma\S* \[[^]]*\], \["

WITNESSES = {
    "gluon_tmem_st16x128b_ld32x32b": round_trip("16x128b", "32x32b"),
    "gluon_tmem_st16x256b_ld32x32b": round_trip("16x256b", "32x32b"),
    "gluon_tmem_st32x32b_ld16x128b": round_trip("32x32b", "16x128b"),
    "gluon_tmem_st32x32b_ld16x64b": round_trip("32x32b", "16x64b"),
    "gluon_tmem_m64_st16x128b_ld16x32bx2": round_trip("16x128b", "32x32b", m=64, shows="16x32bx2"),
    "gluon_tmem_f16_unpacked": round_trip("32x32b", "32x32b", dtype="fp16", column_stride=2, shows="unpack::16b"),
    "gluon_tmem_f16_unpacked_st16x256b": round_trip("16x256b", "32x32b", dtype="fp16", column_stride=2),
    "gluon_tmem_f16_unpacked_m64": round_trip("16x64b", "32x32b", 64, "fp16", 2, shows=r"16x32bx2\S*pack::16b"),
    "gluon_tmem_f16_unpacked_m64_st16x32bx2": round_trip("32x32b", "16x64b", 64, "fp16", 2, shows=r"bx2\S*unpack"),
    "gluon_tmem_widest_16x64b": both_ways("16x64b", 256, r"16x64b\.x128"),
    "gluon_tmem_widest_16x128b": both_ways("16x128b", 256, r"16x128b\.x64"),
    "gluon_tmem_widest_16x256b": both_ways("16x256b", 256, r"16x256b\.x32"),
    "gluon_tmem_narrowest_16x32bx2": both_ways("16x64b", 2, r"16x32bx2\.x1\."),
    "gluon_tmem_shared_sms": shared_sms(),
    "gluon_sm103_ld_red": row_extreme(),
    "gluon_tcgen05_cp_sw32": copy(32),
    "gluon_tcgen05_cp_sw64": copy(64),
    "gluon_tcgen05_cp_sw128": copy(128),
    "gluon_tma_load_sw0": tma_load(0),
    "gluon_tma_load_sw32": tma_load(32),
    "gluon_tma_load_sw128": tma_load(128),
    "gluon_tma_reduce_max": tma_reduce(),
    "gluon_gather4_scatter4": gather_scatter(),
    "gluon_im2col": im2col(100),
    "gluon_sm90_im2col": im2col(90),
    "gluon_cluster_launch_control": steal_work(),
    "gluon_mma_m64": mma(64),
    "gluon_mma_m128_sw32": mma(128, swizzle=32),
    "gluon_mma_m128_sw128": mma(128),
    "gluon_mma_a_in_tmem": mma(128, a_in_tmem=True, shows=A_IN_TMEM),
    "gluon_mma_m64_a_in_tmem": mma(64, a_in_tmem=True, shows=A_IN_TMEM),
    "gluon_mma_multicast": mma(256, multicast=True, shows="multicast::cluster"),
    "gluon_mma_2cta_m128": mma(128, 128, pair=True, shows=r"mma\.cta_group::2"),
    "gluon_mma_2cta_m256": mma(256, 128, pair=True, shows=r"mma\.cta_group::2"),
    "gluon_mma_transposed_m64_n8": transposed(64, 8),
    "gluon_mma_transposed_m64_n256": transposed(64, 256),
    "gluon_mma_transposed_2cta_m128_n16": transposed(128, 16, pair=True),
    "gluon_mma_transposed_2cta_m128_n256": transposed(128, 256, pair=True),
    "gluon_mma_transposed_2cta_m256_n16": transposed(256, 16, pair=True),
    "gluon_mma_mxfp8_cp_scales": copied_scales(),
    "gluon_mma_mxfp8_2cta": scaled("e4m3", "e4m3", r"mma\.cta_group::2\.kind::mxf8f6f4", n=256, pair=True),
    "gluon_mma_mxfp4_2cta": scaled("e2m1", "e2m1", r"mma\.cta_group::2\.kind::mxf4", pair=True),
    "gluon_mma_mxfp4_a_in_tmem": scaled("e2m1", "e2m1", A_IN_TMEM, a_in_tmem=True),
}
