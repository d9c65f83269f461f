"""Where the screen found an SM wrong."""

from dataclasses import dataclass

from blackwell_cts.sm_ids import named, to_ranges

_MOST_INSTRUCTIONS = 3


@dataclass(frozen=True)
class WrongResults:
    """One SM's wrong results in one unit. If `sms` has several, they are a cluster and at least one is at fault."""

    sms: list[int]
    unit: str
    quarters: list[int]  # SM sub-partitions (%warpid % 4); empty, like `lanes`, if the program cannot tell
    lanes: list[int]
    instructions: list[str]  # the one with the most errors first
    errors: int  # a lower bound: one wrong checksum may cover several wrong results
    results: int  # how many results those instructions gave in those lanes
    program: str  # the screen's program that first showed the error
    seed: int  # that program's seed
    came_back: bool  # whether the error recurred when that launch was repeated

    def __str__(self) -> str:
        place = [f"{'one of ' if len(self.sms) > 1 else ''}{named(self.sms)}"]
        for noun, ids in ("quarter", self.quarters), ("lane", self.lanes):
            place += [f"{noun}{'s' * (len(ids) > 1)} {to_ranges(ids)}"] if ids else []
        more = len(self.instructions) - _MOST_INSTRUCTIONS
        what = ", ".join(self.instructions[:_MOST_INSTRUCTIONS]) + (f" and {more} more" if more > 0 else "")
        return f"{', '.join(place)}: at least {self.errors:,} wrong in {self.results:,} results of {what} ({self.unit})"
