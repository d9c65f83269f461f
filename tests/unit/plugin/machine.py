"""A pytest plugin that stands in for a machine with GPUs, so that the harness can be tested without any.

`machine.json`, in the working folder, lists the GPUs' targets. Each process that opens one logs that to `opened.log`.
"""

import json
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from blackwell_cts import Device, DeviceLost, KernelFault, UnusableEnvironment, backends, gpu, paths
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.device import DeviceInfo
from blackwell_cts.every_sm import OddSms
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.health import Health
from blackwell_cts.plugin.traits import TRAITS

_KERNEL = SimpleNamespace(signature=SimpleNamespace(name="work"), module=SimpleNamespace(ptx=""))


class FakeDevice(Device):
    """Its one kernel is `work`, and its memory holds nothing."""

    is_lost = False

    @property
    def keeps_time(self):
        return self.info.is_hardware

    def work(self, fault=None, *, wrong_on=(), result=0, is_checked=True):
        """Runs on every SM, of which those in `wrong_on` give a wrong result."""
        self._check()
        if self.before_launch:
            self.before_launch(_KERNEL)
        with self.turn:
            self.launches += 1
        if log := sm_log.current():
            log.launches, log.is_copied, log.reached = log.launches + 1, True, set(range(self.info.sm_count))
            log.units.add("work")
        if fault:
            self.ecc_faults += fault == "ecc"
            raise KernelFault(fault, "the fake kernel faulted")
        if 0 < len(wrong_on) < self.info.sm_count:
            raise OddSms("SMs disagree", {frozenset([sm]) for sm in wrong_on})
        if is_checked:
            assert_same_bits(np.array([result + len(wrong_on)]), np.array([result]))

    def _check(self):
        if self.is_lost:
            raise DeviceLost(f"{self.info.name} was lost: a trivial kernel failed")

    def _allocate(self, size, unmapped_after):
        self._check()
        return 1024

    def _read(self, address, size):
        return np.zeros(size, np.uint8)

    def _nothing(self, *arguments):
        pass

    close = _release = _write = _encode = _replace_address = _set_variable = _launch = _nothing


class IdleWatcher:
    """For a GPU that NVML does not know."""

    health, was_killed = Health(), False

    def __init__(self, *arguments):
        pass

    wait_until_ready = stop = join = __init__


def _machine():
    return json.loads(Path("machine.json").read_text())


def _find_gpus():
    if not (targets := _machine()["gpus"]):
        raise UnusableEnvironment("the driver sees no GPU. Pass `--device model`.")
    return [
        DeviceInfo(f"gpu:{n}", target, True, "Fake", 4, f"GPU-{n}", "580.65.06", _machine()["exclusive"])
        for n, target in enumerate(targets)
    ]


def _open_device(name, jit=False):
    if name.startswith("model:"):
        return FakeDevice(DeviceInfo(name, name.removeprefix("model:"), False, "CPU model", 4), 1)
    with open("opened.log", "a") as log:
        log.write(f"{name} {os.getpid()}\n")
    if name in _machine()["busy"]:
        raise UnusableEnvironment(f"{name} is in exclusive-process mode and another process holds it")
    return FakeDevice(next(info for info in _find_gpus() if info.name == name), 1)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """On a `proven` machine, the witness cases have passed before."""
    if (traits := item.stash.get(TRAITS, None)) and traits.grade == "witness" and _machine()["proven"]:
        item.stash[TRAITS] = replace(traits, has_passed_here=True)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setattr(gpu, "find_gpus", _find_gpus)
    patch.setattr(gpu, "nvidia_hardware_present", lambda: _machine()["hardware"])
    patch.setattr(gpu, "Watcher", IdleWatcher)
    patch.setattr(backends, "open_device", _open_device)
    patch.setattr(paths, "SUITE_ROOT", config.rootpath)
    patch.setattr(paths, "CONFORMANCE", config.rootpath / "suite")
