"""The family through the command, on a model that poses as a Blackwell GPU."""

import json
from dataclasses import replace

import pytest

from blackwell_cts import backends, cli, gpu
from blackwell_cts.defects import plant
from blackwell_cts.device import DeviceInfo, cache
from blackwell_cts.every_sm import launch
from blackwell_cts.model import ModelDevice
from blackwell_cts.paths import CONFORMANCE
from conformance.codegen import test_chains

from .planted import KNOWN, NEW, Miscompiling, chain, known_chain, new_chain

POSE = DeviceInfo("gpu:0", "sm_100a", True, "posing model", 2, "GPU-00000000-0000-0000-0000-000000000003")
FILE = "tests/conformance/codegen/test_chains.py"
CASE = f"{FILE}::test_no_chain_meets_a_new_miscompile[gpu:0-kind=integer-seed=0]"
KNOWN_CASE = "tests/conformance/codegen/test_known.py::test_a_known_miscompile_is_mended[gpu:0-name=saturated_negation]"


@pytest.fixture
def command(monkeypatch, capfd):
    """command(device, chains, *arguments) gives the exit code and the output. Every seed makes those chains."""
    open_device = backends.open_device
    monkeypatch.setattr(launch, "_RERUNS", 1)

    def run(device, chains, *arguments):
        device.info = replace(POSE, sm_count=device.info.sm_count)
        monkeypatch.setattr(gpu, "find_gpus", lambda: [device.info])
        monkeypatch.setattr(
            backends, "open_device", lambda name, jit=False: device if name == POSE.name else open_device(name)
        )
        monkeypatch.setattr(test_chains, "chains_of", lambda *_: chains)
        return cli.main(arguments), "".join(capfd.readouterr())

    return run


def test_known_miscompiles_pass_and_are_listed_and_compare_shows_one_that_is_mended(command, tmp_path):
    before, after = str(tmp_path / "before"), str(tmp_path / "after")

    exit_code, output = command(Miscompiling(KNOWN), [known_chain()], CASE, KNOWN_CASE, "--report", before)
    command(Miscompiling(), [known_chain()], CASE, KNOWN_CASE, "--report", after)
    _, comparison = command(Miscompiling(), [], "compare", before, after)

    assert exit_code == 0
    assert "gpu:0: 1 chain, and 1 known miscompile:\n  saturated_negation, in 1 chain\n" in output
    assert "1 passed, 1 waived" in output
    assert "now passing" in comparison
    assert "other bits" not in comparison


def test_a_new_miscompile_in_a_soak_blames_software_and_gives_its_seed(command, tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path / "cache"))
    soak = f"{FILE}::test_new_seeds_meet_no_new_miscompile", "--soak=0.01s", "--screen-seed=77", f"--report={tmp_path}"

    exit_code, output = command(Miscompiling(NEW), [new_chain()], *soak)

    verdict = json.loads((tmp_path / "report.json").read_text())["verdict"]
    assert (exit_code, verdict["cause"], verdict["action"]) == (1, "software", "report")
    assert "The compiler. The GPU is not to blame." in output
    assert "It is 0x0 when optimised, and 0x2 at -O0.\n  // From --screen-seed 77\n" in output
    assert cache.is_empty()


def test_a_reproducer_has_only_the_reduced_chain_and_expects_the_right_value(command, tmp_path):
    exit_code, output = command(Miscompiling(KNOWN, NEW), [known_chain(), new_chain()], "repro", CASE, f"-o{tmp_path}")

    assert exit_code == 0, output
    assert "second GPU" not in output
    ptx = (tmp_path / "kernels/chains.ptx").read_text()
    assert "popc.b32" in ptx
    assert "xor.b32" not in ptx
    assert "cvt.sat" not in ptx
    assert (tmp_path / "data/chains_buffer1_expected.bin").read_bytes() == (2).to_bytes(8, "little") * 128


def test_one_bad_sm_is_named_and_is_no_miscompile(command):
    class Struck:
        needs, hangs = None, False

        def planted_in(self, ptx):
            sm_5_adds_1 = "mov.u32 b32_w2, %smid; set.eq.u32.u32 b32_w2, b32_w2, 5; sub.s32 b32_w2, b32_w1, b32_w2;"
            return ptx.replace("mov.b32 b32_w2, b32_w1;", sm_5_adds_1)

    plant(device := ModelDevice("sm_100a", sm_count=6), Struck())

    exit_code, output = command(device, [chain("not.b32 b32_w1, b32_a1", "mov.b32 b32_w2, b32_w1")], CASE)

    assert exit_code == 1
    assert "1 case failed on gpu:0 (SM 5) (cause: unknown, action: retest)" in output
    assert "Miscompile" not in output


@pytest.mark.parametrize(("markers", "is_selected"), [("", False), ("not tma", False), ("codegen", True)])
def test_the_family_runs_only_when_it_is_asked_for(capfd, markers, is_selected):
    others = (f"--ignore={folder}" for folder in CONFORMANCE.iterdir() if folder.name != "codegen")

    cli.main(["--device=model", "--collect-only", "-q", "-m", markers, *others])

    assert ("codegen/test_chains.py" in capfd.readouterr().out) == is_selected
