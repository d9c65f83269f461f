"""The examples, and the manual's tests that use their files, pass as projects of their own."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from blackwell_cts.paths import SUITE_ROOT

CUDA_PART, TRITON_PART = (SUITE_ROOT / "docs/own-kernels.md").read_text().split("\n## Triton and Gluon\n")


def run_example(name, manual, folder):
    """Pytest's summary for a copy of the example, to which the manual's Python is added as one more file of tests."""
    project = shutil.copytree(SUITE_ROOT / "examples" / name, folder / "project")
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (project / "test_manual.py").write_text("\n".join(block for block in blocks if "def test_" in block))
    environment = os.environ | {"PYTHONPATH": str(SUITE_ROOT / "src")}

    command = [sys.executable, "-m", "pytest", "--device", "model"]
    run = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def installed(*packages):
    return sum(find_spec(package) is not None for package in packages)


def test_own_kernel(tmp_path):
    assert f"{4 + installed('triton', 'cutlass')} passed" in run_example("own_kernel", CUDA_PART, tmp_path)


@pytest.mark.skipif(not installed("triton"), reason="needs Triton")
def test_triton_project(tmp_path):
    assert f"{3 + installed('torch')} passed" in run_example("triton_project", TRITON_PART, tmp_path)
