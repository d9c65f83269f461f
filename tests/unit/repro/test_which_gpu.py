"""A reproducer names the GPU that the case ran on, and finds it again among others."""

import os
import shlex
import shutil
import subprocess

import pytest

from blackwell_cts.repro.folder import BUILD

from ..gpu.fake_driver import FakeDriver
from .conftest import POSE
from .test_command import EXACT, MODEL

# The last byte of each GPU's UUID is a digit of $GPUS. They are of no target, so the program stops once it has chosen.
DRIVER = """
#include <stdlib.h>
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
int cuDeviceGetCount(int* count) { *count = strlen(getenv("GPUS")); return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "stub"); return 0; }
int cuDeviceGetPCIBusId(char* id, int size, int device) { strcpy(id, "0"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) { *value = 1; return 0; }
int cuDeviceGetUuid_v2(char* id, int device) { memset(id, 0, 16); id[15] = getenv("GPUS")[device] - '0'; return 0; }
"""


@pytest.fixture
def ticket(repro, pose, tmp_path, monkeypatch):
    FakeDriver(tmp_path, monkeypatch).set(nvml={})
    pose()
    assert repro(EXACT, tmp_path / "ticket")[0] == 0
    return tmp_path / "ticket"


def test_the_readme_has_the_serial_number_and_the_uuid(ticket):
    readme = (ticket / "README.md").read_text()
    assert "serial 1650000000001, PCI 0000:1b:00.0" in readme
    assert f"by its UUID, {POSE.uuid}" in readme


def test_a_reproducer_from_the_model_names_no_gpu(repro, tmp_path):
    repro(EXACT, tmp_path, MODEL)
    assert 'find_gpu("")' in (tmp_path / "repro.cu").read_text()
    assert "serial" not in (tmp_path / "README.md").read_text()


@pytest.mark.nightly
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_program_finds_that_gpu_or_says_how_to_choose_another(ticket):
    def run(gpus, *options):
        environment = os.environ | {"GPUS": gpus, "LD_LIBRARY_PATH": str(ticket)}
        return subprocess.run(["./repro", *options], cwd=ticket, env=environment, capture_output=True, text=True)

    subprocess.run(shlex.split(BUILD), cwd=ticket, check=True)
    (ticket / "driver.c").write_text(DRIVER)
    subprocess.run(shlex.split("gcc -shared -fPIC driver.c -o libcuda.so.1"), cwd=ticket, check=True)

    assert f"GPU 3: stub at 0, UUID {POSE.uuid.removeprefix('GPU-')}" in run("0123").stdout
    assert "GPU 1: " in run("23").stdout
    assert "GPU 0: " in run("0123", "--gpu", "0").stdout
    absent = run("01")
    assert absent.returncode == 2
    assert f"{POSE.uuid}, which is not visible here. To test another GPU, add --gpu N (0 to 1)" in absent.stdout
