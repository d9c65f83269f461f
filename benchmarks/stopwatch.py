"""A pytest plugin for `suite.py`. It writes times into the folder that STOPWATCH names."""

import atexit
import os
import time
from pathlib import Path

_FOLDER = Path(os.environ["STOPWATCH"])
_moments = []

if "PYTEST_XDIST_WORKER" not in os.environ:  # the command's sessions are forks, which end without calling this
    atexit.register(lambda: (_FOLDER / "first_process").write_text(str(time.process_time())))


def pytest_runtest_logreport():
    _moments.append(time.perf_counter())  # the first is when the first setup, which opens the device, has ended


def pytest_sessionfinish():
    (_FOLDER / "cases").write_text(str(_moments[-1] - _moments[0] if _moments else 0))
