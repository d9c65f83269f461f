import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackwell_cts.report.brief import as_json, as_line, calls_for_drain, node_name
from blackwell_cts.report.results import Selection
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.report.verdict import Verdict
from unit.report import runs
from unit.report.nodes import FATES, judged, node

PASS, REPLACE, RESET = Ruling.PASS, Ruling.REPLACE, Ruling.RESET
PLANTED = Selection(plant="fp32-rare")


def test_only_evidence_against_a_gpu_drains():
    draining = {(each.status.word, each.action) for each in Ruling if calls_for_drain(Verdict(each, ""))}

    assert draining == {("FAIL", "replace"), ("FAIL", "reset"), ("FAIL", "inspect"), ("FAIL", "retest")}


@pytest.mark.parametrize(
    ("run", "line"),
    [
        (node(PASS, PASS), "PASS: sm_100a (2 GPUs): 6 passed; untested: sync, tmem, mma, convert, ..."),
        (node(PASS, REPLACE), "FAIL: drain; replace gpu:1 (0000:1c:00.0); 1 case failed on gpu:1"),
        (node(RESET, REPLACE), "FAIL: drain; replace gpu:1 (0000:1c:00.0); reset gpu:0 (0000:1b:00.0)"),
        (node(*[RESET] * 8), "FAIL: drain; reset gpu:0,gpu:1,gpu:2,gpu:3,gpu:4,gpu:5,gpu:6,gpu:7"),
        (node(*[RESET] * 72, REPLACE), "FAIL: drain; replace gpu:72; reset 72 GPUs; 1 case failed on gpu:72"),
        (node(Ruling.SOFTWARE), "FAIL: report gpu:0 (0000:1b:00.0); 1 case failed on gpu:0"),
        (node(problem="no GPU\nwas found"), "UNUSABLE: fix-host; no GPU was found"),
        (node(interrupted=True), "INCOMPLETE: retest; the run was stopped early"),
        (
            node(REPLACE, selection=PLANTED),
            "FAIL: drain; PLANTED; replace gpu:0 (0000:1b:00.0); 1 case failed on gpu:0",
        ),
    ],
)
def test_line(run, line):
    assert as_line(*run) == line


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.sampled_from(list(FATES)), st.sampled_from([1, 2, 12])), st.booleans(), st.text())
def test_line_always_fits_and_says_what_to_do(counts, is_planted, problem):
    fates = [fate for fate, count in counts.items() for _ in range(count)]
    run, verdict = node(*fates, problem=problem * 9, selection=PLANTED if is_planted else Selection())

    line = as_line(run, verdict)

    assert len(line.encode()) <= 80
    assert line.isprintable()
    assert line.startswith(f"{verdict.status.word}: ")
    assert line.startswith("FAIL: drain;") == calls_for_drain(verdict)
    assert verdict.action in line or verdict.action == "none"
    assert ("PLANTED" in line) == is_planted


def test_line_fits_with_every_action_at_once():
    fates = [fate for fate in FATES if fate.status.word == "FAIL"] * 100

    line = as_line(*node(*fates, selection=PLANTED))

    assert line == "FAIL: drain; PLANTED; replace 100 GPUs; reset 100 GPUs; inspect 100 GPUs; ..."


def test_json_gives_each_gpu_its_own_verdict():
    answer = json.loads(as_json(*node(PASS, REPLACE)))

    members = ("uuid", "serial", "verdict", "cause", "action", "drain")
    assert [tuple(device[each] for each in members) for device in answer["devices"]] == [
        ("GPU-0", "1650", "PASS", "none", "none", False),
        ("GPU-1", "1651", "FAIL", "hardware", "replace", True),
    ]
    assert [answer[each] for each in ("node", "verdict", "exit_code", "planted")] == ["node", "FAIL", 1, None]


def test_only_a_gpu_that_finished_passes_in_an_unfinished_run():
    answer = json.loads(as_json(*node(PASS, Ruling.INCOMPLETE, Ruling.EMPTY, interrupted=True)))

    assert (answer["verdict"], answer["drain"]) == ("INCOMPLETE", False)
    assert [device["verdict"] for device in answer["devices"]] == ["PASS", "INCOMPLETE", "NOTHING TESTED"]


def test_json_of_no_devices_and_of_a_planted_model():
    unusable = json.loads(as_json(*node(problem="no GPU")))
    planted = json.loads(as_json(*judged(runs.results(runs.MODEL), selection=PLANTED)))

    assert (unusable["verdict"], unusable["summary"], unusable["devices"]) == ("UNUSABLE", "no GPU", [])
    assert (planted["verdict"], planted["planted"], planted["devices"][0]["uuid"]) == ("MODEL ONLY", "fp32-rare", None)


@pytest.mark.parametrize(
    ("kubernetes", "slurm", "name"), [("k", "s", "k"), ("", "s", "s"), ("", "", socket.gethostname())], ids=range(3)
)
def test_node_name(monkeypatch, kubernetes, slurm, name):
    monkeypatch.setenv("NODE_NAME", kubernetes)
    monkeypatch.setenv("SLURMD_NODENAME", slurm)

    assert node_name() == name
