import json
from pathlib import Path

import pytest

from blackwell_cts.health import Health, Identity, Snapshot

from .nodes import (
    BARRED,
    DIFFERED,
    HUNG,
    HUNG_IN_AN_OLD_REPORT,
    MODEL,
    OTHER_BITS,
    PROVISIONAL,
    device,
    save,
    save_fleet,
)


@pytest.mark.parametrize("usual", [{}, {"new": DIFFERED}, {"new": BARRED}, {"new": "waived"}])
def test_a_fleet_that_agrees(compare, usual):
    save_fleet(usual=usual)
    output, exit_code = compare("a", "b", "c")
    assert output.splitlines()[-1].startswith("NO OUTLIER in ")
    assert exit_code == 0


@pytest.mark.parametrize("odd", ["a0", "c1"])
@pytest.mark.parametrize(
    ("usual", "change"),
    [
        *(({}, {"other": other}) for other in ("failed", "skipped", "waived", DIFFERED, BARRED, None)),
        ({}, {"exact": OTHER_BITS}),
        ({}, {"rounded": OTHER_BITS}),
        ({"other": DIFFERED}, {"other": DIFFERED | OTHER_BITS}),
        ({"other": DIFFERED}, {"other": HUNG}),
    ],
)
def test_the_odd_gpu_out_is_named_and_no_other(compare, odd, usual, change):
    save_fleet(odd=odd, usual=usual, **change)
    output, exit_code = compare(".")
    assert exit_code == 1
    assert f"{odd[0]} gpu:{odd[1]}: 1 case" in output
    assert output.splitlines()[-1].count("gpu:") == 1


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"new": {}}, "NO OUTLIER"),
        ({"other": "waived", "info": {"driver": "590.1"}}, "waived that passed only on other hardware or software"),
        ({"other": DIFFERED, "info": {"product": "Other"}}, "differed that passed only on other hardware or software"),
        ({"info": {"driver": "590.1"}}, "each has driver 590.1, where the others of its product have 580.65.06"),
        ({"health": Health(Identity(vbios="96"))}, "each has VBIOS 96, where the others of its product have 97"),
        ({"info": {"product": "Smaller", "sm_count": 2}, "rates": {"mma": 50}}, "NO OUTLIER"),
        ({"info": {"target": "sm_90a"}, "other": "skipped", "exact": OTHER_BITS}, "but bits are not"),
    ],
)
def test_what_is_no_objection_to_a_node(compare, change, text):
    save_fleet(odd="b", usual={"health": Health(Identity(vbios="97")), "rates": {"mma": 100}}, **change)
    output, exit_code = compare(".")
    assert text in output
    assert exit_code == 0


@pytest.mark.parametrize("other", ["failed", PROVISIONAL, "blocked", "not run"])
def test_a_fleet_that_fails_alike_does_not_pass(compare, other):
    save_fleet(usual={"other": other})
    output, exit_code = compare("a", "b", "c")
    assert (output.splitlines()[-1], exit_code) == ("NO RUN PASSED: a, b, c", 1)


def test_a_gpu_with_fewer_sms_is_an_outlier(compare):
    save_fleet(odd="b1", usual={"info": {"sm_count": 148}}, info={"sm_count": 140})
    output, exit_code = compare(".")
    assert "b gpu:1 has 140 SMs, where the others of its product have 148" in output
    assert exit_code == 1


def test_two_gpus_that_disagree_are_both_named(compare):
    save("a", device("a"))
    save("b", device("b", rounded=OTHER_BITS))
    output, exit_code = compare("a", "b")
    assert (output.splitlines()[-1], exit_code) == ("OUTLIER: a gpu:0, b gpu:0", 1)


def test_a_node_with_too_few_gpus_or_none_is_an_outlier(compare):
    save_fleet(usual={"other": PROVISIONAL})
    save("short", device("only"))
    save("dead", word="UNUSABLE")
    output, exit_code = compare(".")
    assert "short has 1 GPU, not the usual 2" in output
    assert "dead ended UNUSABLE: its summary\n    cause: host, action: fix-host" in output
    assert exit_code == 1


@pytest.mark.parametrize("stand_in", [[], [device(info=MODEL)], [device("a0"), device("a1", 1)]])
def test_a_node_that_never_reported_is_noticed(compare, stand_in):
    save_fleet()
    if stand_in:
        save("d", *stand_in)
    output, exit_code = compare(".", "--expect-nodes=4")
    assert "reports from 3 nodes, but --expect-nodes is 4" in output
    assert (exit_code, compare(".", "--expect-nodes=3")[1]) == (1, 0)


@pytest.mark.parametrize(
    ("rate", "options", "exit_code", "text"),
    [
        (1400, [], 0, None),
        (950, [], 0, None),
        (900, [], 0, "b gpu:1 is a little slower than identical GPUs"),
        (900, ["--rate-margin=8"], 1, "b gpu:1 is slower than identical GPUs"),
        (800, ["--rate-margin=25"], 0, "a little slower"),
        (800, [], 1, "20% in mma (800 against 1,000); slow in 1 of 2 figures; SM clock 1,200 MHz; throttling: heat"),
    ],
)
def test_a_slow_gpu_is_named_beside_its_clock(compare, rate, options, exit_code, text):
    health = Health(after=Snapshot(sm_clock_mhz=345), samples=[Snapshot(sm_clock_mhz=1200, throttle_reasons=["heat"])])
    save_fleet(odd="b1", usual={"rates": {"mma": 1000, "tma": 9}}, rates={"mma": rate, "tma": 9}, health=health)
    output, code = compare(".", *options)
    assert text in output if text else "slower" not in output
    assert code == exit_code


@pytest.mark.parametrize(
    ("change", "exit_code", "text"),
    [
        ({"rounded": OTHER_BITS}, 0, "NO OUTLIER"),
        ({"exact": OTHER_BITS}, 1, "both model:sm_100a, both gpu:0: 1 case passed, with bits that differ"),
        ({"other": {"observations": {"fill": [1]}}}, 0, "fill, in test_a.py::test_other\n    [1] (both model:sm_100a)"),
    ],
)
def test_a_gpu_against_the_model(compare, change, exit_code, text):
    gpu = device(other={"observations": {"fill": [0]}}, guess=DIFFERED)
    save("both", device(info=MODEL, guess={}, **change), gpu)
    output, code = compare("both")
    assert text in output
    assert code == exit_code


@pytest.mark.parametrize("other", [DIFFERED, HUNG, BARRED])
def test_a_conjecture_that_passes_with_one_driver_counts_against_another(compare, other):
    save_fleet(odd="b", other=other, info={"driver": "590.1"})
    output, exit_code = compare(".")
    assert "that passed with another driver or compiler" in output
    assert (output.splitlines()[-1], exit_code) == ("OUTLIER: b gpu:0, b gpu:1", 1)


def test_a_hang_in_old_reports_differs_from_other_bits(compare):
    for name, other in {"a": DIFFERED, "b": HUNG_IN_AN_OLD_REPORT, "c": DIFFERED}.items():
        save(name, device(name, other=other), is_old=True)
    output, exit_code = compare(".")
    assert (output.splitlines()[-1], exit_code) == ("OUTLIER: b gpu:0", 1)


@pytest.mark.parametrize("counts", [(2, 1), (2, 1, 1)])
@pytest.mark.parametrize("paths", [["after"], ["before", "after"]])
def test_expected_nodes_must_have_as_many_gpus_as_each_other(compare, counts, paths):
    for path in paths:
        for node, count in enumerate(counts):
            save(f"{path}/{node}", *(device(f"{node}-{n}", n) for n in range(count)))
    output, exit_code = compare(*paths, f"--expect-nodes={len(counts)}")
    assert "has 1 GPU, where another node has 2" in output
    assert exit_code == 1


def test_a_shared_gpu_is_not_called_slow_and_hides_none_that_is(compare):
    shared = {"rates": {"mma": 80}, "health": Health(was_shared=True)}
    save("a", *(device(f"a{n}", n, **shared) for n in range(3)), device("a3", 3, rates={"mma": 100}))
    output, exit_code = compare("a")
    assert "each was shared with another process" in output
    assert ("slower" in output, exit_code) == (False, 0)

    save("b", device("b0", rates={"mma": 80}))
    assert compare(".")[0].splitlines()[-1] == "OUTLIER: b gpu:0"


def test_four_nights_of_one_node_are_the_same_eight_gpus(compare):
    for night in range(4):
        other = "failed" if night in (1, 2) else "passed"
        save(f"night{night}", *(device(f"a{n}", n, rates={"mma": 9}, other=other if n else {}) for n in range(8)))
    output, exit_code = compare(".", "--report=out")
    assert output.startswith("4 reports, 8 devices")
    assert exit_code == 1

    document = json.loads(Path("out/compare.json").read_text())
    assert (document["device_count"], document["rates"][0]["gpus"]) == (8, 8)
    assert "7 of 8 GPUs flagged" in Path("out/compare.html").read_text()


@pytest.mark.parametrize("change", [{"exact": OTHER_BITS}, {"rates": {"mma": 50}}])
def test_a_gpu_that_ran_often_does_not_outvote_the_others(compare, change):
    for night in range(3):
        save(f"a{night}", device("a", **change))
    for node in "bc":
        save(node, device(node, rates={"mma": 100}))
    assert compare(".")[0].splitlines()[-1] == "OUTLIER: a0 gpu:0, a1 gpu:0, a2 gpu:0"
