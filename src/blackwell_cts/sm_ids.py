"""Sets of SMs, by %smid, as text such as "0-76,78-131"."""

import itertools
from collections.abc import Collection

_MOST_NAMED = 12  # ranges


def to_ranges(sms: Collection[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(sms)), lambda pair: pair[1] - pair[0])
    ends = ((run[0][1], run[-1][1]) for run in (list(run) for _, run in runs))
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ends)


def from_ranges(text: str) -> set[int]:
    ends = (part.split("-") for part in text.split(",") if part)
    return {sm for pair in ends for sm in range(int(pair[0]), int(pair[-1]) + 1)}


def named(sms: Collection[int]) -> str:
    """The SMs as words for a sentence: "SM 77", or "SMs 4, 76-77"."""
    ranges = to_ranges(sms).split(",")
    more = f" and others, {len(sms)} in all" if len(ranges) > _MOST_NAMED else ""
    return f"{'SM' if len(sms) == 1 else 'SMs'} {', '.join(ranges[:_MOST_NAMED])}{more}" if sms else "no known SM"
