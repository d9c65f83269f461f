"""A run in Prometheus's text format, for node_exporter's textfile collector. docs/deploy.md lists the metrics.

Prometheus keeps a history for each set of labels. So a GPU's series are labelled by its UUID and not its number, what
may change has a series of its own, and each verdict has a series that is 0 while another holds. An unknown is left out.
"""

import math
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from blackwell_cts.health import Health
from blackwell_cts.report.brief import calls_for_drain, identity
from blackwell_cts.report.results import DeviceResults, Outcome, Run, tally
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.report.verdict import Verdict, judge_device
from blackwell_cts.report.wording import printable

_HELP = {
    "info": "The versions of the suite and its compiler.",
    "verdict": "1 for the run's verdict, and 0 for the others. It is INCOMPLETE until the run ends.",
    "drain": "Whether the run found evidence against a GPU.",
    "exit_code": "The run's exit code.",
    "planted": "Whether a defect was planted, so that the run says nothing of the hardware.",
    "start_time_seconds": "When the run began, in Unix time.",
    "duration_seconds": "How long the run took.",
    "gpu_info": "Which GPU this is.",
    "gpu_verdict": "1 for the GPU's verdict, and 0 for the others.",
    "gpu_drain": "Whether the run found evidence against this GPU.",
    "gpu_cases": "How many cases had this outcome.",
    "gpu_results_checked": "How many of this unit's results the screen compared.",
    "gpu_rate": "A rate or soak measurement. The `figure` label ends with its unit.",
    "gpu_ecc_errors": "ECC errors since the driver was loaded.",
    "gpu_remapped_rows": "Rows of HBM that were retired, by the kind of error.",
    "gpu_shared": "Whether another process used the GPU, which lowers its rates.",
}

_Sample = tuple[str, dict[str, str], float | None]  # a name in _HELP, labels and a value


def to_prometheus(run: Run, verdict: Verdict) -> str:
    registry = CollectorRegistry()
    gauges: dict[str, Gauge] = {}
    for name, own_labels, value in _of_run(run, verdict):
        if value is None or not math.isfinite(value):
            continue
        labels = {"node": run.host} | own_labels
        if name not in gauges:
            gauges[name] = Gauge(f"blackwell_cts_{name}", _HELP[name], list(labels), registry=registry)
        gauges[name].labels(*map(printable, labels.values())).set(value)
    return generate_latest(registry).decode()


def _of_run(run: Run, verdict: Verdict) -> Iterator[_Sample]:
    yield "info", {"suite": run.suite, "nvrtc": run.nvrtc}, 1
    yield from _of_verdict(verdict)
    yield "exit_code", {}, verdict.status.exit_code
    yield "planted", {}, bool(run.selection.plant)
    yield "start_time_seconds", {}, datetime.fromisoformat(run.started).timestamp()
    yield "duration_seconds", {}, round(run.seconds, 1)
    for device in run.devices:
        for name, labels, value in _of_device(device):
            yield f"gpu_{name}", {"uuid": device.info.uuid or device.info.name} | labels, value


def _of_verdict(verdict: Verdict) -> Iterator[_Sample]:
    def words(ruling: Ruling) -> dict[str, str]:
        return {"verdict": ruling.status.word, "cause": ruling.cause, "action": ruling.action}

    for ruling in Ruling:  # two rulings have the same words, and so one series
        yield "verdict", words(ruling), words(ruling) == words(verdict.ruling)
    yield "drain", {}, calls_for_drain(verdict)


def _of_device(device: DeviceResults) -> Iterator[_Sample]:
    info, known = device.info, identity(device)
    which = {"gpu": info.name, "serial": known.serial or "", "pci_address": known.pci_address or ""}
    yield "info", which | {"product": info.product, "target": info.target, "driver": info.driver}, 1
    yield from _of_verdict(judge_device(device))
    counts = tally(device.cases)
    for outcome in Outcome:
        yield "cases", {"outcome": outcome}, counts.get(outcome, 0)
    for unit, results in device.screened.items():
        yield "results_checked", {"unit": unit}, results
    for figure, rate in device.rates.items():
        yield "rate", {"figure": figure}, rate
    if health := device.health:
        for kind in ("corrected", "uncorrected"):
            yield "ecc_errors", {"kind": kind}, _latest(health, f"ecc_{kind}")
            yield "remapped_rows", {"kind": kind}, _latest(health, f"rows_remapped_{kind}")
        yield "shared", {}, health.was_shared


def _latest(health: Health, counter: str) -> int | None:
    counts = (getattr(snapshot, counter) for snapshot in reversed(health.snapshots))
    return next((count for count in counts if count is not None), None)
