"""Samples of the two whole-suite exercises, `tools.rehearsal` and `tools.dropped`."""

import json

import pytest

from .checkout import run_pytest
from .one_sm.catching import WRONG_RESULTS


def run(tmp_path, *options, through="pytest"):
    ended = run_pytest("-q", f"--report={tmp_path}", *options, through=through)
    return ended.stdout + ended.stderr, json.loads((tmp_path / "report.json").read_text())


def test_the_model_passes_as_a_gpu_of_148_sms(tmp_path):
    cases = "test_repeated_shifts or test_ex2 or test_hbm or (same_results and tmem)"
    files = [f"tests/conformance/{name}" for name in ("tmem/test_shift.py", "rate", "soak", "screen")]

    output, report = run(tmp_path, "--soak=0.1s", "--require=sm_100a", "-k", cases, *files, through="tools.rehearsal")

    assert report["verdict"]["word"] == "PASS", output
    assert report["devices"][0]["sm_count"] == 148


@pytest.mark.parametrize("defect", ["tcgen05.cp-dropped", "tcgen05.commit-dropped"])
def test_a_kernel_that_is_wrong_on_every_sm_blames_no_gpu(tmp_path, defect):
    test = WRONG_RESULTS[defect].node_on("gpu:0")

    output, report = run(tmp_path, f"--wrong-everywhere={defect}", "--tb=no", test, through="tools.rehearsal")

    assert [report["verdict"][key] for key in ("word", "cause", "action")] == ["INCONCLUSIVE", "suite", "report"], (
        output
    )
    assert not report["devices"][0]["suspect_sms"]


def test_no_arithmetic_case_passes_without_its_mma(tmp_path):
    options = ["--device=model", "--tb=no", "-k", "subnormal or zeros", "tests/conformance/mma/test_arithmetic.py"]

    output, report = run(tmp_path, *options, through="tools.dropped")

    (device,) = report["devices"]
    assert set(device["totals"]) == {"failed"}, output
    assert all(" elements " in reason for reason in device["reasons"]), "they failed for another reason than the result"
