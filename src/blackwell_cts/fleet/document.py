"""compare.json, as docs/reports.md describes it."""

import json
from dataclasses import asdict
from typing import Any

import msgspec

from blackwell_cts.fleet import rates
from blackwell_cts.fleet.comparison import Comparison
from blackwell_cts.fleet.differences import Difference
from blackwell_cts.fleet.members import Member, Source, distinct

FORMAT = "blackwell-cts comparison"
VERSION = 1
_MOST_CASES = 100  # named for each difference


def to_json(comparison: Comparison) -> str:
    fleet, present = comparison.fleet, comparison.present
    groups = [*comparison.groups(is_serious=True), *comparison.groups(is_serious=False)]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "verdict": {name: getattr(comparison.verdict, name) for name in ("word", "exit_code", "summary")},
        "before_and_after": comparison.pairing is not None,
        "cases_compared": comparison.cases,
        "device_count": distinct(fleet.members),
        "unreadable": fleet.unreadable,
        "differences": [_difference(group, fleet.cases) for group in groups],
        "rates": [_spread(spread) for spread in rates.spreads(present.members)],
        "runs": [_run(source) for source in fleet.sources],
        "devices": [_device(member) for member in fleet.members],
    }
    return json.dumps(document, default=msgspec.to_builtins) + "\n"


def _difference(group: list[Difference], cases: list[str]) -> dict[str, Any]:
    columns = group[0].columns
    return {
        "what": group[0].what,
        "counts": group[0].is_serious,
        "who": [_who(each.who) | {"detail": each.detail} for each in group],
        "case_count": columns.size,
        "cases": [cases[column] for column in columns[:_MOST_CASES]],
    }


def _who(who: Member | Source | None) -> dict[str, Any]:
    if isinstance(who, Member):
        return {"run": who.source.name, "device": who.info.name, "uuid": who.info.uuid}
    return {"run": who and who.name, "device": None, "uuid": None}


def _spread(spread: rates.Spread) -> dict[str, Any]:
    values = spread.rates.values()
    return {
        "figure": spread.figure,
        "product": spread.product,
        "gpus": spread.gpus,
        "least": min(values),
        "median": spread.median,
        "most": max(values),
    }


def _run(source: Source) -> dict[str, Any]:
    kept = ("host", "started", "suite", "nvrtc", "verdict")
    return {"run": source.name} | {name: getattr(source.report, name) for name in kept}


def _device(member: Member) -> dict[str, Any]:
    judged = {"verdict": member.verdict, "rates": member.rates}
    return {"run": member.source.name} | asdict(member.info) | judged | asdict(member.state)
