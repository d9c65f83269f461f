import math
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from blackwell_cts.health import Snapshot
from blackwell_cts.report.metrics import to_prometheus
from blackwell_cts.report.results import Selection, SmRecord
from blackwell_cts.report.rulings import Ruling
from unit.report.nodes import FATES, gpu, judged, node


def samples(run):
    return [sample for family in text_string_to_metric_families(to_prometheus(*run)) for sample in family.samples]


def values(run, name, by):
    return {each.labels[by]: each.value for each in samples(run) if each.name == f"blackwell_cts_{name}"}


def holding(run, name):
    return [each.labels for each in samples(run) if each.name == f"blackwell_cts_{name}" and each.value]


@pytest.mark.parametrize("fate", FATES)
def test_one_verdict_holds_for_each_gpu(fate):
    assert holding(node(Ruling.PASS, fate), "gpu_verdict") == [
        {"node": "node", "uuid": "GPU-0", "verdict": "PASS", "cause": "none", "action": "none"},
        {"node": "node", "uuid": "GPU-1", "verdict": fate.status.word, "cause": fate.cause, "action": fate.action},
    ]


def test_a_gpu_keeps_its_series_through_a_new_verdict_number_and_driver():
    def series(device):
        return [(each.name, each.labels) for each in samples(judged(device)) if not each.name.endswith("info")]

    later = gpu(0, Ruling.REPLACE)
    later.info = replace(later.info, name="gpu:5", driver="590.1")

    assert series(later) == series(gpu(0))


def test_only_the_gpu_at_fault_is_to_be_drained():
    run = node(Ruling.SOFTWARE, Ruling.RETEST, Ruling.INCOMPLETE)

    assert values(run, "gpu_drain", "uuid") == {"GPU-0": 0, "GPU-1": 1, "GPU-2": 0}
    assert values(run, "drain", "node") == {"node": 1}


@pytest.mark.parametrize(
    ("state", "word"), [({"interrupted": True}, "INCOMPLETE"), ({"problem": "no GPU"}, "UNUSABLE")]
)
def test_a_run_without_devices_has_a_verdict_and_a_time(state, word):
    run = node(started="2027-01-15T08:00:00+00:00", **state)

    assert [each["verdict"] for each in holding(run, "verdict")] == [word]
    assert values(run, "start_time_seconds", "node") == {"node": 1_800_000_000}
    assert not [each for each in samples(run) if "gpu" in each.name]


def test_figures_are_the_latest_and_unknown_ones_are_left_out():
    screened = SmRecord("0-3", True, 1, [], checked={"fp32": 10**13})
    device = gpu(0, exact={"rates": {"tma, GB/s": 4.5, "lost": math.nan}, "sms": screened})
    device.health = replace(device.health, after=Snapshot(ecc_corrected=7))
    run = judged(device)

    assert values(run, "gpu_rate", "figure") == {"tma, GB/s": 4.5}
    assert values(run, "gpu_results_checked", "unit") == {"fp32": 1e13}
    assert values(run, "gpu_ecc_errors", "kind") == {"corrected": 7, "uncorrected": 0}
    assert values(run, "gpu_remapped_rows", "kind") == {}
    assert values(run, "gpu_cases", "outcome")["passed"] == 3


def test_a_planted_run_is_marked():
    assert values(node(Ruling.REPLACE, selection=Selection(plant="fp32-rare")), "planted", "node") == {"node": 1}
    assert values(node(Ruling.REPLACE), "planted", "node") == {"node": 0}


def test_a_name_stays_text():
    assert values(node(host='a"} 1\n\udcff'), "drain", "node") == {'a"} 1\\n\\udcff': 0}
