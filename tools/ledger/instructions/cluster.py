from ..entry import entry

_ON_BARRIER = ".shared::cluster.mbarrier::complete_tx::bytes"
_RESTRICTED = "<.acquire.sync_restrict::shared::cluster|.release.sync_restrict::shared::cta>.cluster"

ENTRIES = [
    entry("barrier.cluster.arrive", "<.release|.relaxed>.aligned"),
    entry("barrier.cluster.wait", ".acquire.aligned"),
    entry("fence.cluster", "fence<.sc|.acq_rel|.acquire|.release>.cluster", f"fence{_RESTRICTED}"),
    entry("fence.proxy.async::generic.cluster", f"fence.proxy.async::generic{_RESTRICTED}"),
    entry("mapa", ".shared::cluster.u32 r, r, r", ".u64 d, d, r"),
    entry("getctarank", ".shared::cluster.u32 r, r", ".u64 r, d"),
    entry(
        "st.async",
        f"<.weak|.cluster>{_ON_BARRIER}<.b32|.u32|.s32|.f32> [r], r, [r]",
        f"{_ON_BARRIER}<.b64|.u64|.s64|.f64> [r], d, [r]",
        f"{_ON_BARRIER}<.v2.b32 [r], 2r|.v4.b32 [r], 4r>, [r]",
        "<.release.gpu|.mmio.release.sys>.global<<.b8|.u8|.s8> [d], b|<.b16|.u16|.s16> [d], h>",
    ),
    entry(
        "red.async",
        f".relaxed.cluster{_ON_BARRIER}<.inc|.dec|.min|.max|.add|.and|.or|.xor><.u32|.s32|.b32> [r], r, [r]",
        f".relaxed.cluster{_ON_BARRIER}.add.u64 [r], d, [r]",
        "<|.mmio>.release<.gpu|.sys>.global.add<.u64|.s64> [d], d",
    ),
    entry(
        "clusterlaunchcontrol.try_cancel",
        ".async.shared::cta.mbarrier::complete_tx::bytes<|.multicast::cluster::all>.b128 [r], [r]",
    ),
    entry(
        "clusterlaunchcontrol.query_cancel",
        ".is_canceled.pred.b128 p, q",
        ".get_first_ctaid.v4.b32.b128 4r, q",
        ".get_first_ctaid::<x|y|z>.b32.b128 r, q",
    ),
    *(entry(f"%{name}", f"mov.u32 r, %{name}<.x|.y|.z>") for name in ("clusterid", "nclusterid")),
    *(entry(f"%cluster_{name}", f"mov.u32 r, %cluster_{name}<.x|.y|.z>") for name in ("ctaid", "nctaid")),
    *(entry(f"%cluster_{name}", f"mov.u32 r, %cluster_{name}") for name in ("ctarank", "nctarank")),
    entry("%is_explicit_cluster", "mov.pred p, %is_explicit_cluster"),
]
