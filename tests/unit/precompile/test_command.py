import os
import shutil
import subprocess
import sys

import pytest

from blackwell_cts import cli, open_device
from blackwell_cts.device import compiler
from blackwell_cts.gpu import find_gpus
from blackwell_cts.paths import SUITE_ROOT
from blackwell_cts.precompile.idle_gpu import IdleGpu

from ..gpu.fake_driver import FakeDriver

SAMPLE = [
    "-k",
    "test_repeated_shifts or test_hbm or (same_results and tmem)",  # a heavy case, the soak and the screen
    *(f"tests/conformance/{name}" for name in ("tmem/test_shift.py", "soak", "screen/test_agreement.py")),
]
ONE_CASE = ["-n0", "tests/conformance/soak"]
RUN_SUITE = "import sys; from blackwell_cts import cli; sys.exit(cli._run_suite(sys.argv[1:]))"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def copy(tmp_path):
    """The suite in another folder, with new times on its files."""
    for part in ("src", "kernels", "tests/conformance"):
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(SUITE_ROOT / part, tmp_path / "copy" / part, ignore=skipped, copy_function=shutil.copyfile)
    return tmp_path / "copy"


def python(root, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(root / "src"), str(SUITE_ROOT)])}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def precompile(root, *arguments):
    return python(root, "-m", "blackwell_cts", "precompile", "--target=sm_100a", *arguments)


def entries(cache):
    return {path: path.stat().st_mtime_ns for path in [*cache.glob("*.zip"), *cache.glob("cases/*")]}


def test_a_rehearsal_of_the_suite_in_another_folder_compiles_nothing(cache, copy):
    filled = precompile(SUITE_ROOT, "-n1", *SAMPLE)
    assert (filled.returncode, filled.stderr) == (0, ""), filled.stdout
    assert "PASS" not in filled.stdout
    before = entries(cache)

    run = python(copy, "-c", RUN_SUITE, "-p", "tools.rehearsal", "-n0", "--soak=0.01s", "--require=sm_100a", *SAMPLE)

    assert run.returncode == 0, run.stdout + run.stderr
    assert f"rootdir: {copy}" in run.stdout
    assert entries(cache) == before
    assert not list(copy.glob("tests/**/*.pyc"))


def test_a_gpu_opens_without_compiling(tmp_path, monkeypatch):
    FakeDriver(tmp_path, monkeypatch)
    IdleGpu(find_gpus()[0].target)
    monkeypatch.delattr(compiler, "_run_nvrtc")
    open_device("gpu:0").close()


def test_a_kernel_that_does_not_compile_is_an_error(copy):
    (copy / "kernels/soak/hbm.cu").write_text("#error planted")

    filled = precompile(copy, *ONE_CASE)

    assert filled.returncode == 1
    assert "planted" in filled.stdout
    assert "is not complete" in filled.stdout


def test_a_selection_without_cases_is_an_error():
    filled = precompile(SUITE_ROOT, "-k", "no_such_case", *ONE_CASE)
    assert filled.returncode == 1
    assert "is not complete" in filled.stdout


def test_a_cache_that_would_not_be_trusted_is_refused(cache, capsys):
    cache.mkdir()
    cache.chmod(0o777)
    assert cli.main(["precompile", "--target=sm_100a"]) == 1
    assert "cannot be filled" in capsys.readouterr().out


def test_an_unknown_target_is_refused(capsys):
    with pytest.raises(SystemExit) as ended:
        cli.main(["precompile", "--target=sm_100a,sm_80"])
    assert ended.value.code == pytest.ExitCode.USAGE_ERROR
    assert "no target is named 'sm_80'" in capsys.readouterr().err
