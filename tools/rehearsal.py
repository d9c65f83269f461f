"""A plugin that has the model pose as a B200, so that the paths which only hardware takes are executed.

    python -m tools.rehearsal -n auto --soak 1s

The run is a GPU's: the heavy cases, sizes that follow from 148 SMs, copies that the device compares, and a GPU's
verdicts. To keep it short, loops run twice, and a launch has two copies unless `--all-copies` is given.
"""

from dataclasses import replace

import pytest

from blackwell_cts import KernelFault, backends, defects, gpu
from blackwell_cts.device import DeviceInfo
from blackwell_cts.model import ModelDevice

from . import exec_pytest

SM_COUNT = 148
POSE = DeviceInfo("gpu:0", "sm_100a", True, "CPU model posing as a B200", SM_COUNT, "GPU-rehearsal", "none")


class PosingModel(ModelDevice):
    def __init__(self, all_copies=False, target=POSE.target):
        super().__init__(target, SM_COUNT)
        self.info, self.every_sm, self.timeout = replace(POSE, target=target), True, 1800.0
        self._all_copies = all_copies

    def _resident_clusters(self, *launch):
        return super()._resident_clusters(*launch) if self._all_copies else 1

    def _launch(self, *arguments):
        try:
            return super()._launch(*arguments)
        except KernelFault as fault:
            if fault.kind == "deadlock":
                raise
            raise KernelFault(fault.kind, fault.message) from None  # a GPU does not say which SM faulted


def _open(option):
    device = PosingModel(option.all_copies, option.pose_as)
    if option.wrong_everywhere:
        defect = defects.NAMED[option.wrong_everywhere]
        defects.plant(device, replace(defect, becomes=f"setp.eq.u32 is_bad, 0, 0; {defect.becomes}"))
    return device


def pytest_addoption(parser):
    parser.addoption("--all-copies", action="store_true", help=f"Run a copy of each case on all {SM_COUNT} SMs.")
    parser.addoption("--wrong-everywhere", metavar="DEFECT", help="Give every SM a permanent defect, as our mistake.")
    parser.addoption("--pose-as", default=POSE.target, metavar="TARGET", help="The target of the GPU that is posed as.")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    patch, option = pytest.MonkeyPatch(), config.option
    config.add_cleanup(patch.undo)
    patch.setattr(gpu, "find_gpus", lambda: [replace(POSE, target=option.pose_as)])
    patch.setattr(gpu, "nvidia_hardware_present", lambda: True)
    patch.setattr(backends, "open_device", lambda name, jit=False: _open(option))


if __name__ == "__main__":
    exec_pytest("tools.rehearsal")
