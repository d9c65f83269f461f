from ..entry import entry

_SYNC = ".sync.aligned"
_FP8 = "<.e4m3|.e5m2>"
_NARROW = "<.e4m3|.e5m2|.e3m2|.e2m3|.e2m1>"
_INT8, _INT4 = "<.u8|.s8>", "<.u4|.s4>"
_SCALES = "r, {0, 0}, r, {0, 0}"
_FP4_SCALED = (
    "<.kind::mxf4|.kind::mxf4nvf4>.block_scale<.scale_vec::2X|.scale_vec::4X>.f32.e2m1.e2m1.f32<.ue8m0|.ue4m3>"
)
_NARROW_SCALED = f".kind::mxf8f6f4.block_scale.scale_vec::1X.f32{_NARROW}.e4m3.f32.ue8m0"
_SHARED = "<.shared|.shared::cta>"
_ROUNDING = "<|.rn|.rz|.rm|.rp>"


def _sparse_mma(name):
    return entry(
        name,
        f"{_SYNC}.m16n8k16.row.col.f32<.f16.f16|.bf16.bf16>.f32 4r, 2r, 2r, 4r, r, 0",
        f"{_SYNC}.m16n8k8.row.col.f32.tf32.tf32.f32 4r, 2r, 2r, 4r, r, 0",
        f"{_SYNC}.m16n8k32.row.col.satfinite.s32{_INT8}.s8.s32 4r, 2r, 2r, 4r, r, 0",
        f"{_SYNC}.m16n8k128.row.col.s32{_INT4}.s4.s32 4r, 4r, 4r, 4r, r, 0",
        f"{_SYNC}.m16n8k64.row.col.f32{_FP8}.e4m3.f32 4r, 4r, 4r, 4r, r, 0",
        *(
            [
                f"{_SYNC}.m16n8k64.row.col.kind::f8f6f4.f32{_NARROW}.e4m3.f32 4r, 4r, 4r, 4r, r, 0",
                f"{_SYNC}.m16n8k64.row.col{_NARROW_SCALED} 4r, 4r, 4r, 4r, r, 0, {_SCALES}",
                f"{_SYNC}.m16n8k128.row.col{_FP4_SCALED} 4r, 4r, 4r, 4r, r, 0, {_SCALES}",
            ]
            if "ordered" in name
            else []
        ),
    )


def _wgmma(name, times, metadata):
    """A sparse wgmma has `times` the K of a dense one."""
    operands = f"d, d, {metadata}p"
    return entry(
        name,
        *(
            statement
            for n in range(8, 257, 8)
            for statement in [
                f"{_SYNC}.m64n{n}k{16 * times}.f32<.f16.f16|.bf16.bf16> {n // 2}r, {operands}, 1, 1, 0, 0",
                f"{_SYNC}.m64n{n}k{8 * times}.f32.tf32.tf32 {n // 2}r, {operands}, 1, 1",
                f"{_SYNC}.m64n{n}k{32 * times}.f32{_FP8}.e4m3 {n // 2}r, {operands}, 1, 1",
            ]
        ),
        f"{_SYNC}.m64n8k{32 * times}.satfinite.s32{_INT8}.s8 4r, {operands}",
        *(
            f"{_SYNC}.m64n{n}k256.s32.b1.b1.and.popc {n // 2}r, {operands}"
            for n in [8, 24, *range(16, 257, 16)]
            if not metadata
        ),
    )


# The shapes of wmma, each with a type and the registers of A, B and C in it.
_WMMA = [
    ("<.m16n16k16|.m8n32k16|.m32n8k16>", ".f16", "8r", "8r", ".f32", "8r"),
    (".m16n16k16", ".bf16", "4r", "4r", ".f32", "8r"),
    (".m16n16k16", _INT8, "2r", "2r", ".s32", "8r"),
    (".m16n16k8", ".tf32", "4r", "4r", ".f32", "8r"),
    (".m8n8k4", ".f64", "1d", "1d", ".f64", "2d"),
    (".m8n8k32", _INT4, "1r", "1r", ".s32", "2r"),
    (".m8n8k128", ".b1", "1r", "1r", ".s32", "2r"),
]
_ACCUMULATORS = [*((shape, type, count) for shape, *_, type, count in _WMMA), (".m16n16k16", ".f16", "4r")]
_PLACED = f"{_SYNC}<.row|.col>"
_SPACE = "<.global|.shared|.shared::cta>"

ENTRIES = [
    entry(
        "mma",
        f"{_SYNC}.m8n8k4.row.col.f32.f16.f16.f32 8r, 2r, 2r, 8r",
        f"{_SYNC}.m16n8k4.row.col.f32.tf32.tf32.f32 4r, 2r, 1r, 4r",
        f"{_SYNC}.m16n8k8.row.col.f32.bf16.bf16.f32 4r, 2r, 1r, 4r",
        f"{_SYNC}.m16n8k16.row.col.f32{_FP8}.e4m3.f32 4r, 2r, 1r, 4r",
        f"{_SYNC}.m8n8k4.row.col.f64.f64.f64.f64{_ROUNDING} 2d, 1d, 1d, 2d",
        f"{_SYNC}.m8n8k16.row.col.satfinite.s32{_INT8}.s8.s32 2r, 1r, 1r, 2r",
        f"{_SYNC}.m8n8k32.row.col.s32{_INT4}.s4.s32 2r, 1r, 1r, 2r",
        f"{_SYNC}.m16n8k32.row.col.s32.s8.s8.s32 4r, 4r, 2r, 4r",
        f"{_SYNC}.m16n8k64.row.col.s32.s4.s4.s32 4r, 4r, 2r, 4r",
        f"{_SYNC}.m8n8k128.row.col.s32.b1.b1.s32<.xor|.and>.popc 2r, 1r, 1r, 2r",
        f"{_SYNC}.m16n8k128.row.col.s32.b1.b1.s32.and.popc 4r, 2r, 1r, 4r",
        f"{_SYNC}.m16n8k256.row.col.s32.b1.b1.s32.and.popc 4r, 4r, 2r, 4r",
        f"{_SYNC}.m16n8k32.row.col.kind::f8f6f4.f32{_NARROW}.e4m3.f32 4r, 4r, 2r, 4r",
        f"{_SYNC}.m16n8k32.row.col{_NARROW_SCALED} 4r, 4r, 2r, 4r, {_SCALES}",
        f"{_SYNC}.m16n8k64.row.col{_FP4_SCALED} 4r, 4r, 2r, 4r, {_SCALES}",
    ),
    _sparse_mma("mma.sp"),
    _sparse_mma("mma.sp::ordered_metadata"),
    entry(
        "ldmatrix",
        *(f"{_SYNC}.m8n8.x{count}.trans{_SHARED}.b16 {count}r, [r]" for count in (1, 2, 4)),
        f"{_SYNC}.m16n16.x1.trans.shared.b8 2r, [r]",
        f"{_SYNC}.m8n16.x1.shared.b8x16<.b6x16_p32|.b4x16_p64> 1r, [r]",
    ),
    entry(
        "stmatrix",
        *(f"{_SYNC}.m8n8.x{count}.trans{_SHARED}.b16 [r], {count}r" for count in (1, 2, 4)),
        f"{_SYNC}.m16n8.x1.trans.shared.b8 [r], 1r",
    ),
    entry("movmatrix", f"{_SYNC}.m8n8.trans.b16 r, r"),
    entry(
        "wmma.load",
        *(f".a{_PLACED}{shape}{_SPACE}{type} {a}, [d]" for shape, type, a, *_ in _WMMA),
        *(f".b{_PLACED}{shape}{_SPACE}{type} {b}, [d]" for shape, type, _, b, *_ in _WMMA),
        *(f".c{_PLACED}{shape}{_SPACE}{type} {c}, [d]" for shape, type, c in _ACCUMULATORS),
    ),
    entry("wmma.store", *(f".d{_PLACED}{shape}{_SPACE}{type} [d], {c}" for shape, type, c in _ACCUMULATORS)),
    entry(
        "wmma.mma",
        f"{_SYNC}.row.col<.m16n16k16|.m8n32k16|.m32n8k16>.f16.f32 4r, 8r, 8r, 8r",
        f"{_SYNC}.row.col<.m16n16k16.f32.bf16.bf16|.m16n16k8.f32.tf32.tf32>.f32 8r, 4r, 4r, 8r",
        f"{_SYNC}.row.col.m16n16k16.s32{_INT8}{_INT8}.s32.satfinite 8r, 2r, 2r, 8r",
        f"{_SYNC}.row.col.m8n8k4{_ROUNDING}.f64.f64.f64.f64 2d, 1d, 1d, 2d",
        f"{_SYNC}.row.col.m8n8k32.s32{_INT4}{_INT4}.s32 2r, 1r, 1r, 2r",
        f"<.xor|.and>.popc{_SYNC}.row.col.m8n8k128.s32.b1.b1.s32 2r, 1r, 1r, 2r",
    ),
    _wgmma("wgmma.mma_async", 1, ""),
    _wgmma("wgmma.mma_async.sp", 2, "r, 0, "),
    entry("wgmma.fence", _SYNC),
    entry("wgmma.commit_group", _SYNC),
    entry("wgmma.wait_group", f"{_SYNC} 0"),
]
