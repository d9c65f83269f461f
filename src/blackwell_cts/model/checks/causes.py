"""The causes of findings that do not stop a kernel. A cause that names a library is only a warning."""

from blackwell_cts.model.checks.findings import Cause

# Races

RACE = Cause("race")
RACE_OF_BLOCKS = Cause(
    "race", "A block's own barriers do not order another block: hand over at a cluster barrier or an mbarrier."
)
RACE_OF_CLUSTERS = Cause(
    "race",
    "Between clusters, only a release and an acquire of one flag order accesses, both at .gpu scope: __threadfence()"
    " before the flag is written and after it is read, with the block's other threads held by __syncthreads().",
)
NOT_ACQUIRED = Cause(
    "race", "The flag is released but not acquired: read it with .acquire.gpu, or put __threadfence() after the read."
)
BEFORE_GRID_WAIT = Cause(
    "race", "The primary grid may still be running: execute griddepcontrol.wait before the dependent grid's access."
)
NON_COHERENT_LOAD = Cause(
    "race",
    "ld.global.nc takes the memory to be constant, so ptxas may move it above griddepcontrol.wait. Read what the"
    " primary grid writes with a plain load: with no __ldg(), and through a pointer that is not __restrict__.",
)
RACE_OF_LANES = Cause("race", "Lanes do not run in lockstep, even with volatile: put __syncwarp() between the two.")
RACE_PAST_A_SHUFFLE = Cause("race", "A shuffle or a vote orders no memory: put __syncwarp() between the two.")
RACE_IN_ONE_STORE = Cause("race", "Let one lane store, give each its own address, or use an atomic.")
REPLICAS_DIFFER = Cause(
    "race", "Threads that hold one element may have rounded it differently: try enable_fp_fusion=False.", "Triton"
)
LANE_NOT_RELEASED = Cause(
    "race", "A lane signals only for itself: put __syncwarp() between the other lanes' accesses and its signal."
)
LANE_NOT_ACQUIRED = Cause("race", "Only some lanes waited: have them all wait, or put __syncwarp() after the wait.")
RELAXED = Cause(
    "race",
    "The synchronisation between them is relaxed or too narrow: give it .release and .acquire, or a fence on each"
    " side, with a scope that holds both threads.",
)
RELAXED_AFTER_ALLOC = Cause("race", "The barrier after tcgen05.alloc is relaxed: give it .release.", "DeepGEMM")
PLAIN_LOAD_BEFORE_CAS = Cause("race", "Load the first value for atom.cas with .relaxed or volatile.", "PyTorch")
UNUSED_LOAD = Cause("race", "The threads that race drop what they load: let only those that store it load.", "Triton")
NARROW_ATOMIC = Cause("race", "Give both accesses a scope that holds both threads, such as .gpu.")
NARROW_MBARRIER = Cause(
    "race", "Give the arrival .release.cluster and the wait .acquire.cluster: the default is .cta.", "CUTLASS"
)

# Asynchronous operations

IN_FLIGHT = Cause("in-flight")
WAITED_ELSEWHERE = Cause(
    "in-flight", "Only the thread that started the operation waits for it: synchronise with that thread after its wait."
)
COMPLETION_NOT_ACQUIRED = Cause("in-flight", LANE_NOT_ACQUIRED.advice)
MAP_IN_FLIGHT = Cause("in-flight", "Wait for every copy that uses a tensor map before editing it, or edit another.")
NOT_PIPELINED = Cause("in-flight", "The ISA does not keep this pair in order: commit and wait between them.", "CUTLASS")
UNUSED_ROWS = Cause(
    "in-flight", "These rows of A give rows of D that nothing reads. That is safe only while nothing does.", "DeepGEMM"
)
_UNUSED_VALUES = "Nothing uses the values that were loaded. Skip the load, or make sure that nothing ever does."
UNUSED_LOAD_IN_FLIGHT = Cause("in-flight", _UNUSED_VALUES, "Triton")
WGMMA_IN_FLIGHT = Cause("in-flight", "Leave a wgmma's registers alone until wgmma.wait_group has covered its group.")
WGMMA_FENCE = Cause("wgmma-fence")
EXIT_IN_FLIGHT = Cause("exit-in-flight")
EXIT_DURING_STORE = Cause("exit-in-flight", "Execute cp.async.bulk.wait_group.read before exiting.", "CUTLASS")
ABSENT_BLOCK = Cause("absent-block")
ABSENT_PEER = Cause("absent-block", "Meet at a cluster barrier before tcgen05.alloc.cta_group::2.", "CUTLASS")
PHASE_RACE = Cause("phase-race")

# Proxies

PROXY_FENCE = Cause("proxy-fence", "Execute fence.proxy.async for that state space after the write, then hand over.")
CP_ASYNC_UNFENCED = Cause("proxy-fence", "Execute fence.proxy.async between the copy's end and the MMA.", "CUTLASS")
OVERWRITE_UNFENCED = Cause("proxy-fence", library="Triton")
INIT_UNFENCED = Cause("proxy-fence", "Put fence.mbarrier_init or fence.proxy.async after mbarrier.init.", "Triton")
MAP_NOT_RELEASED = Cause(
    "proxy-fence", "Execute fence.proxy.tensormap::generic.release.gpu after the edit, and before the acquire."
)
COPIED_MAP_NOT_RELEASED = Cause("proxy-fence", MAP_NOT_RELEASED.advice, "Transformer Engine")
_ACQUIRE_MAP = "Execute fence.proxy.tensormap::generic.acquire.gpu on this address in each block that uses the map."
MAP_NOT_ACQUIRED = Cause("proxy-fence", _ACQUIRE_MAP)
HOST_MAP_NOT_ACQUIRED = Cause("proxy-fence", _ACQUIRE_MAP, "Mirage")

# Shared and tensor memory

SMEM_UNWRITTEN = Cause("smem-unwritten", library="DeepGEMM")
TCGEN05_FENCE = Cause("tcgen05-fence", library="Triton")
LOAD_IN_FLIGHT = Cause("tmem-load-in-flight")
LOAD_NOT_AWAITED = Cause("tmem-load-in-flight", library="CUTLASS")
FOREIGN_LANES = Cause("tmem-foreign-lanes")
NO_LANE_BITS = Cause("tmem-foreign-lanes", library="DeepGEMM")
PAIR_LANE_BITS = Cause("tmem-foreign-lanes", "Each block of a pair has lanes 0 to 127 of its own.", "learn-cuda")
TMEM_UNWRITTEN = Cause("tmem-unwritten")
UNUSED_LOAD_OF_UNWRITTEN = Cause("tmem-unwritten", _UNUSED_VALUES, "Triton")
TMEM_PARTLY_UNWRITTEN = Cause("tmem-unwritten", "Load only the cells that were written, or use no others.", "DeepGEMM")
GROWING_ALLOCATION = Cause("tmem-growing-allocation")
RELINQUISHED = Cause("tmem-relinquished")
PAIR_EARLY_FREE = Cause("tmem-pair-early-free")
COLLECTOR_UNFILLED = Cause("collector-unfilled")
SHARED_AS_GENERIC = Cause("generic-address", library="Triton")
