"""What the command prints, and its metrics."""

import contextlib
import json
import os
import pty
import re
import shlex
import signal
import stat

import pytest

from blackwell_cts.node import progress

from ..gpu.fake_driver import eventually

ONE_BAD_GPU = """
    pytestmark = witness("w")

    @cases(step=range(30))
    def test_case(device, step):
        device.work(wrong_on=[2] * (device.info.name == "gpu:1" and step > 9))

    @cases(step=range(2))
    def test_alike(device, step):
        device.work(wrong_on=range(4))
"""


@pytest.fixture(autouse=True)
def _cases(project):
    project.machine("sm_100a", "sm_100a")
    project.write(ONE_BAD_GPU)


def test_a_run_ends_with_rows_then_causes_then_what_to_do_and_the_verdict(command):
    run = command("-n0")

    run.match.fnmatch_lines(
        [
            "device*passed  failed  verdict   action",
            "gpu:0 * 30 * 2 * FAIL   report",
            "gpu:1 * 10 * 22 * FAIL  replace",
            "20 cases failed on gpu:1 (cause: hardware). This GPU: SM 2 *",
            "  and 19 more, in test_case",
            "4 cases failed on gpu:0, gpu:1 (cause: software). *",
            "What to do:",
            "  Take gpu:1 out of service. To confirm:",
            "    blackwell-cts repro * --device GPU-1 -o ticket",
            "  No GPU is blamed. *",
        ]
    )
    assert run.lines[-1].startswith("FAIL: 22 cases failed on gpu:1 (SM 2)")
    assert len(run.lines) < 45
    assert not any("def test" in line or "\x1b" in line for line in run.lines)
    confirm = run.lines[run.lines.index("  Take gpu:1 out of service. To confirm:") + 1]
    command(*shlex.split(confirm)[1:]).match.fnmatch_lines(["FAIL: 1 case failed on gpu:1 (SM 2)*"])


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize("option", ["--format=pytest", "-v", "--tb=long", "-s"])
def test_pytests_own_view_is_an_option_away(command, option):
    run = command("-n0", "-k", "alike", option)
    run.match.fnmatch_lines(["*def test_alike*", "*test_alike[[]gpu:1-step=1*", "FAIL: 2 cases failed on gpu:0*"])
    assert run.ret == 1


def test_a_program_gets_only_its_answer(command, monkeypatch):
    monkeypatch.setenv("NODE_NAME", "node-7")
    line, as_json = command("-n0", "--format=line", "-v"), command("-n0", "--format=json")
    assert (line.ret, len(line.lines), "replace gpu:1" in line.lines[0], line.errors) == (1, 1, True, "")
    answer = json.loads("\n".join(as_json.lines))
    assert (answer["node"], [gpu["action"] for gpu in answer["devices"]]) == ("node-7", ["report", "replace"])


def test_a_killed_run_leaves_no_old_pass_in_the_metrics(project, command):
    def verdicts():
        return re.findall(r'^blackwell_cts_(?:gpu_)?verdict.*verdict="(.*?)"} 1', metrics.read_text(), re.MULTILINE)

    metrics = project.path / "gpus.prom"
    project.write(
        """
        def test_case(device):
            device.work()
            if Path("hang").exists(): Path("stalled").touch(); time.sleep(600)
    """
    )
    umask = os.umask(0o077)
    try:
        assert command("-n0", f"--metrics={metrics}").ret == 0
    finally:
        os.umask(umask)
    assert (verdicts(), stat.S_IMODE(metrics.stat().st_mode)) == (["PASS"] * 3, 0o644)

    (project.path / "hang").touch()
    process = command.start("-n0", f"--metrics={metrics}")
    assert eventually((project.path / "stalled").exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert set(verdicts()) == {"INCOMPLETE"}


@pytest.mark.parametrize("file", ["absent/gpus.prom", ".", "/dev/null"])
def test_metrics_go_only_to_a_regular_file(command, file):
    run = command(f"--metrics={file}")
    assert (run.ret, "--metrics" in run.errors) == (4, True)


def test_a_terminal_shows_a_row_for_each_gpu_and_in_a_soak_its_power(project, command, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    command.use_driver(gpus=[{}, {}], nvml={})
    project.write("""
        @pytest.mark.soak
        def test_soak(device, soak):
            assert_same_bits(device.array(np.ones(4)).numpy(), np.ones(4))
            device.launches += 1
            time.sleep(soak.seconds)
    """)
    ours, theirs = pty.openpty()
    process = command.start("-n0", "--soak=3s", stdout=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # which is how a terminal ends
        while data := terminal.read(4096):
            shown += data

    text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode())
    assert all(re.search(rf"gpu:{n} .* 0 of 1 +\d s left +71 W, 41 C", text) for n in range(2)), text
    assert (process.wait(), text.splitlines()[-1][:4]) == (0, "PASS")


def test_a_terminal_that_closes_costs_the_run_neither_its_report_nor_its_exit_code(project, command, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    project.write("""
        def test_case(device):
            Path("begun").touch()
            time.sleep(1)
            device.work()
    """)
    ours, theirs = pty.openpty()
    process = command.start("-n0", "--report=out", stdout=theirs)
    assert eventually((project.path / "begun").exists)
    os.close(ours), os.close(theirs)
    assert (process.wait(), project.report()["verdict"]["word"]) == (0, "PASS")


def test_a_log_gets_a_line_now_and_then(monkeypatch):
    now, lines = [0], []
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    rows = [
        progress.Row("gpu:0", total=9, has_ended=True),
        progress.Row("gpu:1", {"soak"}, total=9, failed=2, seconds_left=61, readings="700 W, 80 C"),
    ]
    log = progress.LogLines(lines.extend)
    for now[0] in range(3600):
        log.show(rows)
    assert lines[0] == "10 s: 17 of 18 cases, 2 failed on gpu:1, 1 min 01 s left; gpu:1: 700 W, 80 C"
    assert 20 < len(lines) < 40
