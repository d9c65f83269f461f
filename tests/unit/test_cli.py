"""The `blackwell-cts` command, on the real suite and the real model."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from blackwell_cts import UnusableEnvironment, cli, gpu, paths

from .checkout import run_pytest

A_FILE = "tests/conformance/tmem/test_addressing.py"


@pytest.fixture
def installed(tmp_path):
    """The package as pyproject.toml lays it out in a wheel."""
    site = tmp_path / "site [1]"
    wheel = tomllib.loads((paths.SUITE_ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"][
        "wheel"
    ]
    for source, place in {"src/blackwell_cts": "blackwell_cts", **wheel["force-include"]}.items():
        if (paths.SUITE_ROOT / source).is_dir():
            shutil.copytree(paths.SUITE_ROOT / source, site / place, ignore=shutil.ignore_patterns("__pycache__"))
    return site


def files(folder):
    """Python itself caches the modules that it imports before the command starts."""
    return {path for path in folder.rglob("*") if "suite" in path.parts or "__pycache__" not in path.parts}


def test_an_installed_copy_runs_from_any_folder_with_the_checkouts_ids(installed, tmp_path):
    folder = tmp_path / "someone's project"
    folder.mkdir()
    (folder / "conftest.py").write_text("raise SystemExit('this conftest.py is not the suite\\'s')")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    before = files(installed)
    command = [
        sys.executable,
        "-Pm",
        "blackwell_cts",
        "--device",
        "model",
        "-m",
        "smoke",
        "-n2",
        "--format=pytest",
        "--report",
        "out",
        A_FILE,
    ]

    environment = os.environ | {"PYTHONPATH": str(installed), "BLACKWELL_CTS_CACHE": str(tmp_path / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    assert f"rootdir: {installed}" in result.stdout
    report = json.loads((folder / "out/report.json").read_text())
    assert {case.partition("::")[0] for case in report["cases"]} == {A_FILE}
    assert report["selection"]["paths"] == [A_FILE]
    assert files(installed) == before
    assert list((tmp_path / "cache").glob("cases/*"))
    assert not (folder / ".pytest_cache").exists()
    assert "warning" not in result.stdout


def test_the_command_never_takes_the_model_unasked(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    environment |= {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(Path(paths.__file__).parents[1])}
    command = [sys.executable, "-m", "blackwell_cts", A_FILE]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 11
    assert "--device model" in result.stdout


def test_sm_121a_runs_the_witnesses_of_sm_120a():
    run = run_pytest("--device=model:sm_121a", "-k", "sm120", "tests/conformance/compilers")
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"the CPU model of sm_121a: \d+ passed;", run.stdout)  # so none was skipped


def test_info_shows_what_would_be_tested(capsys):
    assert cli.main(["info", "--device", "model,model:sm_90a"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["feature", "sm_100a", "sm_90a"] in rows
    assert ["tcgen05", "tested", "-"] in rows


def test_info_says_what_is_wrong(capsys, monkeypatch):
    def find_gpus():
        raise UnusableEnvironment("The NVLink fabric is not up. Start nvidia-fabricmanager.")

    monkeypatch.setattr(gpu, "find_gpus", find_gpus)
    assert cli.main(["info"]) == 11
    assert "UNUSABLE: The NVLink fabric is not up. Start" in capsys.readouterr().out


def test_compare_shows_a_reports_text_as_text(tmp_path, capsys):
    report = Path(__file__).parent / "report/data/report-v1.json"
    (tmp_path / "report.json").write_text(report.read_text().replace("CPU model", "\\u001b[2J"))
    assert cli.main(["compare", str(report), str(tmp_path)]) == 0
    assert "\\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["compare"], ["info", "--device=cpu"]])
def test_a_subcommands_usage_error_has_pytests_code(arguments):
    with pytest.raises(SystemExit) as ended:
        cli.main(arguments)
    assert ended.value.code == pytest.ExitCode.USAGE_ERROR


def test_info_adds_up_repeated_devices_as_a_run_does(capsys):
    cli.main(["info", "--device=model:sm_90a", "--device=model:sm_103a"])

    shown = capsys.readouterr().out
    assert "model:sm_90a" in shown
    assert "model:sm_103a" in shown


@pytest.mark.parametrize("module", ["blackwell_cts.cli", "blackwell_cts.gpu.child.server"])
def test_the_processes_that_compute_nothing_start_without_ml_dtypes(module):
    script = f"import sys, {module}; assert 'ml_dtypes' not in sys.modules; blackwell_cts.fmha.forward"
    subprocess.run([sys.executable, "-c", script], env={"PYTHONPATH": str(Path(paths.__file__).parents[1])}, check=True)
