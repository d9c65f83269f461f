"""compare.html: what differs, then nodes against GPUs with the outliers first, then the spread of rates."""

from collections import defaultdict
from dataclasses import dataclass

from blackwell_cts.fleet import rates
from blackwell_cts.fleet.comparison import DIFFERENT, SAME, Comparison
from blackwell_cts.fleet.differences import Difference, rows_of
from blackwell_cts.fleet.members import Member, Source, distinct
from blackwell_cts.fleet.summary import Text
from blackwell_cts.report import markup
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.wording import counted

_TONES = ["bad", "warn", "model", "good"]  # from worst to best
_LEAST, _MOST = 70, 110  # the ends of the axis of rates, in percent of the median; a bin is 1% wide


@dataclass(frozen=True)
class Cell:
    member: Member
    tone: str
    notes: list[str]


@dataclass(frozen=True)
class Node:
    source: Source
    tone: str
    notes: list[str]
    cells: list[Cell]

    @property
    def gpu_notes(self) -> dict[str, list[str]]:
        """Each note on the node's GPUs, with the names of the GPUs that have it."""
        names = defaultdict(list)
        for cell in self.cells:
            for note in cell.notes:
                names[note].append(cell.member.info.name)
        return names


@dataclass(frozen=True)
class Bin:
    percent: int
    gpus: int
    height: float  # from 0 to 1
    tone: str


def to_html(comparison: Comparison) -> str:
    nodes = _nodes(comparison)
    spreads = sorted(rates.spreads(comparison.present.members), key=lambda spread: spread.figure.lower())
    gpus = [cell for node in nodes for cell in node.cells if cell.member.info.is_hardware]
    return markup.render(
        "fleet.html",
        comparison=comparison,
        tone=_tone_of_verdict(comparison),
        text=Text(comparison),
        nodes=nodes,
        gpus=distinct(cell.member for cell in gpus),
        flagged_gpus=distinct(cell.member for cell in gpus if cell.tone == "bad"),
        spreads=[(spread, _histogram(spread, comparison.rate_margin)) for spread in spreads],
        axis=(_LEAST, _MOST),
        shown_margin=min(rates.SHOWN_MARGIN, comparison.rate_margin),
    )


def _tone_of_verdict(comparison: Comparison) -> str:
    """The banner's colour. It is green only if real GPUs agreed, and passed without waivers."""
    if comparison.verdict.exit_code != SAME:
        return "bad" if comparison.verdict.exit_code == DIFFERENT else "warn"
    has_waivers = comparison.fleet.having(rows_of(comparison.present.members), Outcome.WAIVED).any()
    if has_waivers:
        return "warn"
    return "good" if any(member.info.is_hardware for member in comparison.present.members) else "model"


def _nodes(comparison: Comparison) -> list[Node]:
    found: dict[Member | Source | None, list[Difference]] = defaultdict(list)
    for difference in sorted(comparison.differences, key=lambda difference: not difference.is_serious):
        found[difference.who].append(difference)
    cells = defaultdict(list)
    for member in comparison.present.members:
        notes = _notes(found[member])
        if member.verdict.exit_code:
            notes.insert(0, f"ended {Text.ruling(member.verdict)}")
        if waived := int(comparison.fleet.having(member.row, Outcome.WAIVED).sum()):
            notes.append(f"{counted(waived, 'failure')} waived")
        cells[member.source].append(Cell(member, _tone(member, found[member], bool(notes)), notes))
    nodes = []
    for source in comparison.present.sources:
        tones = [_tone(source, found[source], bool(found[source])), *(cell.tone for cell in cells[source])]
        nodes.append(Node(source, min(tones, key=_TONES.index), _notes(found[source]), cells[source]))
    return sorted(nodes, key=lambda node: _TONES.index(node.tone))


def _tone(who: Member | Source, differences: list[Difference], has_notes: bool) -> str:
    verdict = who.verdict if isinstance(who, Member) else who.report.verdict
    if verdict.exit_code or any(difference.is_serious for difference in differences):
        return "bad"
    if has_notes:
        return "warn"
    return "model" if isinstance(who, Member) and not who.info.is_hardware else "good"


def _notes(differences: list[Difference]) -> list[str]:
    return [Text.headline(difference) for difference in differences]


def _histogram(spread: rates.Spread, margin: float) -> list[Bin]:
    """Rates beyond the axis go in the bins at its ends."""
    bins: dict[int, dict[Member, float]] = defaultdict(dict)
    for gpu, rate in spread.rates.items():
        bins[round(min(max(100 * rate / spread.median, _LEAST), _MOST))][gpu] = 1 - rate / spread.median
    tallest = max(map(distinct, bins.values()))

    def tone(loss: float) -> str:
        return "bad" if loss > margin else "warn" if loss > rates.SHOWN_MARGIN else "good"

    return [
        Bin(percent, distinct(losses), distinct(losses) / tallest, tone(max(losses.values())))
        for percent, losses in bins.items()
    ]
