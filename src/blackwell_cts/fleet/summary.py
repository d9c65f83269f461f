"""A comparison in words, for the terminal."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np

from blackwell_cts.fleet.comparison import SAME, Comparison
from blackwell_cts.fleet.differences import Difference, cause_and_action, grouped
from blackwell_cts.fleet.matrices import ABSENT, GOOD, TOLERATED
from blackwell_cts.fleet.members import Source, distinct
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.schema import SavedVerdict
from blackwell_cts.report.wording import counted, listed, planted_note

_FEW_CASES, _FEW_ENTRIES, _FEW_NAMES = 5, 30, 4


def lines(comparison: Comparison, *, everything: bool = False) -> list[str]:
    """The lines to print. The last is the conclusion."""
    text = Text(comparison, everything)
    sections = {
        comparison.title: [*(f"{name:<9}{fact}" for name, fact in text.overview().items()), *text.caveats()],
        "Verdicts": text.verdicts(),
        f"{comparison.noun.capitalize()}s": text.differences(is_serious=True),
        "Other differences": text.differences(is_serious=False),
        **text.remarks(),
        "Could not be read": comparison.fleet.unreadable,
    }
    shown = []
    for title, section in sections.items():
        if body := [f"  {line}" for line in section]:
            shown += [f"{title}:", *body, ""]
    verdict = comparison.verdict
    return [*shown, f"{verdict.word}{'' if verdict.exit_code == SAME else ':'} {verdict.summary}"]


class Text:
    """The parts of the summary. The page shows some of them too."""

    def __init__(self, comparison: Comparison, everything: bool = False) -> None:
        self._comparison = comparison
        self._fleet = comparison.fleet
        self._everything = everything

    def overview(self) -> dict[str, str]:
        sources, members, pairing = self._fleet.sources, self._fleet.members, self._comparison.pairing
        sides = {"before": pairing.before.sources, "after": pairing.after.sources} if pairing else {"started": sources}
        facts = {
            "verdict": [(source.report.verdict.word, source.name) for source in sources],
            "suite": [(source.report.suite, source.name) for source in sources],
            "NVRTC": [(source.report.nvrtc or "none", source.name) for source in sources],
            "device": [(member.info.product, str(member)) for member in members],
            "target": [(member.info.target, str(member)) for member in members],
            "driver": [(member.info.driver, member.source.name) for member in members if member.info.is_hardware],
            "VBIOS": [(vbios, member.source.name) for member in members if (vbios := member.state.identity.vbios)],
        }
        starts = {name: self._starts(side) for name, side in sides.items() if side}
        return starts | {name: "; ".join(self._who_has_what(held)) for name, held in facts.items() if held}

    def caveats(self) -> Iterator[str]:
        members = self._fleet.members
        for source in self._fleet.sources:
            if defect := source.report.selection.plant:
                yield f"{source.name}: {planted_note(defect)}."
        present = self._comparison.present.members
        if (count := distinct(present)) < len(present):
            yield f"These are runs of the same {counted(count, 'device')}: all are compared, and each counts once."
        if (pairing := self._comparison.pairing) and pairing.is_order_in_doubt:
            yield "The start times contradict the order of the paths, so a regression in either direction counts."
        if len({member.source.report.suite for member in members}) > 1:
            yield "Between versions of the suite, outcomes are compared but bits and rates are not: the cases change."
        if len({member.info.target for member in members}) > 1:
            yield "Between targets, outcomes are compared but bits are not."

    def verdicts(self) -> list[str]:
        """Each device's stored verdict: a line for each that did not pass, and then those that did, together."""
        members = self._fleet.members
        bad = [f"{m}: {self.ruling(m.verdict)} {m.info.uuid}".rstrip() for m in members if m.verdict.exit_code]
        good = grouped((m for m in members if not m.verdict.exit_code), lambda m: self.ruling(m.verdict))
        together = [f"{self._names(list(map(str, group)))}: {self.ruling(group[0].verdict)}" for group in good]
        return [*self._few(bad, _FEW_ENTRIES), *together]

    @staticmethod
    def ruling(verdict: SavedVerdict) -> str:
        return f"{verdict.word} ({cause_and_action(verdict)})" if verdict.cause else verdict.word

    def remarks(self) -> dict[str, list[str]]:
        """The sections that are only for information, and never change the exit code."""
        return {
            "The selections differ": list(self._selections()),
            "Observations that differ (the specification leaves these open)": list(self._observations()),
            "Failed, and passed nowhere": self._passed_nowhere(Outcome.FAILED),
            "Waived or differed from a conjecture, and passed nowhere": self._passed_nowhere(*TOLERATED),
        }

    def differences(self, *, is_serious: bool) -> Iterator[str]:
        groups = self._comparison.groups(is_serious=is_serious)
        for group in groups if self._everything else groups[:_FEW_ENTRIES]:
            yield "".join(self.sentence(group))
            yield from (f"  {line}" for line in self.evidence(group))
        if not self._everything and len(groups) > _FEW_ENTRIES:
            yield _more(len(groups) - _FEW_ENTRIES)

    def sentence(self, group: list[Difference]) -> tuple[str, str]:
        """A group's sentence in two parts: the devices' names, and what is said of them."""
        joint = ": " if group[0].cases else ": each " if len(group) > 1 else " "
        return self._names([difference.name for difference in group]), joint + self.headline(group[0])

    @staticmethod
    def headline(difference: Difference) -> str:
        return f"{counted(difference.columns.size, 'case')} {difference.what}" if difference.cases else difference.what

    def evidence(self, group: list[Difference]) -> list[str]:
        details = [f"{each.name}: {each.detail}" if len(group) > 1 else each.detail for each in group if each.detail]
        return self._few(details or [self._fleet.cases[column] for column in group[0].columns])

    def _starts(self, sources: list[Source]) -> str:
        first, last = (_in_utc(end(source.report.started for source in sources)) for end in (min, max))
        span = first if first == last else f"{first} to {last}"
        return f"{span} UTC ({self._names([source.name for source in sources])})"

    def _selections(self) -> Iterator[str]:
        fleet = self._fleet
        options = defaultdict(list)
        for source in fleet.sources:
            for option, value in asdict(source.report.selection).items():
                options[option].append((json.dumps(value), source.name))
        for option, held in options.items():
            if len(variants := self._who_has_what(held)) > 1:
                yield f"{option}: {'; '.join(variants)}"
        selected = fleet.outcomes != ABSENT
        lacking = (selected.any(axis=0) & ~selected).sum(axis=1)
        held = [(counted(lacking[row], "case"), str(fleet.members[row])) for row in np.flatnonzero(lacking)]
        for variant in self._few(self._who_has_what(held, always_named=True)):
            yield f"not selected, so not compared: {variant}"

    def _observations(self) -> Iterator[str]:
        fleet = self._fleet
        differing = [
            (key, column)
            for key, column in zip(fleet.observed, fleet.observations.T, strict=True)
            if np.unique(column[column != ABSENT]).size > 1
        ]
        for (case, name), column in differing if self._everything else differing[:_FEW_ENTRIES]:
            yield f"{name}, in {case}"
            held = [(fleet.values[column[row]], str(fleet.members[row])) for row in np.flatnonzero(column)]
            yield from (f"  {variant}" for variant in self._few(self._who_has_what(held)))
        if not self._everything and len(differing) > _FEW_ENTRIES:
            yield _more(len(differing) - _FEW_ENTRIES)

    def _passed_nowhere(self, *outcomes: Outcome) -> list[str]:
        fleet, everyone = self._fleet, slice(None)
        columns = fleet.having(everyone, *outcomes).any(axis=0) & ~fleet.having(everyone, *GOOD).any(axis=0)
        return self._few([fleet.cases[column] for column in np.flatnonzero(columns)])

    def _who_has_what(self, held: Iterable[tuple[str, str]], always_named: bool = False) -> list[str]:
        """Each value, with the runs or devices that have it. If all have one value, their names are left out."""
        holders = defaultdict(list)
        for value, holder in held:
            holders[value].append(holder)
        if len(holders) == 1 and not always_named:
            return list(holders)
        return [f"{value} ({self._names(names)})" for value, names in holders.items()]

    def _names(self, names: list[str]) -> str:
        return listed(names, len(names) if self._everything else _FEW_NAMES)

    def _few(self, lines: list[str], most: int = _FEW_CASES) -> list[str]:
        if self._everything or len(lines) <= most:
            return lines
        return [*lines[:most], _more(len(lines) - most)]


def _in_utc(time: datetime) -> str:
    with contextlib.suppress(OverflowError):  # within a day of either end of the calendar
        time = time.astimezone(UTC).replace(tzinfo=None)
    return time.isoformat(" ", "seconds")


def _more(count: int) -> str:
    return f"and {count:,} more, which --all lists"
