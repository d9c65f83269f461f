"""Code that nobody has tried before cannot condemn a GPU."""

import pytest

from blackwell_cts.report.judge import ruled
from blackwell_cts.report.results import Attempt, Case, DeviceResults, Outcome
from blackwell_cts.report.verdict import judge

from ..report.runs import gpu, run


@pytest.mark.parametrize(("folder", "action"), [("tma", "replace"), ("codegen", "retest")])
def test_an_sm_that_is_wrong_twice_is_replaced_for_any_case_but_a_chain(folder, action):
    facts = {"outcome": Outcome.FAILED, "attempts": [Attempt("SMs disagree", ["2", "2"])], "has_passed_here": True}
    case = Case(f"tests/conformance/{folder}/test_a.py::test_b[gpu:0]", "gpu:0", folder, "silicon", **facts)

    assert judge(ruled(run(DeviceResults(gpu(), [case])))).action == action
