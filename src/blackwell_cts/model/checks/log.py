"""The distinct findings of one launch, and which of them the user allows."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, Protocol, TypeAlias

from blackwell_cts.device.signature import Language
from blackwell_cts.errors import Finding, KernelFault, KernelWarning
from blackwell_cts.model.checks import languages
from blackwell_cts.model.checks.findings import ADVICE, ALLOWABLE, Cause

Text: TypeAlias = str | Callable[[], str]  # a function is called only for a finding that is new

_ALLOWANCE = re.compile(r"([^@]*)(?:@(.+):([0-9]+))?")
_FINDINGS_SHOWN = 8
_PLACES_SHOWN = 4


class Site(Protocol):
    """An instruction. Its `str` says where it is and quotes that line."""

    @property
    def lines(self) -> tuple[tuple[str, int], ...]:
        """The path and number of each source line in the instruction's call chain."""

    @property
    def place(self) -> str:
        """The line of that chain that the kernel's author wrote, as `allow` spells it."""


class Allowance:
    """One item of `allow`: a kind of finding, anywhere or at one source line."""

    def __init__(self, text: str) -> None:
        if not (found := _ALLOWANCE.fullmatch(text)):
            raise ValueError(f"cannot allow {text!r}: name a kind, or a kind and a line, as in 'race@kernel.cuh:229'")
        self.text, self._kind, self._file, self._line = text, found[1], found[2], int(found[3] or 0)
        if self._kind not in ADVICE:
            raise ValueError(f"no finding is named {self._kind}; the names are {', '.join(ADVICE)}")

    def covers(self, kind: str, sites: Iterable[Site]) -> bool:
        if kind != self._kind or kind not in ALLOWABLE:
            return False
        lines = (line for site in sites for line in site.lines)
        return not self._file or any(
            number == self._line and (path == self._file or path.endswith(f"/{self._file}")) for path, number in lines
        )


def message(who: object, at: Site, text: str, advice: str) -> str:
    return f"{who} at {at}\n{text}\n{advice}".replace("\n", "\n  ")


class _Entry(NamedTuple):
    turn: int  # in the order in which the findings were met
    finding: Finding
    cause: Cause
    place: str


class FindingLog:
    """Two findings are the same if they have one cause and the same source lines, in either order."""

    def __init__(self, strict: bool, allow: Collection[str], language: Language) -> None:
        self.strict, self.language = strict, language
        self.allowed: Counter[str] = Counter()  # how often each item of `allow` let a finding pass
        self._allowances = [Allowance(text) for text in sorted(allow)]
        self._seen: dict[object, Finding | Allowance] = {}  # by instructions, and by their lines
        self._entries: list[_Entry] = []
        self._turns = itertools.count()
        self._sms: set[int] = set()
        self._stop: KernelFault | None = None  # the latest fault that stopped a cluster

    def advice(self, cause: Cause) -> str:
        return languages.advice(cause, self.language)

    def in_original_order(self, report: Callable[[], None]) -> Callable[[], None]:
        """Wrap a report that will be made later, so that its finding is listed as if it had been made now."""
        turn = next(self._turns)

        def backdated() -> None:
            count = len(self._entries)
            report()
            if len(self._entries) > count:
                bisect.insort(self._entries, self._entries.pop()._replace(turn=turn))

        return backdated

    def report(self, who: object, sm: int, cause: Cause, text: Text, at: Site, other: Site | None) -> None:
        if not (entry := self._seen.get((cause, at, other))):
            sites = [at, other] if other else [at]
            key = cause, frozenset(site.lines for site in sites)
            entry = self._seen.get(key) or next((it for it in self._allowances if it.covers(cause.kind, sites)), None)
            if not entry:
                said = message(who, at, text if isinstance(text, str) else text(), self.advice(cause))
                entry = Finding(cause.kind, said, cause.is_warning and not self.strict, count=0)
                self._entries.append(_Entry(next(self._turns), entry, cause, at.place))
            self._seen[key] = self._seen[cause, at, other] = entry
        if isinstance(entry, Allowance):
            self.allowed[entry.text] += 1
            return
        entry.count += 1
        if not entry.is_warning:
            self._sms.add(sm)

    def stop(self, fault: KernelFault) -> None:
        """Note a fault that stops its cluster. Other copies of the kernel tend to repeat it, and are only counted."""
        self._sms.update(fault.sms)
        self._stop = fault
        if same := next((it for _, it, _, place in self._entries if it.kind == fault.kind and not place), None):
            same.count += 1
            return
        self._entries.append(_Entry(next(self._turns), Finding(fault.kind, fault.message), Cause(fault.kind), ""))

    def fault(self) -> KernelFault | None:
        """One fault that lists every finding, or None if all are warnings. Those that fault in any mode come first."""
        findings = [entry.finding for entry in sorted(self._entries, key=lambda entry: entry.cause.is_warning)]
        faults = [finding for finding in findings if not finding.is_warning]
        if not faults:
            return None
        first, *others = faults[:_FINDINGS_SHOWN]
        parts = [first.message, *map(str, others)]
        if hidden := len(findings) - len(parts):
            parts.append(f"The fault's `findings` has {hidden} more, of which {len(findings) - len(faults)} only warn.")
        if self._stop and set(self._stop.sms) == self._sms:
            return self._stop.restated(first.kind, "\n".join(parts), findings)
        return KernelFault(first.kind, "\n".join(parts), self._sms, findings)

    def warning_of_lowering(self) -> KernelWarning | None:
        """One warning for all the findings that come from Triton's lowering, which a kernel's author cannot fix."""
        kinds = {it.cause.kind: None for it in self._entries if languages.comes_from_lowering(it.cause, self.language)}
        if not kinds:
            return None
        text = (
            f"Triton's own lowering breaks the letter of the PTX ISA ({', '.join(kinds)}), which a kernel's author"
            " cannot mend. This is said once in a run; strict mode shows each place."
        )
        return KernelWarning(next(iter(kinds)), text)

    def warnings(self) -> list[KernelWarning]:
        """One warning for each remaining cause. It describes the first finding, and lists where the others are."""
        by_cause: dict[Cause, list[tuple[Finding, str]]] = {}
        for _, finding, cause, place in self._entries:
            if not languages.comes_from_lowering(cause, self.language):
                by_cause.setdefault(cause, []).append((finding, place))
        warnings = []
        for cause, ((first, own), *others) in by_cause.items():
            text = f"{first.message}\n  This is only a warning: {cause.library} does the same."
            if places := list(dict.fromkeys(place for _, place in others if place != own)):
                more = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
                text += f"\n  Also at {', '.join(places[:_PLACES_SHOWN])}{more}."
            warnings.append(KernelWarning(cause.kind, text))
        return warnings
