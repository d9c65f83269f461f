"""Writing report.json, as docs/reports.md describes it. `saved.py` reads it.

Ids are listed once, and each device has a column for each field. That keeps a fleet's reports quick to read.
"""

import json
import math
import re
from dataclasses import asdict
from datetime import datetime

import msgspec

from blackwell_cts.report import schema, sms
from blackwell_cts.report.results import Case, DeviceResults, Failure, Run, tally
from blackwell_cts.report.verdict import Verdict, judge_device
from blackwell_cts.sm_ids import from_ranges, to_ranges

MOST_FAILURES = 500  # that are written in full for each device; the rest keep their one-line reason

_MAPPED_FAMILIES = ("sweep", "soak")  # in `sm_maps` even when they pass
_SURROGATE = re.compile("[\ud800-\udfff]")  # a byte of a path that is not UTF-8


def to_json(run: Run, verdict: Verdict, sources: dict[str, schema.SavedSources]) -> str:
    """The text of report.json, with one line for each top-level member."""
    members = msgspec.structs.asdict(_report(run, verdict, sources)) | {"started": run.started}  # +00:00, not Z
    return "{\n" + ",\n".join(f'"{name}":{encoded(value)}' for name, value in members.items()) + "\n}\n"


def encoded(value: object) -> str:
    """JSON on one line."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        return encoded(json.loads(_SURROGATE.sub("\ufffd", text)))


def _report(run: Run, verdict: Verdict, sources: dict[str, schema.SavedSources]) -> schema.SavedReport:
    families = dict(sorted({case.id: case.family for case in run.cases}.items()))
    return schema.SavedReport(
        format=schema.FORMAT,
        version=schema.VERSION,
        verdict=_verdict(verdict),
        suite=run.suite,
        nvrtc=run.nvrtc,
        host=run.host,
        started=datetime.fromisoformat(run.started),
        seconds=round(run.seconds, 1),
        selection=run.selection,
        screen_seed=run.screen_seed,
        required=schema.SavedRequirements(run.required_targets, run.expected_gpus),
        deselected=run.deselected,
        held_back=run.held_back,
        waiver_notes=run.waiver_notes,
        sources=sources,
        cases=list(families),
        families=list(families.values()),
        devices=[_device(device, list(families)) for device in run.devices],
    )


def _verdict(verdict: Verdict) -> schema.SavedVerdict:
    word, exit_code = verdict.status.word, verdict.status.exit_code
    return schema.SavedVerdict(word, exit_code, verdict.summary, tuple(verdict.reasons), verdict.cause, verdict.action)


def _device(device: DeviceResults, ids: list[str]) -> schema.SavedDevice:
    by_id = {case.id: case for case in device.cases}
    cases = [by_id.get(case_id) for case_id in ids]
    reached = [case.sms.reached if case and case.sms else "" for case in cases]
    sets = {ranges: index for index, ranges in enumerate(dict.fromkeys(filter(None, reached)))}
    failures = [case for case in device.cases if case.failure or case.ruling][:MOST_FAILURES]
    return schema.SavedDevice(
        **{name: value for name, value in asdict(device.info).items() if name != "free_memory"},
        verdict=_verdict(judge_device(device)),
        totals=tally(device.cases),
        outcomes=[case.outcome if case else None for case in cases],
        grades=[case.grade or None if case else None for case in cases],
        digests=[case.digest if case else None for case in cases],
        exact=[case.exact if case else None for case in cases],
        reasons=[case.reason or None if case else None for case in cases],
        ran_on=[sets.get(ranges) for ranges in reached],
        observations={case_id: case.observations for case_id, case in by_id.items() if case.observations},
        barred=[case_id for case_id, case in by_id.items() if case.is_barred],
        rates={name: float(rate) for name, rate in device.rates.items() if math.isfinite(rate)},  # JSON has no NaN
        screened=device.screened,
        wrong_results=device.wrong_results,
        health=device.health,
        sm_sets=list(sets),
        suspect_sms=[schema.SavedSuspect(each.sms, each.cases, each.units) for each in sms.suspects(device)],
        units={
            name: schema.SavedUnit(unit.cases, to_ranges(unit.reached), unit.failures)
            for name, unit in sms.units(device).items()
        },
        sm_maps=_sm_maps(device),
        failures={case.id: _failure(case) for case in failures},
    )


def _sm_maps(device: DeviceResults) -> dict[str, list[schema.SavedSmMap]]:
    mapped = [case for case in device.cases if case.family in _MAPPED_FAMILIES or case.failure][:MOST_FAILURES]
    return {
        case.id: [schema.SavedSmMap(case.family, sorted(from_ranges(case.sms.reached)), sorted(case.sms.failed_sms))]
        for case in mapped
        if case.sms
    }


def _failure(case: Case) -> schema.SavedFailure:
    """A case that failed only in comparison with other cases or GPUs has a reason, but no `failure` of its own."""
    failure = case.failure or Failure(case.reason, suspect="", rerun="", specs=[])
    cause, action = (case.ruling.cause, case.ruling.action) if case.ruling else ("", "")
    return schema.SavedFailure(
        failure.message, failure.suspect, failure.specs, failure.rerun, cause, action, case.attempts
    )
