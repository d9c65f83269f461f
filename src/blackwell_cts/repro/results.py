"""Running a case on a device, and keeping the result that most SMs gave in each launch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from blackwell_cts.device import Device, Kernel
from blackwell_cts.errors import KernelFault, TensorMapError
from blackwell_cts.every_sm import PerSm, SmsDisagree, launch_on_every_sm
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.arguments import FramedArgument
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.repro.refusal import Refusal

Body = Callable[[Device], object]  # a case's function, with all its other arguments given
CASE_ERRORS = (Exception, pytest.fail.Exception)
FAILURES = (AssertionError, KernelFault, TensorMapError, pytest.fail.Exception)  # errors that the device can cause
_LARGEST_OUTPUT = 256 << 20


@dataclass(frozen=True)
class Result:
    outputs: tuple[bytes, ...]
    has_majority: bool  # on a real GPU, more than half of several copies gave this result


@dataclass
class DeviceRun:
    results: list[Result] = field(default_factory=list)
    disagreement: SmsDisagree | None = None  # the first one, if there were several
    error: BaseException | None = None  # the error that ended the case


def run_on_device(body: Body, device: Device, one_copy: bool) -> DeviceRun:
    """Run the case and keep each launch's outputs. If SMs disagree, the case goes on with their commonest result."""
    run, launches_before, own_launches = DeviceRun(), device.launches, 0
    distinct: dict[Result, Result] = {}  # saves memory: a search for a race repeats a few results thousands of times
    is_copied = device.info.is_hardware and not one_copy  # the model's SMs could only agree
    has_faulted = False

    def launcher(kernel: Kernel, *arguments: FramedArgument, **shape: Any) -> float:
        nonlocal own_launches, has_faulted
        buffers = [output.buffer for output in outputs_among(arguments)]
        if (largest := max((buffer.nbytes for buffer in buffers), default=0)) > _LARGEST_OUTPUT:
            raise Refusal(f"an output has {largest:,} bytes, and a reproducer holds at most {_LARGEST_OUTPUT:,}")
        before, seconds, has_majority = device.launches, 1.0, is_copied and shape["copies"] != 1
        try:
            with sm_log.recording(SmLog(one_copy=not is_copied)):
                seconds = launch_on_every_sm(kernel, *arguments, **shape)
        except SmsDisagree as disagreement:
            run.disagreement = run.disagreement or disagreement
            commonest, *others = disagreement.results
            has_majority = len(commonest.sms) > sum(len(other.sms) for other in others)
            for buffer, data in zip(buffers, commonest.outputs, strict=True):
                buffer.write(data)
        except KernelFault:
            has_faulted = True
            raise
        finally:
            own_launches += device.launches - before
        result = Result(tuple(buffer.numpy().tobytes() for buffer in buffers), has_majority)
        run.results.append(distinct.setdefault(result, result))
        return seconds

    device.every_sm = True  # on the model too, the case must choose the kernels and grids that can be copied
    try:
        with sm_log.recording(SmLog(launcher=launcher)):
            body(device)
    except Refusal:
        raise
    except CASE_ERRORS as error:
        run.error = error
    if device.launches - launches_before > own_launches:
        raise Refusal("the kernel cannot be copied to every SM, and so has no output that could be compared")
    if not run.error and has_faulted:
        raise Refusal("the case makes a kernel fault on purpose, after which a program cannot go on")
    if not run.error and not run.results:
        raise Refusal("the case launches no kernel")
    return run


def outputs_among(arguments: Sequence[FramedArgument]) -> list[PerSm]:
    """The outputs among a launch's arguments, with each buffer listed once."""
    return list({each.buffer.address: each for each in arguments if isinstance(each, PerSm)}.values())
