"""What others have measured on a Blackwell, as `witness` marks. None of it has been reproduced here.

Each lists the forms that it shows, as `tools/grades/forms.py` spells them, with {a,b} for either.
"""

from blackwell_cts.marks import witness

FORMS_SHOWN = {}


def measured(address, *forms):
    """`address` is a file at a commit. One with no forms shows a result, such as what a NaN does."""
    FORMS_SHOWN[address] = forms
    return witness(address)


_TX_VERIFY = "https://github.com/mlc-ai/tx-verify/blob/94a1f589ecb9493d69dc632723823d9cfe1b6bb5/"  # a B200
_PTXV = "https://github.com/meta-pytorch/ptxv/blob/9a54f14645decbef104ca47aba9725e7c68282be/"  # a GB200 and a GB300
_SF_TENSOR = "https://github.com/sf-tensor/tcgen05/blob/8fce64d82eea9d1f4bae1a42b979aae851210810/"  # a B200
_TIRX = "https://github.com/mlc-ai/TIRx-harness/blob/4f92290641071ffe300c6622c45792416d65f24c/tools/"  # a B200

_NARROW = "{e4m3,e5m2,e2m3,e3m2,e2m1}"
_SHAPES = "{32x32b,16x64b,16x128b,16x256b}"

MEASURED_ON_B200 = measured(
    _TX_VERIFY + "Tools/probes/run_all.sh",
    "TMA tile::{gather4,scatter4}, swizzle {NONE,32B,64B,128B}",
    "TMA tile::{gather4,scatter4}, fill NONE",
    "mma A in TMEM, 32-bit",
)
MEASURED_FRAGMENTS = measured(
    _TX_VERIFY + "Core/Tc/TcDataAddress.lean",
    "{ld,st} " + _SHAPES + "{, packed}",
    "ld or st " + _SHAPES + ": repeats = {1,4}",
)
MEASURED_MOVES = measured(
    _TX_VERIFY + "Core/Tc/TcCopy.lean",
    "cp {128x256b,128x128b,64x128b.warpx2::02_13,64x128b.warpx2::01_23,32x128b.warpx4,4x256b}",
    "cp swizzle {NONE,32B,64B,128B}",
    "cp expands {4,6} bits",
    "{cp,shift} cta_group::{1,2}",
    "shift: lane = {0,32}",
)
MEASURED_WS = measured(
    _TX_VERIFY + "Core/Tc/TcMmaResultLayout.lean",
    "mma {.ws dense,A in TMEM}, layout {D,E,G}",
    "mma A in TMEM, 8-bit",
)
MEASURED_ON_GB300 = measured(
    _PTXV + "probes/README.md",
    # tc_m128, tc_pair_atmem, mma_bs, mma_bs/mn, mma_scale_d and tc_collector
    "mma layout D: N = {8,256}",
    "mma A in TMEM, layout {A,B}",
    "mma A in TMEM, 8-bit",
    "mma scales: N = {8,64}",
    "mma MN-major 8-bit, swizzle {NONE,32B,64B,128B}",
    "mma scale-input-d = {1,15}",
    "mma collector::a::{fill,use,lastuse}",
    # tmem_ldred and tmem_ldred16
    "ld.red {32x32b,16x32bx2,min,max,abs,NaN,f32}",
    # tma_2cta_mcast, clc and clc3d
    "TMA cta_group::2 {multicast,signals the even CTA,signals the odd CTA}",
    "clusterlaunchcontrol.query_cancel.get_first_ctaid::{x,y,z}",
    # cvt_lp and cvt_lp_scaled
    "cvt.rn.satfinite{,.relu}.{e2m3,e3m2,e2m1}x2.f32",
    "cvt.rn{,.relu}.f16x2.{e2m3,e3m2,e2m1}x2",
    "cvt.{rz,rp}{,.satfinite}.ue8m0x2.{f32,bf16x2}",
    "cvt.rn.bf16x2.ue8m0x2",
    "cvt.rs{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32",
    "cvt.rs{,.relu}.satfinite." + _NARROW + "x4.f32",
    "cvt.rn{,.relu}.scaled::n2::ue8m0.bf16x2." + _NARROW + "x2",
)
MEASURED_K96 = measured(  # it sums up probes/mma_k96, on a GB300
    "https://github.com/meta-pytorch/ptxv/blob/034f973fe634fafc320f89c0c33bd5bec93a8576/docs/lowp.md",
    "mma K=96 scales, layout {A,D}",
    "mma K=96, swizzle {NONE,128B} with a relative LBO",
    "mma K=96 mxf4nvf4 scales {ue4m3,ue8m0}, 6 to a row",
    "mma K=96 scales of {A,B} from byte {0,2}, 6 to a row",
    "mma K=96 unequal scale selectors, 6 to a row",
    "mma K=96 scales of B in 4 columns: N = {64,128}",
    "mma K=96 scales of B in 8 columns: N = 256",
    "mma absolute LBO of A, after {32,48} bytes",
)
MEASURED_SCALAR = measured(
    _PTXV + "probes/README.md#hardware-probes-for-assumptions",
    # f32x2_norn, f32x2_ftz and bf16_ext
    "{add,sub,mul,fma}.f32x2{, .rn, .rz, .rm, .rp, .ftz}",
    "fma.f32.bf16{, .rn, .rz, .rm, .rp, .sat}",
    # fmnmx3_abs and redux_f32_paths
    "{min,max}.f32 of three{, .abs, .NaN, .ftz}",
    "redux.sync.{min,max}.f32{, .abs, .NaN, signed}",
    # ldst256, ldst256_l2 and ldg256_mask
    "{ld,st} 256-bit{, .global, .v8, .u32, .L2::evict_first, .L2::evict_last}",
    "ld.nc 256-bit{, .global, .v8, .u32}",
    # red_async and red_async_ops
    "red.async.release{, .gpu, .global, .add, .u32, .s32, .u64}",
    # s2f6_cvt
    "cvt.rn.satfinite.scaled::n2::ue8m0.bf16x2.s2f6x2",
)
MEASURED_ARITHMETIC = measured(
    _SF_TENSOR + "hardware_validation/README.md",
    "mma {f8f6f4,mxf8f6f4} {A,B} " + _NARROW,
    "mma f8f6f4 D f16",
    "mma i8 {A,B} {u8,s8}",
    "mma saturates",
    "mma mxf4 sparse",
    "mma descending indices",
    "mma {mxf8f6f4 scales scale_vec::1X,mxf4 scales scale_vec::2X}",
    "mma mxf4nvf4 scales scale_vec::{2X,4X}",
    "mma mxf4nvf4 scales ue8m0, {2,4} to a row",
)
MEASURED_F16_CELL = measured(_TIRX + "src/tirx_harness/numsim/engine-rs/src/runtime/tcgen_ops.rs")
MEASURED_LDMATRIX = measured(
    _TIRX + "tests/numsim/microtests/test_ldmatrix_b8.py",
    "ldmatrix.m16n16.{x1,x2}.trans.{b8,b8x16.b6x16_p32,b8x16.b4x16_p64}",
    "ldmatrix.m8n16.{x1,x2,x4}.b8x16.{b6x16_p32,b4x16_p64}",
)
MEASURED_STMATRIX = measured(
    "https://github.com/meta-pytorch/ptxv/blob/034f973fe634fafc320f89c0c33bd5bec93a8576/probes/stsm_b8/case.toml",
    "stmatrix.m16n8.{x1,x2,x4}.trans.b8",
)

_CVT = _TIRX + "tests/numsim/microtests/cases/ptx_cvt_"
MEASURED_CVT_TF32 = measured(_CVT + "scalar_goldens.py", "cvt.{rn,rz}.satfinite{,.relu}.tf32.f32")
MEASURED_CVT_FP8 = measured(
    _CVT + "fp8_goldens.cu",
    "cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.bf16x2",
    "cvt.rn{,.relu}{,.satfinite}.bf16x2.{e4m3,e5m2}x2",
)
MEASURED_CVT_FP4_AND_SCALED = measured(
    _CVT + "narrow_goldens.cu",
    "cvt.rn.satfinite{,.relu}.e2m1x2.{f16x2,bf16x2}",
    "cvt.rn{,.relu}{,.satfinite}.bf16x2.e2m1x2",
    "cvt.rn{,.relu}{,.satfinite}.scaled::n2::ue8m0.bf16x2.{e4m3,e5m2,e2m1}x2",
)
