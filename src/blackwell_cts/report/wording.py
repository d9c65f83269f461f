"""Small pieces of English that the reports share."""

from collections.abc import Iterable

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report.results import Case, tally


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 8) -> str:
    """The distinct names in order, or the first of them and how many more there are."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def totals(cases: Iterable[Case]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in tally(cases).items()) or "no cases"


def described(info: DeviceInfo) -> str:
    if not info.is_hardware:
        return info.product
    return f"{info.product}, {info.target}, {info.sm_count} SMs, driver {info.driver}, {info.uuid}"


def planted_note(defect: str) -> str:
    return f"PLANTED DEFECT {defect}, so this run says nothing of the hardware"


def printable(line: str) -> str:
    """The line with an escape for each character that a terminal would act on, or that XML would refuse."""
    if line.isprintable():
        return line
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
