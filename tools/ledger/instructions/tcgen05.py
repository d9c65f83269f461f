from ..entry import entry

_GROUP = "<.cta_group::1|.cta_group::2>"
_KIND = "<.kind::f16|.kind::tf32|.kind::f8f6f4|.kind::i8>"
_SCALED = "<.kind::mxf8f6f4|.kind::mxf4|.kind::mxf4nvf4>.block_scale"
_VECTOR = "<.scale_vec::1X|.scale_vec::2X|.scale_vec::4X|.block16|.block32>"
_USE = "<fill|use|lastuse|discard>"
_REPEATS = [1 << power for power in range(8)]
_ONCE = {"16x64b": 1, "16x128b": 2, "16x256b": 4}  # the registers of one repeat


def _mma(name, metadata):
    return entry(
        name,
        f"{_GROUP}{_KIND} [r], d, d, {metadata}r, p",
        f".cta_group::1.kind::f16<.ashift|.collector::a::{_USE}> [r], [r], d, {metadata}r, p",
        f".cta_group::1{_SCALED}{_VECTOR} [r], d, d, {metadata}r, [r], [r], p",
    )


def _weight_stationary(name, metadata):
    return entry(name, f".cta_group::1{_KIND}<|.collector::b<0|1|2|3>::{_USE}> [r], d, d, {metadata}r, p")


ENTRIES = [
    entry("tcgen05.alloc", f"{_GROUP}.sync.aligned.shared::cta.b32 [r], r"),
    entry("tcgen05.dealloc", f"{_GROUP}.sync.aligned.b32 r, r"),
    entry("tcgen05.relinquish_alloc_permit", f"{_GROUP}.sync.aligned"),
    entry(
        "tcgen05.ld",
        *(f".sync.aligned.32x32b.x{count}.pack::16b.b32 {count}r, [r]" for count in _REPEATS),
        *(f".sync.aligned.{shape}.x1.b32 {count}r, [r]" for shape, count in _ONCE.items()),
        ".sync.aligned.16x32bx2.x1.b32 1r, [r], 1",
    ),
    entry(
        "tcgen05.ld.red",
        *(f".sync.aligned.32x32b.x{n}<.min|.max><.u32|.s32|.abs.NaN.f32> {n}r, r, [r]" for n in _REPEATS[1:]),
        ".sync.aligned.16x32bx2.x2.min.f32 2r, r, [r], 2",
    ),
    entry(
        "tcgen05.st",
        *(f".sync.aligned.32x32b.x{count}.unpack::16b.b32 [r], {count}r" for count in _REPEATS),
        *(f".sync.aligned.{shape}.x1.b32 [r], {count}r" for shape, count in _ONCE.items()),
        ".sync.aligned.16x32bx2.x1.b32 [r], 1, 1r",
    ),
    entry("tcgen05.wait::ld", ".sync.aligned"),
    entry("tcgen05.wait::st", ".sync.aligned"),
    entry(
        "tcgen05.cp",
        f"{_GROUP}<.128x256b|.4x256b|.128x128b|.64x128b.warpx2::<02_13|01_23>|.32x128b.warpx4> [r], d",
        ".cta_group::1.128x128b.b8x16<.b6x16_p32|.b4x16_p64> [r], d",
    ),
    entry("tcgen05.shift", f"{_GROUP}.down [r]"),
    _mma("tcgen05.mma", ""),
    _mma("tcgen05.mma.sp", "[r], "),
    _weight_stationary("tcgen05.mma.ws", ""),
    _weight_stationary("tcgen05.mma.ws.sp", "[r], "),
    entry("tcgen05.fence::before_thread_sync"),
    entry("tcgen05.fence::after_thread_sync"),
    entry("tcgen05.commit", f"{_GROUP}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [r], h"),
]
