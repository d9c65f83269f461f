import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from blackwell_cts import paths

from ..gpu.fake_driver import FakeDriver
from ..plugin.conftest import project  # noqa: F401


class Command:
    """Runs `blackwell-cts` on a project's cases: on the fake machine, or after `use_driver` on a fake driver."""

    def __init__(self, project, monkeypatch):  # noqa: F811
        self._project, self._monkeypatch = project, monkeypatch
        self._options = ["-p", "unit.plugin.machine"]
        self.temporary = project.pytester.mkdir("temporary")
        monkeypatch.setenv("PYTHONPATH", str(paths.SUITE_ROOT / "src"))

    def use_driver(self, **settings):
        driver, self._options = FakeDriver(self._project.path, self._monkeypatch), []
        driver.set(**settings)
        return driver

    def start(self, *arguments, **streams):
        path = os.pathsep.join([os.environ["PYTHONPATH"], str(paths.SUITE_ROOT / "tests")])
        environment = os.environ | {"PYTHONPATH": path, "TMPDIR": str(self.temporary), "OF_RUN": str(self.temporary)}
        for name in ("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT"):
            environment.pop(name, None)
        command = [sys.executable, "-m", "unit.node.suite_here", *self._options, *arguments]
        return self._project.spawn(command, env=environment, **streams)

    def __call__(self, *arguments):
        process = self.start(*arguments, stderr=-1)
        output, errors = process.communicate(timeout=120)
        lines = output.splitlines()
        return SimpleNamespace(ret=process.returncode, lines=lines, match=pytest.LineMatcher(lines), errors=errors)

    def processes(self):
        """The ids of the run's living processes, each with its command line."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if f"OF_RUN={self.temporary}\0".encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text()
            except OSError:
                pass
        return found


@pytest.fixture
def command(project, monkeypatch):  # noqa: F811
    return Command(project, monkeypatch)
