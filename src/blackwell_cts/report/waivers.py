"""Waivers: the user's list of known failures. A waived case still runs, and is counted separately."""

import difflib
import fnmatch
import json
import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blackwell_cts.arch import TARGETS
from blackwell_cts.device import DeviceInfo
from blackwell_cts.report.results import Outcome, Run, without_device
from blackwell_cts.report.wording import counted, listed

VERSION = 1
_MOST_BYTES = 1 << 20
# tomllib's time and memory grow with the square of the number of parts in a dotted key. A waiver's keys have one.
_LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""")


class WaiverError(ValueError):
    """The file cannot be used. The message names it and the entry."""


@dataclass(frozen=True)
class Waiver:
    number: int  # its place in the file, from 1
    cases: list[str]
    targets: list[str]  # here and for `drivers`, none means all
    drivers: list[str]
    reason: str
    link: str

    def __str__(self) -> str:
        return f"Waiver {self.number} ({listed(self.cases, most=2)})"

    def holds_for(self, device: DeviceInfo) -> bool:
        branches = [pattern for driver in self.drivers for pattern in (driver, f"{driver}.*")]  # "580" is all of 580
        return device.target in (self.targets or TARGETS) and _matches(device.driver, branches or ["*"])

    def covers(self, node_id: str, device: DeviceInfo) -> bool:
        case_id = without_device(node_id, device.name)
        spellings = (node_id, case_id, case_id.partition("[")[0], case_id.partition("::")[0])
        return self.holds_for(device) and any(_matches(spelling, self.cases) for spelling in spellings)


def read_waivers(path: Path) -> list[Waiver]:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise WaiverError("it is over 1 MiB, which is too large for a list of waivers")
        # Windows saves with a byte-order mark, or as UTF-16.
        text = data.decode(json.detect_encoding(data), errors="replace")
        if key := _LONG_DOTTED_KEY.search(text):
            line = text.count("\n", 0, key.start()) + 1
            raise WaiverError(f"line {line} joins more than 16 names with dots, which no waiver does")
        return _waivers(tomllib.loads(text))
    except OSError as error:
        raise WaiverError(f"{path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise WaiverError(f"{path}: it is not TOML: {error}") from None
    except RecursionError:
        raise WaiverError(f"{path}: it is nested too deeply to be a list of waivers") from None
    except ValueError as error:  # ours, and Python's for a number of thousands of digits
        raise WaiverError(f"{path}: {error}") from None


def review(waivers: Sequence[Waiver], run: Run) -> Iterator[str]:
    """A line for each waiver that this run did not need, in whole or in part."""
    for waiver in waivers:
        devices = [device for device in run.devices if waiver.holds_for(device.info)]
        covered = [case for device in devices for case in device.cases if waiver.covers(case.node_id, device.info)]
        passed = [case.node_id for case in covered if case.outcome == Outcome.PASSED]
        if not devices:
            yield f"{waiver} matches nothing: it is for other targets or drivers"
        elif not covered:
            yield f"{waiver} matches nothing: no selected case has such an id"
        elif passed:
            yield f"{waiver} covers {counted(len(passed), 'case')} that passed: {listed(passed, most=2)}"
        elif all(case.outcome == Outcome.SKIPPED for case in covered):
            yield f"{waiver} matches nothing that ran: its cases were skipped"


def _matches(text: str, patterns: Sequence[str]) -> bool:
    """Whether a shell-style pattern matches. Brackets in patterns are literal, because ids are full of them."""
    return any(fnmatch.fnmatchcase(text, pattern.replace("[", "[[]")) for pattern in patterns)


def _waivers(document: dict[str, Any]) -> list[Waiver]:
    _check_known(document, ("version", "waiver"), "top-level key", "; each entry starts with [[waiver]]")
    if (version := document.get("version", VERSION)) != VERSION:
        raise WaiverError(f"its version is {version!r}, but this blackwell-cts reads version {VERSION}")
    entries = document.get("waiver", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise WaiverError("each entry starts with [[waiver]], in double brackets")
    return [_waiver(number, entry) for number, entry in enumerate(entries, 1)]


def _waiver(number: int, entry: dict[str, Any]) -> Waiver:
    try:
        _check_known(entry, ("cases", "targets", "drivers", "reason", "link"), "key")
        for key in ("cases", "reason"):
            if key not in entry:
                raise WaiverError(f"it has no `{key}`")
        cases, targets, drivers, reason, link = (
            _texts(entry, key) for key in ("cases", "targets", "drivers", "reason", "link")
        )
        _check_known(targets, TARGETS, "target")
        for driver in drivers:
            if not re.fullmatch(r"[0-9.*]+", driver):
                raise WaiverError(f'driver {driver!r} is not a version such as "580.65.06", "580" or "58*"')
    except WaiverError as error:
        name = f" (cases = {entry['cases']!r})" if "cases" in entry else ""
        raise WaiverError(f"waiver {number}{name}: {error}") from None
    return Waiver(number, cases, targets, drivers, " ".join(" ".join(reason).split()), " ".join(link))


def _texts(entry: dict[str, Any], key: str) -> list[str]:
    if key not in entry:
        return []
    texts = entry[key] if isinstance(entry[key], list) else [entry[key]]
    if not all(isinstance(text, str) for text in texts):
        raise WaiverError(f"`{key}` takes text in quotes, or a list of such, not {entry[key]!r}")
    if not texts or not all(text.strip() for text in texts):
        raise WaiverError(f"`{key}` is empty")
    return [text.strip() for text in texts]


def _check_known(names: Collection[str], known: Sequence[str], what: str, hint: str = "") -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
            advice = f"did you mean {close[0]!r}?" if close else f"the known ones are {', '.join(known)}{hint}"
            raise WaiverError(f"unknown {what} {name!r}: {advice}")
