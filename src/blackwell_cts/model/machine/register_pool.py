"""A block's pool of registers, which setmaxnreg moves between its warps: 9.7.19.5 of the PTX ISA."""

from collections.abc import Iterator

from blackwell_cts.model.machine.program import Blame, Obstacle, Wait
from blackwell_cts.model.machine.warp import Warp

_ADVICE = "Keep the sum of the warps' setmaxnreg counts within what they start with, by the launch bounds."


class RegisterPool:
    """Counts registers per thread. A block has only those that its warps start with, and an exit returns none."""

    def __init__(self, at_entry: int) -> None:
        self._at_entry = at_entry
        self._held: dict[Warp, int] = {}
        self._free = 0

    def resize(self, warp: Warp, count: int, grows: bool) -> Iterator[Wait]:
        held = self._held.get(warp, self._at_entry)
        if count != held and grows != (count > held):
            warp.fault(
                "illegal-instruction",
                f"{'raises' if grows else 'lowers'} its registers to {count}, but it has {held}",
                advice=f"Each warp starts with {self._at_entry}, as the launch bounds set: .inc goes up, .dec down.",
            )

        def obstacle() -> Obstacle:
            return Obstacle(
                f"{warp.block} cannot give a warp {count - held} more registers a thread: {self._free} are free, and"
                f" its {len(warp.block.warps)} warps started with {self._at_entry} each",
                Blame.RESOURCE,
                advice=_ADVICE,
            )

        if count - held > self._free:
            yield Wait(lambda: count - held <= self._free, lambda: f"for {count - held} more registers", obstacle)
        self._free -= count - held
        self._held[warp] = count
        warp.grid.progress += 1
