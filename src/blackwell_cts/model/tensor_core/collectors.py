"""The collector buffers. Reuse is only a permission to skip a read, so it alters no result of a legal program."""

from blackwell_cts.model.checks import causes
from blackwell_cts.model.machine.warp import Warp


def apply(warp: Warp, buffer: str, action: str, source: int) -> None:
    """Apply an MMA's action to a collector buffer. `source` is the descriptor or address of the buffer's matrix."""
    held = warp.block.tensor_core.collectors.pop(buffer, None)
    if action in ("use", "lastuse") and held != source:
        # A GB300 is reported to read the matrix from memory again, as the model always does.
        holds = "nothing" if held is None else f"the matrix at {held:#x}"
        warp.report(causes.COLLECTOR_UNFILLED, f"collector {buffer} is reused for {source:#x}, but holds {holds}")
    if action in ("fill", "use"):
        warp.block.tensor_core.collectors[buffer] = source
