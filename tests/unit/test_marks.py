import pytest

from blackwell_cts.formats import bfloat16
from blackwell_cts.marks import cases, marked, needs, provisional, silicon, spec, witness


def test_cases_are_every_combination_with_key_value_ids():
    names, params = cases({"m": 1, "n": 2}, {"n": 4, "m": 3}, dtype=[bfloat16], box=[(8, 16), max]).args
    assert names == ["m", "n", "dtype", "box"]
    assert [param.id for param in params] == [
        "m=1-n=2-dtype=bfloat16-box=8,16",
        "m=1-n=2-dtype=bfloat16-box=max",
        "m=3-n=4-dtype=bfloat16-box=8,16",
        "m=3-n=4-dtype=bfloat16-box=max",
    ]
    assert params[2].values == (3, 4, bfloat16, (8, 16))


def test_a_marked_row_or_value_marks_only_its_own_cases():
    _, params = cases({"m": 1}, marked({"m": 2}, pytest.mark.heavy), n=[1, marked(2, pytest.mark.smoke)]).args
    assert [[mark.name for mark in param.marks] for param in params] == [[], ["smoke"], ["heavy"], ["heavy", "smoke"]]


def test_a_spec_is_a_link():
    assert spec("ptx", "tensor-memory").args == (
        "https://docs.nvidia.com/cuda/parallel-thread-execution/#tensor-memory",
    )


def test_a_mistyped_feature_is_an_error_rather_than_a_skip():
    assert needs("tma", "tcgen05").args == ("tma", "tcgen05")
    with pytest.raises(ValueError, match=r"unknown features \['tcgen5'\]"):
        needs("tma", "tcgen5")


@pytest.mark.parametrize("grade", [silicon, witness, provisional])
def test_evidence_has_its_grade_source_and_condition(grade):
    mark = grade("source", when="wgmma")
    assert (mark.name, mark.args, mark.kwargs) == ("evidence", (grade.__name__, "source"), {"when": "wgmma"})
