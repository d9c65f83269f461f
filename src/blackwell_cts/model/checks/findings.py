"""Each kind of finding, with what to do about it. A finding is one misuse that the model detected."""

from typing import NamedTuple

# The hardware faults or hangs on these, or gives no defined result, so allowing one changes nothing.
FATAL = {
    "deadlock": "Check each barrier's arrival count, its expected bytes and the parity that is waited for.",
    "timeout": "Look for a loop that cannot end, or pass a longer timeout= if the kernel is only slow here.",
    "trap": "The kernel stopped itself: see the condition that leads to this line.",
    "illegal-address": "Keep the access within its buffer, or within the shared memory that the launch asks for.",
    "misaligned-address": "Align the address as the instruction requires.",
    "illegal-instruction": "Change the descriptor, shape or operand to one that the ISA allows.",
    "illegal-barrier": "Make the arrivals and bytes of each phase match what the barrier was set up for.",
    "uninitialised-barrier": "Initialise the barrier in one thread and synchronise before any other uses it.",
    "partial-warp": "Branch on a condition that is the same throughout the warp, such as the warp's index.",
    "member-mask": "Have every lane that the mask names execute this instruction with the same mask.",
    "tmem-unallocated": "Use the address that tcgen05.alloc wrote, and stay within the columns that it allocated.",
    "tmem-bad-size": "Allocate 32, 64, 128, 256 or 512 columns, and free exactly what was allocated.",
    "tmem-leak": "Free every allocation with tcgen05.dealloc before the block exits.",
}

# The hardware carries on after these, often with the right answer.
ALLOWABLE = {
    "race": "Have the first warp arrive at a barrier after its access, and the second wait there before its own.",
    "in-flight": "Wait for the operation's own completion (its mbarrier phase, group or tcgen05.wait) first.",
    "exit-in-flight": "Wait for the operation, or meet the other block at a cluster barrier, before exiting.",
    "absent-block": "Meet at a cluster barrier before the first use of another block's memory, and after the last.",
    "phase-race": "Order the wait after the phase before it, and make the next phase depend on this waiter.",
    "proxy-fence": "Put a fence.proxy between the ordinary access and the asynchronous one.",
    "wgmma-fence": 'Write the registers before wgmma.fence, and pin them there with an empty asm that takes "+r".',
    "tcgen05-fence": "Put tcgen05.fence::before_thread_sync before the hand-over and ::after_thread_sync after it.",
    "generic-address": "Add .shared::cluster to the instruction.",
    "collector-unfilled": "Fill the collector from the same matrix first, or drop the ::use or ::lastuse.",
    "tmem-load-in-flight": "Execute tcgen05.wait::ld before these cells are written again.",
    "tmem-foreign-lanes": "Warp w reaches only lanes 32*(w%4) to 32*(w%4)+31: put that lane in the address's top half.",
    "tmem-unwritten": "Wait for whatever writes these cells first, or turn accumulation off for the first MMA.",
    "smem-unwritten": "Write or zero-fill these bytes first, unless no result depends on them: 0 times NaN is NaN.",
    "tmem-growing-allocation": "Make a block's allocations in order of size, the largest first.",
    "tmem-relinquished": "Relinquish the permit only after the block's last allocation.",
    "tmem-pair-early-free": "Have both blocks meet at a cluster barrier between their last access and the free.",
}

ADVICE = FATAL | ALLOWABLE


class Cause(NamedTuple):
    """One specific cause of a kind of finding."""

    kind: str
    advice: str = ""  # if the kind's own does not fit
    library: str = ""  # a library that does this and gets right results, which makes it a warning

    @property
    def is_warning(self) -> bool:
        return bool(self.library)
