"""A wgmma's registers, A's and the accumulator's, belong to it from wgmma.fence until its group is waited for.

9.7.15.7.1 of the PTX ISA. A copy between registers counts only as far as it changes one: the assembler removes it.
"""

from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access
from blackwell_cts.model.machine.async_result import AsyncResult
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp


def check_is_over(wgmma: Access, verb: str = "reads") -> None:
    """Report a use of this wgmma's registers by another kind of instruction, if the wgmma is still in flight."""
    if not wgmma.finished:
        text = f"{verb} a register before the end of the wgmma at {wgmma.instruction}"
        wgmma.warp.report(causes.WGMMA_IN_FLIGHT, text, other=wgmma.instruction)


def claim(warp: Warp, access: Access, registers: list[int]) -> None:
    """Give these registers to a wgmma that is being issued, and report any that were written since wgmma.fence."""
    state = warp.wgmma
    for writer in {state.written_since_fence.pop(index) for index in state.written_since_fence.keys() & registers}:
        text = f"uses a register with no wgmma.fence after its write at {writer}"
        warp.report(causes.WGMMA_FENCE, text, other=writer)
    state.users.update(dict.fromkeys(registers, access))


def watched(step: Step, written: list[int], copied: list[int] | None) -> Step:
    """Add checks to a step that writes registers which reach a wgmma. For a plain move, `copied` has its sources."""

    def watch(warp: Warp) -> object:
        state, before = warp.wgmma, warp.registers[written[0]]
        outcome = step(warp)
        after: object = warp.registers[written[0]]
        writers = [warp.instruction] if copied is None else [state.written_since_fence.get(at) for at in copied]
        writer = next(filter(None, writers), None)
        is_renaming = copied is not None and (after is before or isinstance(after, AsyncResult))
        for index in written:
            if (user := state.users.get(index)) and not is_renaming:
                check_is_over(user, "writes")
            if writer:
                state.written_since_fence[index] = writer
            else:
                state.written_since_fence.pop(index, None)
        return outcome

    return watch  # type: ignore[return-value]
