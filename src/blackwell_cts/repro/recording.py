"""One case's launches on one device, and the bytes that each must give."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from blackwell_cts import compare
from blackwell_cts.arrays import Array
from blackwell_cts.device import Device, DeviceInfo
from blackwell_cts.repro.fixed_bits import fixed_bits
from blackwell_cts.repro.launches import Expected, Launch, Output, Timed
from blackwell_cts.repro.placeholders import Placeholders
from blackwell_cts.repro.playback import NoResult, Playback
from blackwell_cts.repro.refusal import Refusal
from blackwell_cts.repro.results import CASE_ERRORS, Body, DeviceRun, Result, run_on_device


@dataclass(frozen=True)
class Recording:
    device: DeviceInfo
    run: DeviceRun
    rejection: BaseException | None  # why the case fails on the result that most SMs gave
    placeholders: Placeholders
    timed: Timed | None
    results: dict[Launch, Result]  # a repeated launch has one entry
    expected: dict[Launch, list[Expected]]  # empty after a rejection


def record(body: Body, device: Device, one_copy: bool, has_one_answer: Callable[[], bool]) -> Recording:
    """Run a case on the device, and work out the bytes that each launch must give.

    `has_one_answer()` is called after the run. It says whether the case allows only one behaviour of the device.
    """
    run = run_on_device(body, device, one_copy)
    playback, rejection = Playback(device, one_copy), None
    with compare.recording() as checks:
        try:
            playback.play(body, (result.outputs for result in run.results))
        except Refusal:
            raise
        except CASE_ERRORS as error:
            rejection = run.error or error
            if not run.error and isinstance(error, NoResult):
                raise Refusal("the case makes different launches each time that it runs") from None
    if not (rejection or playback.timed):
        rejection = run.error

    played = list(zip(playback.played, run.results, strict=False))  # a timed case needs fewer launches in playback
    placeholders, timed, read_back = playback.placeholders, playback.timed, playback.read_back
    expected: dict[Launch, list[Expected]] = {}
    if not rejection:
        results = [result for _, result in played]
        majority_passed = [result.has_majority and checks.checks > 0 for result in results]
        may_trace = not all(majority_passed) and not checks.readings and has_one_answer()
        fixed = _fixed_in(results, body, playback) if may_trace else {}
        for number, (launch, result) in enumerate(played):
            trusted_masks = [
                0xFF if majority_passed[number] and (number, index) in read_back else fixed.get((number, index), 0)
                for index in range(len(launch.outputs))
            ]
            expected.setdefault(launch, list(map(_expected, launch.outputs, result.outputs, trusted_masks)))
    return Recording(device.info, run, rejection, placeholders, timed, dict(played), expected)


def _expected(output: Output, data: bytes, trusted_mask: Array | int) -> Expected:
    known = np.full(len(data), 0xFF, np.uint8) & trusted_mask
    if output.compared is not None:
        known &= np.frombuffer(output.compared, np.uint8)
    return Expected((np.frombuffer(data, np.uint8) & known).tobytes(), known.tobytes())


def _fixed_in(results: Sequence[Result], body: Body, playback: Playback) -> dict[tuple[int, int], Array]:
    """The fixed bits of each output, by launch number and output number."""
    outputs = {
        (number, index): data for number, result in enumerate(results) for index, data in enumerate(result.outputs)
    }
    ends = list(itertools.accumulate(map(len, outputs.values())))

    def by_output(joined: Array) -> dict[tuple[int, int], Array]:
        return dict(zip(outputs, np.split(joined, ends[:-1]), strict=True))

    def run_case(joined: Array) -> None:
        launches: list[list[bytes]] = [[] for _ in results]
        for (number, _), data in by_output(joined).items():
            launches[number].append(data.tobytes())
        playback.play(body, launches)

    return by_output(fixed_bits(np.frombuffer(b"".join(outputs.values()), np.uint8), run_case))
