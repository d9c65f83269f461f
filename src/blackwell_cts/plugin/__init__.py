"""The pytest plugin. Load it with `pytest_plugins = ["blackwell_cts.plugin"]`."""

import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import pytest

from blackwell_cts import Device, arch, open_device
from blackwell_cts.paths import CONFORMANCE

_MARKERS = """tma sync tmem mma convert fmha sweep soak smoke exhaustive heavy fault observed exclusive
spec needs evidence silicon witness provisional strict_fences allow"""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--device", default="model")
    parser.addoption("--exhaustive", action="store_true")
    parser.addoption("--allow-faults", action="store_true")
    parser.addoption("--soak", type=lambda text: float(text.removesuffix("s")), default=0)


def pytest_configure(config: pytest.Config) -> None:
    for name in _MARKERS.split():
        config.addinivalue_line("markers", name)


@functools.cache
def _open(name: str) -> Device:
    return open_device(name)


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "device" in metafunc.fixturenames:
        spelled = {"model": "model:sm_100a", "gpu": "gpu:0"}
        names = [spelled.get(name, name) for name in metafunc.config.getoption("device").split(",")]
        metafunc.parametrize("device", names, indirect=True)


@pytest.fixture
def device(request: pytest.FixtureRequest) -> Iterator[Device]:
    device, item, option = _open(request.param), request.node, request.config.option
    marks = {mark.name for mark in item.iter_markers()}
    hardware = device.info.is_hardware
    for feature in (feature for mark in item.iter_markers("needs") for feature in mark.args):
        if not arch.has(device.target, feature):
            pytest.skip(f"{device.target} lacks {feature}")
    if not option.exhaustive and ("exhaustive" in marks or ("heavy" in marks and not hardware)):
        pytest.skip("needs --exhaustive")
    if "fault" in marks and hardware and not option.allow_faults:
        pytest.skip("needs --allow-faults")
    if "soak" in marks and not option.soak:
        pytest.skip("needs --soak")
    device.strict = CONFORMANCE in item.path.parents or "strict_fences" in marks
    device.allow = frozenset(name for mark in item.iter_markers("allow") for name in mark.args)
    yield device
    device.release()


@pytest.fixture
def observe(request: pytest.FixtureRequest) -> Callable[[str, Any], None]:
    return lambda name, value: request.node.user_properties.append((name, value))


@pytest.fixture
def repeats(device: Device) -> Callable[[int], int]:
    return lambda count: count if device.info.is_hardware else min(count, 2)


@pytest.fixture
def sm_map() -> Callable[..., None]:
    return lambda probe, reached, failed: None


@pytest.fixture
def soak(request: pytest.FixtureRequest) -> SimpleNamespace:
    return SimpleNamespace(seconds=request.config.option.soak, progress=print)
