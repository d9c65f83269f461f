from ..entry import ITSELF, NO_EFFECT, SEVERAL_GPUS, entry

_ON_BARRIER = ".mbarrier::complete_tx::bytes"
_TO_SHARED = "<.shared::cta|.shared::cluster>.global"
_TO_GLOBAL = ".global.shared::cta"
_REDUCTION = "<.and|.or|.xor|.add|.inc|.dec|.min|.max>"
_TYPE = "<.b32|.u32|.s32|.b64|.u64|.s64|.f32|.f64|.f16|.bf16|.noftz.f16>"
_SCOPE = "<.cta|.cluster|.gpu|.sys>"
_BOXES = {f".{rank}d": f"[d, {rank}r]" for rank in range(1, 6)}
# The rank, the mode, and the operands that come before and after the barrier.
_LOAD_MODES = [
    *((rank, ".tile", box, "") for rank, box in _BOXES.items()),
    (".2d", ".tile::gather4", "[d, 5r]", ""),
    (".3d", ".im2col", "[d, 3r]", ", 1h"),
    (".3d", "<.im2col::w|.im2col::w::128>", "[d, 3r]", ", 2h"),
]
_HINT = {"L2::cache_hint": (NO_EFFECT, "it only says what L2 should evict")}
_PREFETCH = (NO_EFFECT, "a prefetch only warms a cache")
MULTIMEM = {ITSELF: (SEVERAL_GPUS, "its address stands for memory on each GPU of a multicast group")}

ENTRIES = [
    entry(
        "cp.async.bulk",
        f"{_TO_SHARED}{_ON_BARRIER} [r], [d], r, [r]",
        f".shared::cluster.global{_ON_BARRIER}.multicast::cluster [r], [d], r, [r], h",
        f"{_TO_GLOBAL}.bulk_group<.L2::cache_hint> [d], [r], r, d",
        f"{_TO_GLOBAL}.bulk_group.cp_mask [d], [r], r, h",
    ),
    entry(
        "cp.reduce.async.bulk",
        f".shared::cluster.shared::cta{_ON_BARRIER}.add.u32 [r], [r], r, [r]",
        f"{_TO_GLOBAL}.bulk_group.L2::cache_hint{_REDUCTION}{_TYPE} [d], [r], r, d",
        excused=_HINT,
    ),
    entry("cp.async.bulk.prefetch", ".L2.global.L2::cache_hint [d], r, d", excused=_HINT),
    entry(
        "cp.async.bulk.tensor",
        *(f"{rank}{_TO_SHARED}{mode}{_ON_BARRIER} [r], {box}, [r]{more}" for rank, mode, box, more in _LOAD_MODES),
        f".1d{_TO_SHARED}{_ON_BARRIER}<.cta_group::1|.cta_group::2> [r], [d, 1r], [r]",
        f".1d.shared::cluster.global{_ON_BARRIER}.multicast::cluster [r], [d, 1r], [r], h",
        f".3d{_TO_GLOBAL}<.tile|.im2col_no_offs>.bulk_group.L2::cache_hint [d, 3r], [r], d",
        f".2d{_TO_GLOBAL}.tile::scatter4.bulk_group [d, 5r], [r]",
    ),
    entry(
        "cp.reduce.async.bulk.tensor",
        *(f"{rank}{_TO_GLOBAL}{_REDUCTION}.tile.bulk_group {box}, [r]" for rank, box in _BOXES.items()),
        f".3d{_TO_GLOBAL}.add.im2col_no_offs.bulk_group.L2::cache_hint [d, 3r], [r], d",
        excused=_HINT,
    ),
    entry(
        "cp.async.bulk.prefetch.tensor",
        *(f"{rank}.L2.global{mode}.L2::cache_hint {box}{more}, d" for rank, mode, box, more in _LOAD_MODES),
        excused=_HINT | dict.fromkeys(["tile::gather4", "im2col::w", "im2col::w::128"], _PREFETCH),
    ),
    entry("cp.async.bulk.commit_group"),
    entry("cp.async.bulk.wait_group", "<|.read> 0"),
    entry(
        "prefetch.tensormap",
        "prefetch<|.const|.param>.tensormap [d]",
        excused=dict.fromkeys(["const", "param"], _PREFETCH),
    ),
    entry(
        "tensormap.replace",
        ".tile.global_address<.global|.shared::cta>.b1024.b64 [d], d",
        ".tile.global_stride.global.b1024.b64 [d], 0, d",
        ".tile<.box_dim|.global_dim|.element_stride>.global.b1024.b32 [d], 0, r",
        ".tile<.rank|.elemtype|.interleave_layout|.swizzle_mode|.swizzle_atomicity|.fill_mode>.global.b1024.b32 [d], 1",
    ),
    entry("tensormap.cp_fenceproxy", f"{_TO_GLOBAL}.tensormap::generic.release{_SCOPE}.sync.aligned [d], [r], 128"),
    entry("fence.proxy.tensormap::generic", f".release{_SCOPE}", f".acquire{_SCOPE} [d], 128"),
    entry("fence.proxy.async", "<|.global|.shared::cta|.shared::cluster>"),
    entry(
        "multimem.cp.async.bulk",
        f"{_TO_GLOBAL}.bulk_group.cp_mask [d], [r], r, h",
        f"{_TO_GLOBAL}.bulk_group [d], [r], r",
        excused=MULTIMEM,
    ),
    entry("multimem.cp.reduce.async.bulk", f"{_TO_GLOBAL}.bulk_group{_REDUCTION}{_TYPE} [d], [r], r", excused=MULTIMEM),
]
