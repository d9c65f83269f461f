"""The sieve changes neither the cases of a run, nor its counts of the others."""

import pytest

from blackwell_cts.plugin import selection

CASES = """
    smoke, heavy, exhaustive = pytest.mark.smoke, pytest.mark.heavy, pytest.mark.exhaustive

    @smoke
    def test_plain(device): device.work()

    @exhaustive
    def test_plain_and_held_back(device): device.work()

    @cases(a=[1, marked(2, smoke), marked(3, heavy), marked(4, exhaustive, needs("tcgen05"))])
    @cases(b=[1, marked(2, pytest.mark.tma), marked(3, pytest.mark.fault, witness("w"))])
    def test_stacked(device, a, b): device.work()

    @cases(a=[marked(1, exhaustive), marked(1, smoke), 1])
    def test_repeated_ids(device, a): device.work()

    @pytest.mark.parametrize("a", [pytest.param([1], marks=exhaustive), pytest.param([2], marks=smoke)])
    def test_numbered_ids(device, a): device.work()

    @pytest.mark.tma
    class TestClass:
        @cases(a=[1, marked(2, smoke)])
        def test_method(self, device, a): device.work()
"""


def ending(project, *arguments):
    result = project.run("--device=gpu,model", "--report=out", *arguments)
    return project.report()["cases"], [line for line in result.outlines if line.startswith(("Not selected", "PASS"))]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["-m", "smoke"],
        ["-m", "smoke and tma"],
        ["-m", "not (heavy or tma)", "--exhaustive"],
        ["-m", "witness or smoke"],
        ["-k", "stacked"],
        ["--deselect", "suite/test_cases.py::test_stacked"],
        ["suite/test_cases.py::test_stacked"],
    ],
)
def test_a_run_is_the_same_without_it(project, monkeypatch, arguments):
    project.machine("sm_90a", "sm_100a")
    project.write(CASES)
    sifted = ending(project, *arguments)
    monkeypatch.setattr(selection, "can_sift", lambda config: False)
    assert sifted == ending(project, *arguments)
    assert all(sifted)


def test_no_item_is_built_for_a_case_that_it_leaves_out(project):
    project.write("@cases(a=[marked(0, pytest.mark.smoke), *range(1, 50)])\ndef test_case(device, a): device.work()")
    result = project.run("-m", "smoke")
    result.stdout.fnmatch_lines(["collected 1 item", "MODEL ONLY*1 passed; 49 deselected*"])


def test_pytest_explains_a_malformed_expression(project):
    project.write(CASES)
    assert project.run("-m", "smoke and").ret == pytest.ExitCode.USAGE_ERROR
