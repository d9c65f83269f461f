"""--time-limit. What hangs here would do so for minutes, so these tests measure no speed."""

import pytest

from ..gpu.fake_driver import eventually

CASES = """
    pytestmark = witness("w")
    runs = []

    def test_first(device): device.work({first})

    def test_second(device):
        runs.append(1)
        if device.info.name == "gpu:0" and {hangs}: time.sleep(600)
        device.work({second})
"""


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize(
    ("body", "exit_code"),
    [
        ({"first": "", "hangs": "True", "second": ""}, 12),
        ({"first": "wrong_on=[1] * (device.info.name == 'gpu:0')", "hangs": "True", "second": ""}, 1),
        ({"first": "", "hangs": "len(runs) == 2", "second": "'timeout' * (device.info.name == 'gpu:0')"}, 1),
    ],
    ids=["nothing-failed", "a-case-failed", "a-rerun-hangs"],
)
def test_a_gpu_that_hangs_is_stopped_and_the_other_keeps_its_pass(project, command, body, exit_code):
    project.machine("sm_100a", "sm_100a")
    project.write(CASES.format(**body))

    run = command("-n0", "--time-limit=9s", "--report=out", "--require=sm_100a", "--expect-gpus=2")

    hung, sound = (gpu["verdict"] for gpu in project.report()["devices"])
    assert (run.ret, hung["exit_code"], hung["action"], sound["word"]) == (exit_code, exit_code, "retest", "PASS")
    run.match.fnmatch_lines(["*the time limit of 9 s ended the run*"])
    assert eventually(lambda: not command.processes(), seconds=10)


def test_the_limit_does_not_turn_what_every_sm_does_alike_into_a_drain(project, command):
    project.machine("sm_100a")
    project.write(CASES.format(first="", hangs="len(runs) == 2", second="'timeout'"))
    assert command("-n0", "--time-limit=7s", "--format=line").lines[0].startswith("FAIL: report gpu:0")


def test_a_soak_that_is_stopped_keeps_what_it_has_found(project, command):
    project.machine("sm_100a")
    project.write("""
        from blackwell_cts.every_sm import OddSms

        @witness("w")
        def test_soak(device, screen):
            device.work()
            screen.record({"fp32": 1}, [], OddSms("SMs disagree", {frozenset([2])}, again=[frozenset([2])]))
            time.sleep(600)
    """)
    assert command("-n0", "--time-limit=7s", "--format=line").lines[0].startswith("FAIL: drain; replace gpu:0")


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize(
    "settings",
    [
        {"results": {"cuInit": "block"}},
        {"results": {"cuDevicePrimaryCtxRetain": "block"}},
        {"nvml": {"device_get_serial": "block"}},
    ],
    ids=["listing", "context", "nvml"],
)
def test_a_hung_driver_gives_incomplete_and_a_report(project, command, settings):
    command.use_driver(**settings)
    project.write("def test_case(device): assert_same_bits(device.array(np.ones(4)).numpy(), np.ones(4))")

    run = command("-n0", "--time-limit=6s", "--report=out", "--require=sm_90a", "--format=line")

    assert (run.ret, project.report()["verdict"]["word"], run.lines[0][:10]) == (12, "INCOMPLETE", "INCOMPLETE")
    assert eventually(lambda: not command.processes(), seconds=10)


def test_a_run_that_ends_in_time_passes(project, command):
    project.machine("sm_100a")
    project.write(CASES.format(first="", hangs="False", second=""))
    assert command("-n0", "--time-limit=10m").ret == 0


@pytest.mark.parametrize("options", [["--time-limit=0"], ["--time-limit=soon"], ["--time-limit=9s", "--pdb"]])
def test_a_limit_that_cannot_be_kept_is_refused(command, options):
    assert command(*options).ret == 4
