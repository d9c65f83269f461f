"""Choosing a reproducer's expected results: those of the SMs that passed or, if none did, the model's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blackwell_cts import backends
from blackwell_cts.errors import KernelFault, Miscompile, TensorMapError
from blackwell_cts.repro.recorder import RecordedCase
from blackwell_cts.repro.recording import Recording, record
from blackwell_cts.repro.refusal import Refusal
from blackwell_cts.repro.results import FAILURES

_ELSEWHERE = "Make the reproducer on an identical GPU that passes the case."


@dataclass(frozen=True)
class Reproducer:
    case: RecordedCase  # as it ran on the device that the user named
    source: Recording  # gives the launches and the expected bytes


def choose(device: str, record_on: Callable[[str], RecordedCase]) -> Reproducer:
    case = record_on(device)
    source = failing = case.recording
    if failing.rejection and not isinstance(failing.rejection, FAILURES):
        raise Refusal(f"the case could not run on {device}: {described(failing.rejection)}")
    if isinstance(failing.rejection, Miscompile):
        return Reproducer(case, _reduced(failing.rejection, failing.device.target))
    if failing.rejection and failing.device.is_hardware:
        source = record_on(f"model:{failing.device.target}").recording
    if source.rejection:
        raise Refusal(f"no right result is known: {source.device.name} fails the case.\n{described(source.rejection)}")
    if failing.rejection and not _would_show(failing, source):
        raise Refusal(
            f"every SM of {device} fails in the same way, and the model cannot give the expected bytes: it makes other "
            f"launches, or the wrong bits have more than one right value. {_ELSEWHERE}\n{described(failing.rejection)}"
        )
    if not _checks_anything(source):
        raise Refusal("there is nothing to compare: the case runs as one copy, and no bit has just one right value")
    return Reproducer(case, source)


def _reduced(miscompile: Miscompile, target: str) -> Recording:
    """Record the reduced chain on the model, which reads the PTX, so that a bug in ptxas cannot affect it."""
    with backends.open_device(f"model:{target}") as model:
        source = record(miscompile.reduced, model, one_copy=False, has_one_answer=lambda: True)
    if source.rejection:
        raise Refusal(f"no right result is known: the model fails the case too.\n{described(source.rejection)}")
    return source


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _would_show(failing: Recording, model: Recording) -> bool:
    """Whether the failing GPU would fail a reproducer made from the model."""
    if failing.run.disagreement or isinstance(failing.rejection, KernelFault | TensorMapError):
        return True
    return any(
        (np.frombuffer(got, np.uint8) & np.frombuffer(expected.known, np.uint8)).tobytes() != expected.data
        for launch, result in failing.results.items()
        for got, expected in zip(result.outputs, model.expected.get(launch, []), strict=False)
    )


def _checks_anything(source: Recording) -> bool:
    return any(
        launch.shape.copies != 1 or any(output.known.strip(b"\0") for output in outputs)
        for launch, outputs in source.expected.items()
    )
