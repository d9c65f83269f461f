"""A pytest plugin for `suite.py`. It counts the cases that ran and times them, into the file that STOPWATCH names."""

import json
import os
import time
from pathlib import Path

_moments = []
_cases = set()


def pytest_runtest_logreport(report):
    _moments.append(time.perf_counter())  # the first is when the first setup, which opens the device, has ended
    if report.when == "call":
        _cases.add(report.nodeid)


def pytest_sessionfinish(session):
    if _cases and not hasattr(session.config, "workerinput"):
        timings = {"cases": len(_cases), "case_seconds": _moments[-1] - _moments[0]}
        Path(os.environ["STOPWATCH"]).write_text(json.dumps(timings))
