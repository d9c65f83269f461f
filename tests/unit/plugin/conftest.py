import json
import os
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import blackwell_cts.fmha  # noqa: F401  pytester unloads what a run imports, and ml_dtypes cannot be loaded twice
from blackwell_cts import paths

_IMPORTS = """\
import os, time
from pathlib import Path
import numpy as np
import pytest
from blackwell_cts import *
from blackwell_cts.compare import *
from blackwell_cts.errors import Incomplete
from blackwell_cts.marks import *
"""


class Project:
    """A small project that loads the plugin. Tests in its `suite` folder count as conformance cases."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self.started = []
        pytester.makeconftest('pytest_plugins = ["blackwell_cts.plugin"]')
        importable = shlex.join([str(Path(paths.__file__).parents[1]), str(Path(__file__).parents[2])])
        pytester.makeini(
            f"[pytest]\nstrict_markers = true\naddopts = -p no:cacheprovider --assert=plain\npythonpath = {importable}"
        )
        self.machine()

    def machine(self, *gpus, hardware=None, busy=(), exclusive=False, proven=True):
        described = {
            "gpus": gpus,
            "hardware": bool(gpus) if hardware is None else hardware,
            "busy": busy,
            "exclusive": exclusive,
            "proven": proven,
        }
        (self.path / "machine.json").write_text(json.dumps(described))

    def write(self, source, name="suite/test_cases.py"):
        (self.path / name).parent.mkdir(exist_ok=True)
        grade = "pytestmark = provisional()\n" if name.startswith("suite/") else ""  # unless the source has its own
        (self.path / name).write_text(_IMPORTS + grade + textwrap.dedent(source))

    def run(self, *arguments, fake=True):
        return self.pytester.runpytest_inprocess(*self._options(fake), *arguments)

    def start(self, *arguments, fake=True):
        return self.spawn([sys.executable, "-m", "pytest", *self._options(fake), *arguments])

    def spawn(self, command, **others):
        """As an interactive shell would: in a process group of its own, with Ctrl-C not ignored."""
        process = subprocess.Popen(
            command,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | others,
            text=True,
            process_group=0,
            preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGHUP)],
        )
        self.started.append(process)
        return process

    def stop_when_stalled(self, number, *arguments, fake=True):
        """Signal the whole run once a case has written `stalled`, and give its exit code."""
        process = self.start("--report=out", *arguments, fake=fake)
        while not (self.path / "stalled").exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.02)
        time.sleep(0.5)  # for earlier results to reach the controller
        os.killpg(process.pid, number)
        process.communicate(timeout=120)
        return process.returncode

    def _options(self, fake):
        return ["-p", "xdist.plugin", *(["-p", "unit.plugin.machine"] if fake else [])]

    def report(self, folder="out"):
        return json.loads((self.path / folder / "report.json").read_text())

    def column(self, name, device=0):
        """One field of every case in the report, by the case's name."""
        report = self.report()
        values = report["devices"][device][name]
        return {case.partition("::")[2]: value for case, value in zip(report["cases"], values, strict=True)}

    def openings(self):
        return [line.split()[0] for line in (self.path / "opened.log").read_text().splitlines()]


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("CI", raising=False)
    project = Project(pytester)
    yield project
    for process in project.started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
