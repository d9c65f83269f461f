"""What a finding means to the author of a Triton or Gluon kernel, who writes neither CUDA nor PTX."""

from blackwell_cts.device.signature import Language
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.findings import ADVICE, Cause

_HAND_OVER = 'tl.atomic_xchg(sem="release") after {barrier}, and a loop on tl.atomic_cas(sem="acquire")'
_ACQUIRE = 'Read the flag with an atomic that has sem="acquire": a volatile tl.load orders nothing.'

# By cause, or failing that by kind.
_IN_BOTH: dict[Cause | str, str] = {
    "race": "The two accesses are spread over different threads of one program: put {barrier} between them.",
    causes.RACE_OF_CLUSTERS: (
        "Programs run in any order. Give each its own elements (check the masks and the offsets), use an atomic such"
        f" as tl.atomic_add, or hand over with {_HAND_OVER}."
    ),
    causes.RACE_IN_ONE_STORE: "Several elements of one store have the same address: mask them, or use an atomic.",
    causes.NOT_ACQUIRED: _ACQUIRE,
    causes.RELAXED: f"A relaxed or narrow atomic orders nothing else: hand over with {_HAND_OVER}.",
    causes.NARROW_ATOMIC: 'Give both atomics scope="gpu".',
    causes.PLAIN_LOAD_BEFORE_CAS: "Load the first value for tl.atomic_cas with volatile=True.",
    causes.BEFORE_GRID_WAIT: "The primary grid may still be running: call tl.extra.cuda.gdc_wait() before the access.",
    "illegal-address": "Mask the elements that lie outside the tensor, and check the offsets and the strides.",
    "misaligned-address": "Check each tl.multiple_of and tl.max_contiguous, and the alignment of the arguments.",
}
_IN_TRITON: dict[Cause | str, str] = {
    **dict.fromkeys(
        ("in-flight", "proxy-fence"),
        "In global memory, a descriptor's copy is not ordered with the program's other accesses: use pointers for"
        " both, or two launches. Elsewhere Triton placed the waits: try another num_stages, and tell its maintainers.",
    ),
    "deadlock": "Triton placed these barriers: try another num_stages or no warp_specialize, and tell its maintainers.",
}
_IN_GLUON: dict[Cause | str, str] = {
    causes.RACE: "Put {barrier} between the two, or hand over through an mbarrier if they are in two partitions.",
    causes.RACE_OF_BLOCKS: "Hand over between the CTAs at a cluster barrier or an mbarrier.",
    causes.IN_FLIGHT: (
        "Wait for the operation first: mbarrier.wait for a TMA load or a tcgen05 MMA, tma.store_wait for a TMA store,"
        " async_copy.wait_group for an async copy, or warpgroup_mma_wait."
    ),
    "proxy-fence": "Call fence_async_shared() between the ordinary access and the TMA copy or the MMA.",
    "tmem-unwritten": "Wait for whatever writes these cells first, or pass use_acc=False to the first tcgen05_mma.",
    "deadlock": "Check the count of each mbarrier.init, the bytes of each mbarrier.expect and the phase of each wait.",
}
_ADVICE_IN = {"cuda": {}, "triton": _IN_BOTH | _IN_TRITON, "gluon": _IN_BOTH | _IN_GLUON}
_BARRIER_IN = {"triton": "tl.debug_barrier()", "gluon": "gl.barrier()"}

# The warnings that an author can mend. Any other comes from instructions that the compiler chose.
_MENDABLE_IN = {
    "triton": {causes.PLAIN_LOAD_BEFORE_CAS},
    "gluon": {
        causes.PLAIN_LOAD_BEFORE_CAS,
        causes.CP_ASYNC_UNFENCED,
        causes.EXIT_DURING_STORE,
        causes.OVERWRITE_UNFENCED,
        causes.SMEM_UNWRITTEN,
        causes.TMEM_PARTLY_UNWRITTEN,
        causes.UNUSED_ROWS,
    },
}


def advice(cause: Cause, language: Language) -> str:
    own = _ADVICE_IN[language]
    if text := own.get(cause) or (not comes_from_lowering(cause, language) and own.get(cause.kind)):
        return text.format(barrier=_BARRIER_IN[language])
    return cause.advice or ADVICE[cause.kind]


def comes_from_lowering(cause: Cause, language: Language) -> bool:
    return language != "cuda" and cause.is_warning and cause not in _MENDABLE_IN[language]
