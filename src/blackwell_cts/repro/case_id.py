"""A case's id, as someone pastes it from a failure, a report or JUnit."""

import re
from dataclasses import dataclass
from pathlib import Path

from blackwell_cts import paths
from blackwell_cts.repro.refusal import Refusal

_ID = re.compile(r"(?:(?P<file>\S*?test_\w+?)(?:\.py)?(?:::|\.))?(?P<function>test_\w+)(?:\[(?P<parameters>.*)\])?")
_DEVICE_FIRST = re.compile(r"(?:(gpu:\d+|model:sm_\w+)(?:-|$))?(.*)")


@dataclass(frozen=True)
class CaseId:
    file: Path
    function: str
    parameters: str
    device: str | None  # if the id named one

    @property
    def name(self) -> str:
        return f"{self.function}[{self.parameters}]" if self.parameters else self.function

    def __str__(self) -> str:
        return f"{self.file.relative_to(paths.SUITE_ROOT)}::{self.name}"


def find_case(text: str) -> CaseId:
    """Find the case that `text` names. The id may lack its file and device, or be a line of pytest's summary."""
    bare = re.sub(r"^(FAILED|ERROR) | - .*", "", text.strip(), flags=re.DOTALL)
    if not (match := _ID.fullmatch(bare)):
        raise Refusal(f"{text!r} is not the id of a case, such as 'tests/conformance/tma/test_x.py::test_y[span=128]'")
    function = match["function"]
    path = "/".join(re.split(r"[/.]", match["file"] or "")[-2:])  # the family and the file
    files = [
        file
        for file in sorted(paths.CONFORMANCE.glob("*/test_*.py"))
        if str(file.with_suffix("")).endswith(path) and f"def {function}(" in file.read_text(encoding="utf-8")
    ]
    if not files:
        raise Refusal(f"the suite has no test named {function}" + (f" in {path}.py" if path else ""))
    if len(files) > 1:
        listed = " and ".join(str(file.relative_to(paths.SUITE_ROOT)) for file in files)
        raise Refusal(f"{function} is in {listed}: give FILE::{function}")
    device, parameters = _DEVICE_FIRST.findall(match["parameters"] or "")[0]
    return CaseId(files[0], function, parameters, device or None)
