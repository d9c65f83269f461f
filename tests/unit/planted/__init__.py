"""Faults planted in the model or in a kernel, each with the default-run cases that must catch it.

Every other module here, but for the test, has a list named FAULTS.
"""

from dataclasses import dataclass

from blackwell_cts.paths import SUITE_ROOT


@dataclass(frozen=True)
class Fault:
    """One edit to a copy of the project.

    `file` is relative to the checkout, and holds `old` exactly once. Each of `caught_by` is a test or one of its
    cases, relative to tests/conformance and without the device: "tma/test_x.py::test_y[span=128]". Each must fail,
    through a wrong result or a finding, with `saying` in its message.
    """

    name: str
    file: str
    old: str
    new: str
    caught_by: tuple[str, ...]
    device: str = "model:sm_100a"
    saying: str = ""

    def edited(self):
        text = (SUITE_ROOT / self.file).read_text()
        assert text.count(self.old) == 1, f"{self.file} must hold {self.old!r} exactly once"
        return text.replace(self.old, self.new)

    def node_ids(self):
        return [f"tests/conformance/{case.replace('[', f'[{self.device}-', 1)}" for case in self.caught_by]
