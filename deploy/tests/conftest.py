"""deploy/ under the real tools. A test skips without its programs. docs/deploy.md has the command."""

import shutil
import socket
import subprocess
import sys

import pytest
from servers import ROOT

from unit.deploy.installed import Installed

CASE = "tests/conformance/tma/test_tiled_loads.py -m smoke -k 'test_a_swizzle_moves and BFLOAT16 and 32'"


@pytest.fixture
def start(tmp_path):
    """Starts a server, whose log goes to the test's folder. It is stopped after the test."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("starts servers, so it needs a network namespace with only loopback")
    servers = []

    def start(program, *arguments, **options):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
        with (tmp_path / f"{program}.log").open("a") as log:
            servers.append(subprocess.Popen([program, *arguments], stdout=log, stderr=log, **options))

    yield start
    for server in reversed(servers):
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


class Rehearsal(Installed):
    """The real command runs one case, on a model that poses as a GPU."""

    def __init__(self, folder):
        super().__init__(folder)
        self.set(PYTHONPATH=f"{ROOT}/src:{ROOT}:{ROOT}/tests:{ROOT}/deploy/tests")
        self.give("")

    def give(self, options):
        posing = "-p tools.rehearsal -p eight_sms --all-copies -n 0"
        self.stand_in("blackwell-cts", f'exec {sys.executable} -m blackwell_cts "$@" {posing} {CASE} {options}')

    def plant(self):
        self.give("--plant tma-load-wrong-row")


@pytest.fixture
def site(tmp_path):
    return Rehearsal(tmp_path)
