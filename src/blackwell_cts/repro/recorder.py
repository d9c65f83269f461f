"""The pytest plugin that picks one case and records it, with the fixtures that it has in a run."""

import contextlib
import inspect
import io
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import pytest

from blackwell_cts.device import Device
from blackwell_cts.plugin.fixtures import CASE_LOG
from blackwell_cts.plugin.session import SESSION, RunSuite
from blackwell_cts.plugin.traits import TRAITS, marker_arguments
from blackwell_cts.report.results import without_device
from blackwell_cts.repro.case_id import CaseId
from blackwell_cts.repro.recording import Recording, record
from blackwell_cts.repro.refusal import Refusal

_ONE_SHORT_SOAK = "--soak=0.000001s"  # runs each program once, however long that takes
_SCREEN_PASSES = 7  # as many as a default run makes
_MOST_LISTED = 10


@dataclass(frozen=True)
class RecordedCase:
    id: CaseId
    grade: str
    specifications: list[str]
    recording: Recording
    screen_seed: int | None  # None unless the case belongs to the screen


def record_case(case: CaseId, device: str, allow_faults: bool, seed: int, run_suite: RunSuite) -> RecordedCase:
    recorder = _Recorder(case, allow_faults)
    options = [f"--device={device}", "--exhaustive", "--allow-faults", _ONE_SHORT_SOAK, f"--screen-seed={seed}", "-n0"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exit_code = run_suite([*options, f"{case.file}::{case.function}"], [recorder])
    if exit_code == pytest.ExitCode.INTERRUPTED and recorder.was_interrupted:
        raise KeyboardInterrupt
    if not recorder.recorded:
        raise Refusal(recorder.problem or f"the case did not run:\n{output.getvalue()}")
    return recorder.recorded


class _Recorder:
    def __init__(self, case: CaseId, allow_faults: bool) -> None:
        self._case = case
        self._allow_faults = allow_faults
        self.recorded: RecordedCase | None = None
        self.problem = ""
        self.was_interrupted = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, so that the suite's plugin has read the marks
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        by_name = {without_device(item.name, item.stash[TRAITS].device.name): item for item in items}
        item = by_name.get(self._case.name)
        if problem := config.stash[SESSION].choice.problem:
            self.problem = problem
        elif not item:
            listed = [*by_name][:_MOST_LISTED] + ["..."] * (len(by_name) > _MOST_LISTED)
            self.problem = "\n  ".join([f"no case is named {self._case.name}. That test's cases are:", *listed])
        elif "fault" in item.stash[TRAITS].markers and item.stash[TRAITS].device.is_hardware and not self._allow_faults:
            self.problem = "the case may fault the GPU, which logs an Xid error: add --allow-faults"
        items[:] = [item] if item and not self.problem else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        traits, log, function = pyfuncitem.stash[TRAITS], pyfuncitem.stash[CASE_LOG], pyfuncitem.obj
        arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(function).parameters}
        if "soak" in arguments:  # the case is played back many times
            arguments["soak"] = replace(pyfuncitem.funcargs["soak"], progress=lambda text: None)  # type: ignore[type-var]
        screen: Any = arguments.get("screen")
        if screen:  # every playback must make the same launches
            arguments["screen"] = replace(screen, passes=screen.passes or _SCREEN_PASSES)

        def body(device: Device) -> None:
            function(**arguments | {"device": device})

        def has_one_answer() -> bool:
            return not (log.observations or screen) and traits.grade != "conjecture"

        try:
            recording = record(body, log.device, "one_copy" in traits.markers, has_one_answer)
            specifications = marker_arguments(pyfuncitem, "spec")
            self.recorded = RecordedCase(self._case, traits.grade, specifications, recording, screen and screen.seed)
        except Refusal as refusal:
            self.problem = str(refusal)
        return True

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and call.excinfo.errisinstance(pytest.skip.Exception):
            self.problem = f"the case is skipped: {call.excinfo.value}"

    def pytest_keyboard_interrupt(self) -> None:
        self.was_interrupted = True
