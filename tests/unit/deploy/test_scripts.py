"""What the scripts do with each answer of the suite. deploy/tests has the same scripts under the real tools."""

import fcntl
import re
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blackwell_cts.report.brief import as_line
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.report.verdict import Verdict
from unit.deploy.installed import DEPLOY, Installed
from unit.report import runs

PROLOG, HEALTH_CHECK, PLUGIN = "slurm/prolog.sh", "slurm/health-check.sh", "node-problem-detector/plugin.sh"
DRAINING = (Ruling.REPLACE, Ruling.RESET, Ruling.INSPECT, Ruling.RETEST)
EACH_RULING = pytest.mark.parametrize("ruling", Ruling, ids=lambda ruling: ruling.name)


@pytest.fixture
def site(tmp_path):
    site = Installed(tmp_path)
    site.stand_in("scontrol", "")
    site.stand_in("sinfo", "echo idle")
    answer(site, Ruling.REPLACE)
    return site


def answer(site, ruling):
    line = as_line(runs.run(), Verdict(ruling, "FAIL: drain; $(x) `y` *"))
    site.stand_in("blackwell-cts", f"echo {shlex.quote(line)}; exit {ruling.status.exit_code}")
    return line


@EACH_RULING
def test_slurm_drains_only_on_evidence_against_a_gpu(site, ruling):
    line, drains = answer(site, ruling), ruling in DRAINING

    assert site.run(PROLOG, CUDA_VISIBLE_DEVICES="1").returncode == drains
    assert site.run(HEALTH_CHECK).returncode == 0
    update = f"update NodeName=n1 State=DRAIN Reason=blackwell-cts: {line}"
    assert site.calls("scontrol") == ([f"[1] {update}", f"[] {update}"] if drains else [])
    assert len(list(site.state.glob("report-*"))) == 2 * drains
    assert not list(site.folder.glob("report-*"))


@EACH_RULING
def test_the_plugin_has_a_problem_only_on_evidence_against_a_gpu(site, ruling):
    line = answer(site, ruling)

    ended = site.run(PLUGIN)

    assert (ended.stdout, ended.returncode) == (
        f"{line}\n",
        0 if ruling == Ruling.PASS else 1 if ruling in DRAINING else 2,
    )


@pytest.mark.parametrize("script", ["echo Traceback >&2; exit 1", "kill -9 $$", "exec no-such-program", "exit 0"])
def test_a_broken_suite_neither_drains_nor_passes(site, script):
    site.stand_in("blackwell-cts", script)

    assert site.run(PROLOG, CUDA_VISIBLE_DEVICES="1").returncode == 0
    site.run(HEALTH_CHECK)
    assert site.run(PLUGIN).returncode == 2
    assert len(site.calls("blackwell-cts")) == 3
    assert not site.calls("scontrol")


@pytest.mark.parametrize(
    ("environment", "tested"),
    [({"CUDA_VISIBLE_DEVICES": "2,3"}, ["[2,3]"]), ({"SLURM_JOB_GPUS": "5"}, ["[5]"]), ({}, [])],
)
def test_the_prolog_tests_the_gpus_of_its_job(site, environment, tested):
    site.run(PROLOG, **environment)

    assert [call.split()[0] for call in site.calls("blackwell-cts")] == tested


def test_nothing_runs_on_gpus_that_are_in_use(site):
    site.has_gpus("GPU-a", busy=["GPU-a"])

    assert site.run(PROLOG, CUDA_VISIBLE_DEVICES="0").returncode == 0
    assert site.run(HEALTH_CHECK).returncode == 0
    assert site.run(PLUGIN).returncode == 0
    assert not site.calls("blackwell-cts")


@pytest.mark.parametrize("state", ["mixed", "allocated", "completing", "drained", ""])
def test_the_health_check_leaves_a_node_that_is_not_idle(site, state):
    site.stand_in("sinfo", f"echo {state}")

    site.run(HEALTH_CHECK)

    assert not site.calls("blackwell-cts")


def test_the_health_check_yields_to_a_prolog(site):
    site.state.mkdir()
    with (site.state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        site.run(HEALTH_CHECK)

    assert not site.calls("blackwell-cts")


def test_the_prolog_waits_for_a_health_check(site):
    log = site.folder / "log"
    site.stand_in("blackwell-cts", f"echo began >>{log}; sleep 0.5; echo ended >>{log}")
    with ThreadPoolExecutor() as background:
        health_check = background.submit(site.run, HEALTH_CHECK)
        while not (log.exists() or health_check.done()):
            time.sleep(0.01)
        site.run(PROLOG, CUDA_VISIBLE_DEVICES="0")

    assert log.read_text().split() == ["began", "ended", "began", "ended"]


def test_the_plugin_tests_the_idle_gpus(site):
    site.has_gpus("GPU-a", "GPU-b", "GPU-c", busy=["GPU-b", "GPU-b"])

    site.run(PLUGIN)

    assert site.calls("blackwell-cts")[0].startswith("[GPU-a,GPU-c] ")


def test_the_plugin_tests_nothing_if_it_cannot_tell_what_is_idle(site):
    site.stand_in("nvidia-smi", "exit 9")

    assert site.run(PLUGIN).returncode == 2
    assert not site.calls("blackwell-cts")


def test_only_an_operator_clears_the_plugins_fault(site):
    found = site.run(PLUGIN)
    answer(site, Ruling.PASS)

    later = site.run(PLUGIN)
    (site.state / "fault").unlink()

    assert (later.returncode, later.stdout) == (1, found.stdout)
    assert site.run(PLUGIN).returncode == 0


@EACH_RULING
def test_the_gate_lets_a_job_past_a_pass_a_doubt_or_a_time_limit(site, ruling):
    answer(site, ruling)
    script = re.search(r"- \|\n((?: {14}.*\n)+)", (DEPLOY / "kubernetes/gate.yaml").read_text())[1]

    ended = subprocess.run(["/bin/sh", "-c", script], env={"PATH": site.folder / "bin"}, capture_output=True)

    assert (ended.returncode == 0) == (ruling in (Ruling.PASS, Ruling.MODEL_ONLY, Ruling.SUITE, Ruling.INCOMPLETE))
