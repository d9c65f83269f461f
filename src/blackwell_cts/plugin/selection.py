"""Collection: a case for each test and device, which of them run, and in what order."""

import gc
from collections import Counter
from collections.abc import Generator, Sequence

import pytest

from blackwell_cts.device import DeviceInfo
from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.session import SESSION
from blackwell_cts.plugin.traits import (
    TRAITS,
    Traits,
    lacking,
    markers_in,
    needs_of,
    options_for,
    path_in_suite,
    traits_of,
)
from blackwell_cts.processes import FEW_COLLECTIONS
from blackwell_cts.report.results import GRADES
from blackwell_cts.run.facts import Plan, Planned
from blackwell_cts.run.tally import NO_DEVICE

# Only our `device` fixture asks for this, so a project's own fixture or parameter of that name is left alone.
_PARAMETER = "cts_device_info"
# Stands in while there is no usable device. That is an error only if a test that needs one is selected.
_NO_DEVICE = DeviceInfo(NO_DEVICE, "", is_hardware=True, product="", sm_count=0)
_GOLDEN_RATIO = 0.618034
_DESELECTED = pytest.StashKey[int]()  # cases that would otherwise have run
_HELD_BACK = pytest.StashKey[Counter[str]]()


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """The suite's collection makes many objects that last the whole run, so the garbage collector passes them over."""
    if not session.config.stash[SESSION].is_suite:
        return (yield)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(*FEW_COLLECTIONS)
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # so that the device comes first in the id
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _PARAMETER in metafunc.fixturenames:
        devices = metafunc.config.stash[SESSION].choice.devices or [_NO_DEVICE]
        metafunc.parametrize(_PARAMETER, devices, ids=[info.name for info in devices])


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None, object, object]:
    """Describing a case takes time, so only a filter that may ask for a grade or a feature has them all described."""
    if config.option.keyword or GRADES.keys() & markers_in(config.option.markexpr):
        _describe(items)
    result = yield  # -m, -k and --deselect
    _hold_back(config, items)
    _describe(items)
    if undocumented.worker_input(config):
        _spread_slow_cases(items)
    items.sort(key=_run_order)
    return result


def pytest_deselected(items: Sequence[pytest.Item]) -> None:
    for item in items:
        if _device_of(item) and not _missing_options(item):
            item.config.stash[_DESELECTED] = item.config.stash.get(_DESELECTED, 0) + 1


@pytest.hookimpl(tryfirst=True)  # before an xdist worker says that it has collected
def pytest_collection_finish(session: pytest.Session) -> None:
    stash, cts = session.config.stash, session.config.stash[SESSION]
    cases = {item.nodeid: _planned(item.stash[TRAITS]) for item in session.items if TRAITS in item.stash}
    others = sum(TRAITS not in item.stash for item in session.items)
    held_back = dict(stash.get(_HELD_BACK, {}))
    cts.shared.note(cts.name, "plan", Plan(cases, others, held_back, stash.get(_DESELECTED, 0)))
    if cases and cts.cannot_pass:
        session.items.clear()


def _device_of(item: pytest.Item) -> DeviceInfo | None:
    device = undocumented.parameters_of(item)[0].get(_PARAMETER)
    return device if isinstance(device, DeviceInfo) else None


def _planned(traits: Traits) -> Planned:
    return Planned(traits.device.name, traits.family, traits.grade, traits.in_suite, applies=not traits.lacks)


def _run_order(item: pytest.Item) -> tuple[bool, ...]:
    """Provisional cases go late and conjectures last, so that our mistake cannot cost a GPU its firmer results.

    Among the suite's cases of one grade, what finds the most goes first: a case for every unit, and then the screen.
    """
    traits = item.stash.get(TRAITS, None)
    grade, family = (traits.grade, traits.family) if traits else ("", "")
    is_quick = bool(traits and traits.in_suite and "smoke" in traits.markers and family != "screen")
    return grade == "conjecture", grade == "provisional", family == "soak", not is_quick, family != "screen"


def _spread_slow_cases(items: list[pytest.Item]) -> None:
    """xdist deals runs of neighbours, so a file of slow cases would keep one worker busy long after the others.

    They are scattered over the first half of the list, in steps of the golden ratio, which puts neighbours far apart.
    """
    places = {item: index / len(items) for index, item in enumerate(items)}
    slow = (item for item in items if TRAITS in item.stash and item.stash[TRAITS].is_slow)
    for count, item in enumerate(slow):
        places[item] = count * _GOLDEN_RATIO % 1 / 2
    items.sort(key=places.__getitem__)


def _describe(items: list[pytest.Item]) -> None:
    for item in items:
        if TRAITS not in item.stash and (device := _device_of(item)):
            traits = item.stash[TRAITS] = traits_of(item, device)
            item.extra_keyword_matches.update(traits.needs)  # for -k
            if traits.grade:
                item.add_marker(traits.grade)
            if traits.lacks:
                item.add_marker(pytest.mark.skip(reason=f"{device.target} lacks {' and '.join(traits.lacks)}"))


def _missing_options(item: pytest.Item) -> list[str]:
    if not (device := _device_of(item)):
        return []
    needed = options_for({mark.name for mark in item.iter_markers()}, device.is_hardware)
    missing = [option for option in needed if not item.config.getoption(option)]
    if item.get_closest_marker("codegen") and not _wants_codegen(item.config):
        missing.append("-m codegen")
    return missing


def _wants_codegen(config: pytest.Config) -> bool:
    named = (config.invocation_params.dir / argument.partition("::")[0] for argument in config.args)
    return "codegen" in markers_in(config.option.markexpr) or any(
        path_in_suite(path).startswith("codegen") for path in named
    )


def _hold_back(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Deselects the cases that are not run unless asked for."""
    kept, held, counts = [], [], config.stash.setdefault(_HELD_BACK, Counter())
    for item in items:
        if (missing := _missing_options(item)) and (device := _device_of(item)):
            held.append(item)
            if not lacking(device, needs_of(item.iter_markers("needs"))):
                counts[" with ".join(missing)] += 1
        else:
            kept.append(item)
    if held:
        items[:] = kept
        config.hook.pytest_deselected(items=held)
