"""Each session's share of the machine."""

import math
import os
from dataclasses import replace

import pytest

from blackwell_cts import gpu
from blackwell_cts.device import DeviceInfo
from blackwell_cts.node import cgroup, workers

from ..gpu.fake_driver import FakeDriver

B200, SMALL, MODEL = (DeviceInfo("", "", sms > 4, "", sms) for sms in (148, 30, 4))


@pytest.fixture
def count(project, monkeypatch):
    def for_one_of(sessions, device, cores, *arguments, quota=math.inf, gib=math.inf):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
        monkeypatch.setattr(cgroup, "cores", lambda: quota)
        monkeypatch.setattr(cgroup, "memory", lambda: gib * 2**30)
        config = project.pytester.parseconfig("-p", "xdist.plugin", *arguments)
        config.option.tx = ["popen"] * (config.option.numprocesses or 0)  # as xdist has done by then
        return workers.count_for([device], sessions, config)

    monkeypatch.setattr(workers.cache, "is_empty", lambda: False)
    return for_one_of


@pytest.mark.parametrize(
    ("sessions", "device", "cores", "arguments", "expected"),
    [
        (1, B200, 16, [], 8),
        (1, B200, 1, [], 0),
        (1, SMALL, 16, [], 4),
        (1, replace(B200, is_exclusive=True), 16, ["-n4"], 0),
        (1, replace(B200, free_memory=4 << 30), 16, [], 0),
        (1, replace(B200, free_memory=13 << 30), 16, [], 3),
        (1, B200, 16, ["--workers-per-gpu=2"], 2),
        (1, B200, 16, ["--maxprocesses=3"], 3),
        (8, B200, 112, [], 8),
        (8, B200, 20, [], 2),
        (8, B200, 2, [], 0),
        (8, B200, 112, ["-n24"], 3),
        (1, B200, 16, ["-m", "smoke"], 0),
        (1, B200, 16, ["test_cases.py::test_case"], 0),
        (1, B200, 16, ["-o", "addopts=", "--setup-show"], 0),
        (1, MODEL, 2, [], 2),
        (1, MODEL, 112, [], 16),
        (1, MODEL, 112, ["-n24"], 24),
    ],
)
def test_the_number_of_workers(count, sessions, device, cores, arguments, expected):
    assert count(sessions, device, cores, *arguments) == expected


def test_smoke_has_many_workers_until_something_is_compiled(count, monkeypatch):
    monkeypatch.setattr(workers.cache, "is_empty", lambda: True)
    assert count(1, B200, 16, "-m", "smoke") == 8


@pytest.mark.parametrize(("quota", "gib", "expected"), [(4.5, math.inf, 2), (math.inf, 7, 3), (0.5, 0.5, 0)])
def test_the_workers_of_two_sessions_fit_in_the_cgroup(count, quota, gib, expected):
    assert count(2, B200, 64, quota=quota, gib=gib) == expected


def test_a_gpus_free_memory_is_known_before_it_has_a_context(tmp_path, monkeypatch):
    driver = FakeDriver(tmp_path, monkeypatch)
    driver.set(nvml={})
    (unknown,) = gpu.find_gpus()
    driver.set(nvml={"device_get_uuid": unknown.uuid})
    assert (unknown.free_memory, gpu.find_gpus()[0].free_memory, driver.events("context")) == (None, 80 << 30, [])
