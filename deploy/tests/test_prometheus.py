"""node_exporter serves what the command writes, and promtool runs the alerts on what `to_prometheus` gives."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families
from servers import ROOT, call, until

from blackwell_cts.report.metrics import to_prometheus
from blackwell_cts.report.results import Selection
from blackwell_cts.report.rulings import Ruling
from unit.report import nodes

HOUR = 60  # samples


def test_node_exporter_serves_a_run(site, start):
    site.plant()
    site.run("node-problem-detector/plugin.sh")
    start(
        "prometheus-node-exporter",
        *("--web.listen-address=127.0.0.1:9100", "--collector.disable-defaults", "--collector.textfile"),
        "--collector.textfile.directory=.",
        cwd=site.metrics.parent,
        user="nobody" if os.geteuid() == 0 else None,
    )

    page = until(lambda: build_opener(ProxyHandler({})).open("http://127.0.0.1:9100/metrics").read().decode())

    assert "node_textfile_scrape_error 0" in page
    assert 'blackwell_cts_gpu_drain{node="n1",uuid="GPU-rehearsal"} 1' in page
    call("promtool", "check", "metrics", input=site.metrics.read_text())


def node(*fates, rates=(), was_shared=False, **fields):
    gpus = [nodes.gpu(ordinal, fate) for ordinal, fate in enumerate(fates)]
    for gpu, rate in zip(gpus, rates, strict=False):
        gpu.cases[0].rates["tma"] = rate
        gpu.health = replace(gpu.health, was_shared=was_shared)
    return to_prometheus(*nodes.judged(*gpus, started=datetime.fromtimestamp(0, UTC).isoformat(), **fields))


def selector(labels):
    return ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items())


def alert(name, **labels):
    return selector({"alertname": name} | labels)


PASS = Ruling.PASS
SLOW = {"rates": (100, 90, 100, 100, 80)}
PLANTED = {"selection": Selection(plant="fp32-rare")}
UNFINISHED = node(interrupted=True)

# What the file held and for how many minutes, and the alerts that then fire.
HISTORIES = {
    "sound": ([(node(PASS, PASS), 3 * HOUR)], []),
    **{
        ruling.action: ([(node(PASS, ruling), 3 * HOUR)], [alert("GpuAtFault", uuid="GPU-1", action=ruling.action)])
        for ruling in (Ruling.REPLACE, Ruling.RESET, Ruling.INSPECT, Ruling.RETEST)
    },
    **{
        ruling.name.lower(): ([(node(PASS, ruling), 3 * HOUR)], [alert("GpuCheckNotPassing")])
        for ruling in (Ruling.SOFTWARE, Ruling.SUITE, Ruling.UNUSABLE, Ruling.INCOMPLETE)
    },
    "a pass after a fault": ([(node(Ruling.RETEST), 2), (UNFINISHED, 1), (node(PASS), 30)], [alert("GpuAtFault")]),
    "repaired": ([(node(Ruling.RESET), 2), (node(PASS), 2 * HOUR)], []),
    "soaking": ([(node(PASS), 5), (UNFINISHED, HOUR)], []),
    "killed": ([(node(PASS), 5), (UNFINISHED, 3 * HOUR)], [alert("GpuCheckNotPassing")]),
    "forgotten": ([(node(PASS), 8 * 24 * HOUR)], [alert("GpuCheckStale")]),
    "planted": ([(node(Ruling.RETEST, **PLANTED), 5)], [alert("GpuAtFault"), alert("GpuDefectWasPlanted")]),
    "slow": ([(node(*[PASS] * 5, **SLOW), HOUR)], [alert("GpuSlow", uuid="GPU-4")]),
    "slow but shared": ([(node(*[PASS] * 5, **SLOW, was_shared=True), HOUR)], []),
}


def as_series(history):
    values = {}
    for index, (text, minutes) in enumerate(history):
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                series = f"{sample.name}{{{selector(sample.labels)}}}"
                absent = [f"stale _x{each - 1}" if each > 1 else "stale" for _, each in history]
                values.setdefault(series, absent)[index] = f"{sample.value:.0f}+0x{minutes - 1}"
    return [{"series": series, "values": " ".join(parts)} for series, parts in values.items()]


@pytest.mark.parametrize(("history", "alerts"), HISTORIES.values(), ids=HISTORIES)
def test_alerts(tmp_path, history, alerts):
    def count(labels, expected):
        return {
            "expr": f'count(ALERTS{{alertstate="firing",{labels}}}) or vector(0)',
            "eval_time": f"{sum(minutes for _, minutes in history) - 1}m",
            "exp_samples": [{"labels": "{}", "value": expected}],
        }

    counts = [count("", len(alerts)), *(count(each, 1) for each in alerts)]
    test = {"interval": "1m", "input_series": as_series(history), "promql_expr_test": counts}
    path = tmp_path / "test.json"  # which is YAML too
    path.write_text(json.dumps({"rule_files": [str(ROOT / "deploy/prometheus/alerts.yml")], "tests": [test]}))

    call("promtool", "check", "metrics", input=history[0][0])
    call("promtool", "test", "rules", path)
