"""A pytest plugin for `suite.py`. Each process writes what it ran, and its times, into the folder STOPWATCH names.

If that folder has a file `only`, just the cases that it lists are kept.
"""

import json
import os
import time
from pathlib import Path

import pytest

_FOLDER = Path(os.environ["STOPWATCH"])
_moments = []
_cases = set()


def pytest_collection_modifyitems(items):
    if (_FOLDER / "only").exists():
        only = set((_FOLDER / "only").read_text().splitlines())
        items[:] = [item for item in items if item.nodeid in only]


def pytest_runtest_logreport(report):
    _moments.append(time.perf_counter())  # the first is when the first setup, which opens the device, has ended
    if report.when == "call" and getattr(report, "blackwell_cts", {}).get("outcome") != "skipped":
        _cases.add(report.nodeid)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    name = getattr(session.config, "workerinput", {}).get("workerid", "controller")
    times = {
        "cases": len(_cases),
        "case_seconds": _moments[-1] - _moments[0] if _moments else 0,
        "cpu_seconds": time.process_time(),
    }
    (_FOLDER / f"{name}.json").write_text(json.dumps(times))
