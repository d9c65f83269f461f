"""Whose results a reproducer expects: the SMs that passed, or failing those, the model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blackwell_cts import backends
from blackwell_cts.errors import KernelFault, Miscompile, TensorMapError
from blackwell_cts.repro.recorder import RecordedCase
from blackwell_cts.repro.recording import Recording, record
from blackwell_cts.repro.refusal import Refusal
from blackwell_cts.repro.results import FAILURES

_ELSEWHERE = "Make the reproducer on a GPU of the same kind that passes the case."


@dataclass(frozen=True)
class Reproducer:
    case: RecordedCase  # on the device that was asked for
    source: Recording  # of the launches and the expected bytes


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
            f"every SM of {device} fails alike, and the model cannot stand in for them: its launches are others, or "
            f"the case fixes no bit in which they differ. {_ELSEWHERE}\n{described(failing.rejection)}"
        )
    if not _checks_anything(source):
        raise Refusal("the case runs as one copy and fixes no bit of its result, so there would be nothing to compare")
    return Reproducer(case, source)


def _reduced(miscompile: Miscompile, target: str) -> Recording:
    """The model reads the PTX, so it gives the right results whatever the assembler makes of it."""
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
