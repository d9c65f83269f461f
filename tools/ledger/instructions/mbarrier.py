from ..entry import entry

_OWN = "<.shared|.shared::cta>.b64"
_SCOPE = "<.cta|.cluster>"


def _arrival(name):
    return entry(
        name,
        f"<|.expect_tx><.release|.relaxed>{_SCOPE}<.shared|.shared::cta|.shared::cluster>.b64 _, [r], r",
        f".noComplete{_OWN} d, [r], r",
    )


def _wait(name):
    return entry(name, f".parity<.acquire|.relaxed>{_SCOPE}{_OWN} p, [r], r")


def _bytes(name):
    return entry(name, f".relaxed{_SCOPE}<.shared|.shared::cta|.shared::cluster>.b64 [r], r")


ENTRIES = [
    entry("mbarrier.init", f"{_OWN} [r], r"),
    entry("mbarrier.inval", f"{_OWN} [r]"),
    _bytes("mbarrier.expect_tx"),
    _bytes("mbarrier.complete_tx"),
    _arrival("mbarrier.arrive"),
    _arrival("mbarrier.arrive_drop"),
    _wait("mbarrier.test_wait"),
    _wait("mbarrier.try_wait"),
    entry("mbarrier.pending_count", ".b64 r, d"),
    entry("cp.async.mbarrier.arrive", f"<|.noinc>{_OWN} [r]"),
    entry("fence.mbarrier_init", ".release.cluster"),
]
