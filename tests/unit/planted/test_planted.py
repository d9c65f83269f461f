"""A sample of the planted faults is run, and the rest must still apply. NIGHTLY=1 runs them all."""

import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from blackwell_cts.paths import SUITE_ROOT
from unit import planted

FAULTS = [
    pytest.param(fault, id=f"{module.name}-{fault.name}")
    for module in pkgutil.iter_modules(planted.__path__)
    if not module.name.startswith("test_")
    for fault in importlib.import_module(f"{planted.__name__}.{module.name}").FAULTS
]
# An edit that merely crashes the model would fail any case, and prove nothing.
HONEST_FAILURE = re.compile(r"([\w.]*\.)?(Mismatch|KernelFault|TensorMapError|Failed|AssertionError)\b|assert ")


def broken_copy(fault, folder):
    for part in ("src", "tests/conformance"):
        shutil.copytree(SUITE_ROOT / part, folder / part)
    for part in ("conftest.py", "pyproject.toml"):
        shutil.copy(SUITE_ROOT / part, folder)
    if fault.file.startswith("kernels/"):
        shutil.copytree(SUITE_ROOT / "kernels", folder / "kernels")
    else:
        (folder / "kernels").symlink_to(SUITE_ROOT / "kernels")  # so that compiles come from the cache
    (folder / fault.file).write_text(fault.edited())


@pytest.mark.parametrize("fault", FAULTS)
def test_the_edit_still_applies_and_its_tests_exist(fault):
    assert fault.edited() != (SUITE_ROOT / fault.file).read_text()
    for file, test in (node_id.partition("[")[0].split("::") for node_id in fault.node_ids()):
        assert f"def {test}(" in (SUITE_ROOT / file).read_text()


@pytest.mark.nightly(sample=20)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_suite_catches(fault, tmp_path):
    broken_copy(fault, tmp_path)

    command = [sys.executable, "-m", "pytest", f"--device={fault.device}", "--junitxml=junit.xml", "--tb=line"]
    run = subprocess.run([*command, *fault.node_ids()], cwd=tmp_path, capture_output=True, text=True)

    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout + run.stderr
    failures = {
        case.get("name"): failure.get("message")
        for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
        for failure in case.iter("failure")
    }
    for node_id in fault.node_ids():
        wanted = node_id.partition("::")[2]
        messages = [message for name, message in failures.items() if wanted in (name, name.partition("[")[0])]
        assert any(HONEST_FAILURE.match(message) and fault.saying in message for message in messages), run.stdout
