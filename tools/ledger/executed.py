"""Records, for each target, a few default cases that together execute every form that the suite does:

    python -m tools.ledger.executed --device model:sm_120a [TESTS]

It adds what the cases that pass have executed on the model, and forgets the cases that are gone. With `--listed` it
runs only those that some target has listed already. It needs one process, so leave out `-n`.
"""

import functools
import json
from pathlib import Path

import pytest

from blackwell_cts.paths import CONFORMANCE
from blackwell_cts.plugin.traits import TRAITS, options_for
from blackwell_cts.report.results import without_device

from .. import exec_pytest

FILE = Path(__file__).with_suffix(".json")
TRACED = pytest.StashKey[set]()
_passed = {}  # the forms of each case, by target


@functools.cache
def stored():
    """The forms for which each case is listed, by target and then by case."""
    return json.loads(FILE.read_text())


def case_id(item):
    return without_device(item.nodeid, item.stash[TRAITS].device.name).removeprefix("tests/conformance/")


def check(item, forms):
    """Each case that runs on the model must still execute the forms for which it is listed."""
    __tracebackhide__ = True
    item.stash[TRACED] = forms
    listed = stored().get(item.stash[TRAITS].device.target, {}).get(case_id(item), [])
    if not item.config.pluginmanager.has_plugin(__name__) and (missing := sorted(set(listed) - forms)):
        raise AssertionError(f"the ledger lists this case for {missing}, which it did not execute.\n{__doc__}")


def pytest_addoption(parser):
    parser.addoption("--listed", action="store_true", help="Run only the cases that the ledger lists for some target.")


@pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, so that the suite's plugin has read the marks
def pytest_collection_modifyitems(config, items):
    yield
    listed = {case for cases in stored().values() for case in cases}
    items[:] = [item for item in items if case_id(item) in listed or not config.option.listed]


def pytest_runtest_makereport(item, call):
    traits = item.stash[TRAITS]
    checks_a_result = not {"fault", "observed"} & traits.markers and traits.family != "compilers"
    if call.when == "call" and not call.excinfo and checks_a_result and not options_for(traits.markers, on_gpu=False):
        _passed.setdefault(traits.device.target, {})[case_id(item)] = item.stash[TRACED]


def pytest_sessionfinish():
    updated = {target: _fewest(_still_there(stored().get(target, {})) | cases) for target, cases in _passed.items()}
    FILE.write_text(json.dumps(stored() | updated, indent=0, sort_keys=True) + "\n")


def _still_there(cases):
    def is_there(case):
        file, _, name = case.partition("::")
        path = CONFORMANCE / file
        return path.exists() and f"def {name.partition('[')[0]}(" in path.read_text()

    return {case: set(forms) for case, forms in cases.items() if is_there(case)}


def _fewest(cases):
    """Take the case that adds the most forms, until none adds any."""
    chosen, covered = {}, set()
    while new := cases[best := max(sorted(cases), key=lambda case: len(cases[case] - covered))] - covered:
        chosen[best] = sorted(new)
        covered |= new
    return chosen


if __name__ == "__main__":
    exec_pytest("tools.ledger.executed")
