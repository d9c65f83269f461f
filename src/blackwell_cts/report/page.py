"""report.html: one page that needs no script, no network and no other file."""

import json
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from blackwell_cts.report import terminal
from blackwell_cts.report.document import MOST_FAILURES
from blackwell_cts.report.picture import Picture
from blackwell_cts.report.results import FAMILIES, NO_FAMILY, Case, DeviceResults, Failure, Outcome, Run, SmMap, tally
from blackwell_cts.report.verdict import Status, Verdict, judge_device
from blackwell_cts.report.wording import counted, totals

_Content = str | ET.Element | Iterable["_Content"] | None

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_OPEN_FAILURES = 5
_PICTURE_WIDTH, _PICTURE_HEIGHT, _LARGEST_CELL = 400, 320, 16

_STATUS_TONES = {Status.PASS: "good", Status.MODEL_ONLY: "model", Status.FAIL: "bad", Status.UNMET: "bad"}
_OUTCOME_TONES = {Outcome.PASSED: "good", Outcome.OBSERVED: "model", Outcome.SKIPPED: "idle", Outcome.FAILED: "bad"}


def to_html(run: Run, verdict: Verdict) -> str:
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        _tag("title", f"{verdict.status.word} · {run.host} · blackwell-cts"),
        _tag("style", Path(__file__).with_name("page.css").read_text(encoding="utf-8")),
    )
    sections = {
        "Devices": _devices(run),
        "Failures": _failures(run, Outcome.FAILED),
        "Features": _matrix(run),
        "SMs": [_sm_maps(device) for device in run.devices if any(case.sm_maps for case in device.cases)],
        "Unfinished": _unfinished(run),
        "Waived": _failures(run, Outcome.WAIVED),
        "Observations": _observations(run),
        "This run": _about(run),
    }
    shown = {title: content for title, content in sections.items() if content}
    links = _tag("nav", (_tag("a", title, href=f"#{_slug(title)}") for title in shown))
    body = [_tag("section", _tag("h2", title), content, id=_slug(title)) for title, content in shown.items()]
    page = _tag("html", head, _tag("body", _tag("main", _banner(run, verdict), links, body)), lang="en")
    return "<!doctype html>\n" + ET.tostring(page, encoding="unicode", method="html")


def _tag(tag: str, /, *content: _Content, **attributes: str) -> ET.Element:
    """An element. Strings are always text, which the serializer escapes."""
    element = ET.Element(tag, {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()})
    for part in _flattened(content):
        if not isinstance(part, str):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def _flattened(content: _Content) -> Iterator[str | ET.Element]:
    if isinstance(content, str | ET.Element):
        yield content
    elif content is not None:
        for part in content:
            yield from _flattened(part)


def _slug(title: str) -> str:
    return title.lower().replace(" ", "-")


def _table(headings: Iterable[str], rows: Iterable[ET.Element], style: str = "") -> ET.Element:
    head = _tag("thead", _tag("tr", (_tag("th", heading) for heading in headings)))
    return _tag("div", _tag("table", head, _tag("tbody", rows), class_=style), class_="card")


def _row(*cells: _Content) -> ET.Element:
    return _tag("tr", (_tag("td", cell) for cell in cells))


def _badge(text: str, tone: str) -> ET.Element:
    return _tag("span", text, class_=f"badge {tone}")


def _banner(run: Run, verdict: Verdict) -> ET.Element:
    return _tag(
        "header",
        _tag("p", f"blackwell-cts · {run.host} · {run.started}", class_="eyebrow"),
        _tag("h1", verdict.status.word, _tag("small", f"exit code {verdict.status.exit_code}")),
        _tag("p", verdict.summary, class_="summary"),
        _tag("ul", (_tag("li", reason) for reason in verdict.reasons)) if verdict.reasons else None,
        class_=_STATUS_TONES.get(verdict.status, "warn"),
    )


def _devices(run: Run) -> list[ET.Element]:
    rows = []
    for device in run.devices:
        info, status = device.info, judge_device(device).status
        rows.append(
            _row(
                _tag("code", info.name),
                _badge(status.word, _STATUS_TONES.get(status, "warn")),
                [info.product, _tag("small", info.uuid)],
                [info.target, _tag("small", f"driver {info.driver}" if info.is_hardware else "")],
                [_bar(device.cases), _tag("small", totals(device.cases))],
            )
        )
    return [_table(["Device", "Verdict", "Product", "Target", "Cases"], rows)] if rows else []


def _bar(cases: list[Case]) -> ET.Element:
    parts = (
        _tag("i", class_=_OUTCOME_TONES.get(outcome, "warn"), style=f"flex:{count}")
        for outcome, count in tally(cases).items()
    )
    return _tag("div", parts, class_="bar")


def _matrix(run: Run) -> list[ET.Element]:
    """A feature is a test file."""
    features: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in run.cases:
        file = PurePosixPath(case.node_id.partition("::")[0])
        features[case.family][file.stem.removeprefix("test_").replace("_", " ")].append(case)
    names = [device.info.name for device in run.devices]
    rows = []
    for family in filter(features.__contains__, (*FAMILIES, NO_FAMILY)):
        about = _tag("span", FAMILIES.get(family, ""))
        rows.append(_tag("tr", _tag("th", family, about, colspan=str(2 + len(names))), class_="family"))
        for feature, cases in sorted(features[family].items()):
            grades = _tag("small", ", ".join(sorted({case.grade for case in cases if case.grade})))
            cells = (_cell([case for case in cases if case.device == name]) for name in names)
            rows.append(_row(feature, grades, *cells))
    legend = _tag("p", "A cell counts its passes, or its worst outcome. Hover for the rest.", class_="note")
    return [_table(["Feature", "Evidence", *names], rows, "matrix"), legend] if rows else []


def _cell(cases: list[Case]) -> ET.Element:
    counts = tally(cases)
    passed = counts.get(Outcome.PASSED, 0)
    worse = [outcome for outcome in counts if outcome not in (Outcome.PASSED, Outcome.OBSERVED, Outcome.SKIPPED)]
    if worse:
        text, tone = f"{counts[worse[-1]]:,} {worse[-1]}", _OUTCOME_TONES.get(worse[-1], "warn")
    elif passed:
        text, tone = f"✓ {passed:,}", "good"
    else:
        text, tone = (next(iter(counts)), _OUTCOME_TONES[next(iter(counts))]) if counts else ("not selected", "idle")
    return _tag("span", text, class_=f"cell {tone}", title=totals(cases))


def _sm_maps(device: DeviceResults) -> ET.Element:
    """The cases of one probe share a map."""
    probes: dict[str, list[SmMap]] = defaultdict(list)
    for case in device.cases:
        for sms in case.sm_maps:
            probes[sms.probe].append(sms)
    # %smid need not be contiguous, so the SMs that no probe reached take the lowest free ids.
    ids = {sm for maps in probes.values() for sms in maps for sm in (*sms.reached, *sms.failed)}
    ids |= set(sorted(set(range(device.info.sm_count)) - ids)[: max(0, device.info.sm_count - len(ids))])
    figures = []
    for probe, maps in probes.items():
        reached = set.intersection(*(set(sms.reached) for sms in maps))
        failed = {sm for sms in maps for sm in sms.failed}
        states = {sm: "failed" if sm in failed else "passed" if sm in reached else "not reached" for sm in sorted(ids)}
        cells = (_tag("i", str(sm), class_=_slug(state), title=f"SM {sm}: {state}") for sm, state in states.items())
        caption = f" {len(reached)} of {device.info.sm_count} SMs reached, {len(failed)} failed"
        figures.append(_tag("figure", _tag("figcaption", _tag("b", probe), caption), _tag("div", cells, class_="sms")))
    return _tag("div", _tag("h3", device.info.name), _tag("div", figures, class_="probes"), class_="card padded")


def _failures(run: Run, outcome: Outcome) -> list[ET.Element]:
    told = [(case, case.failure) for device in run.devices for case in device.having(outcome)[:MOST_FAILURES]]
    opened = _OPEN_FAILURES if outcome == Outcome.FAILED else 0
    parts = [_failure(case, failure, index < opened) for index, (case, failure) in enumerate(told)]
    if untold := sum(len(device.having(outcome)) for device in run.devices) - len(told):
        parts.append(_tag("p", f"And {untold:,} more, which report.json and junit.xml list.", class_="note"))
    return parts


def _failure(case: Case, failure: Failure | None, is_open: bool) -> ET.Element:
    path, _, name = case.id.partition("::")
    tone = _OUTCOME_TONES.get(case.outcome, "warn")
    badges = [_badge(case.device, tone), _badge(case.grade, "idle") if case.grade else None]
    title = _tag("summary", _tag("span", _tag("code", name), _tag("small", path)), badges)
    details = _tag("details", title, class_=f"card failure {tone}", **({"open": ""} if is_open else {}))
    if failure is None:  # pytest's worker crashed
        details.append(_tag("div", _tag("pre", case.reason), class_="body"))
        return details
    facts: dict[str, _Content] = {
        "Waiver": case.reason if case.outcome == Outcome.WAIVED else None,
        "Suspect": failure.suspect,
        "Specification": [_tag("div", _link(url)) for url in failure.specs],
        "Run again": _tag("code", failure.rerun, class_="command"),
    }
    evidence = _tag("div", _tag("pre", failure.message), failure.picture and _figure(failure.picture), class_="split")
    details.append(_tag("div", evidence, _facts(facts), class_="body"))
    return details


def _link(url: str) -> _Content:
    return _tag("a", url, href=url) if url.startswith("https://") else url


def _figure(picture: Picture) -> ET.Element:
    cell = max(1, min(_LARGEST_CELL, _PICTURE_WIDTH // picture.width, _PICTURE_HEIGHT // picture.height))
    size = {"width": str(max(cell * picture.width, 24)), "height": str(max(cell * picture.height, 12))}
    image = _tag("img", src=f"data:image/png;base64,{picture.png}", alt="Where the result differs", **size)
    return _tag("figure", image, _tag("figcaption", picture.caption))


def _facts(facts: dict[str, _Content]) -> ET.Element:
    return _tag("dl", ([_tag("dt", name), _tag("dd", value)] for name, value in facts.items() if not _is_empty(value)))


def _is_empty(content: _Content) -> bool:
    return not isinstance(content, ET.Element) and not content


def _unfinished(run: Run) -> list[ET.Element]:
    groups = defaultdict(list)
    for device in run.devices:
        for case in device.having(Outcome.BLOCKED, Outcome.INCOMPLETE, Outcome.NOT_RUN):
            groups[case.device, case.outcome, case.reason].append(case.id)
    rows = [
        _row(_tag("code", device), _badge(outcome, "warn"), [reason, _folded(counted(len(ids), "case"), ids)])
        for (device, outcome, reason), ids in groups.items()
    ]
    return [_table(["Device", "Outcome", "Why"], rows)] if rows else []


def _folded(title: str, lines: list[str]) -> ET.Element:
    return _tag("details", _tag("summary", title), _tag("pre", "\n".join(lines)))


def _observations(run: Run) -> list[ET.Element]:
    seen: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case in run.cases:
        for name, value in case.observations.items():
            seen[case.id, name][json.dumps(value)].append(case.device)
    rows = [
        _row(
            [name, _tag("small", case_id.partition("::")[2])],
            [[_tag("code", value), _tag("small", ", ".join(devices))] for value, devices in values.items()],
        )
        for (case_id, name), values in sorted(seen.items())
    ]
    title = _tag("summary", f"{counted(len(rows), 'observation')} of what the specification leaves open")
    return [_tag("details", title, _table(["Observation", "Value"], rows, "wrapped"))] if rows else []


def _about(run: Run) -> list[ET.Element]:
    chosen = {name: value for name, value in vars(run.selection).items() if value}
    facts: dict[str, _Content] = {
        "Versions": terminal.versions(run),
        "Time": f"{run.seconds:,.1f} s from {run.started}",
        "Selection": _tag("code", json.dumps(chosen)),
        "Notes": [_tag("div", note) for note in terminal.notes(run)],
    }
    return [_tag("div", _facts(facts), class_="card padded")]
