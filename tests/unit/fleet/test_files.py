"""The reports that `compare` reads, and the files that it writes."""

import json
from pathlib import Path

import pytest

from blackwell_cts import paths
from blackwell_cts.health import Health, Identity, Snapshot
from blackwell_cts.report import saved

from ..report.test_page import MARKUP, Page
from .nodes import MODEL, device, save, save_fleet

VERSION_1 = Path(__file__).parents[1] / "report/data/report-v1.json"  # later versions must read it. Never rewrite it
VERSION_2 = Path(__file__).parent / "data/report-v2.json"  # likewise. The model posed as a GPU for it


def edited(**members):
    return lambda text: json.dumps(json.loads(text) | members)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "", "cut off"),
        (lambda text: '{"a":' + "[" * 9_000, "not JSON"),
        (lambda text: '{"tests": []}', "not a blackwell-cts report"),
        (lambda text: "[]", "not a blackwell-cts report"),
        (lambda text: text + " " * 10_000, "too large"),
        (lambda text: text.replace('"passed",', '"fine",', 1), "'fine' - at `$.devices[0].outcomes[0]`"),
        (lambda text: text.replace('"00ff"', "[]"), "digests[0]"),
        (edited(version=99), "format version 99"),
        (edited(version=99, devices={}), "format version 99"),
        (edited(started="yesterday"), "$.started"),
        (edited(cases=["one"]), "3 entries for 1 cases"),
        (edited(devices=[{}]), "missing required field `name`"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_are_compared(compare, damage, message, monkeypatch):
    monkeypatch.setattr(saved, "MOST_BYTES", 10_000)
    save_fleet()
    report = Path("b/report.json")
    report.write_text(damage(report.read_text()))
    output, exit_code = compare("a", "b", "c")
    assert "b/report.json: " in output
    assert message in output
    assert "2 reports, 4 devices" in output
    assert exit_code == 4


def test_a_folder_without_a_report_is_named(compare):
    save_fleet("nodes")
    Path("nodes/killed").mkdir()
    output, exit_code = compare("nodes", "absent")
    assert "killed/report.json: No such file" in output
    assert "absent: No such file" in output
    assert exit_code == 4


@pytest.mark.parametrize("again", ["a", "a/report.json", "link", "copy.json", "."])
def test_one_run_given_twice_is_refused(compare, again):
    save("a", device())
    Path("link").symlink_to("a")
    Path("copy.json").write_text(json.dumps(json.loads(Path("a/report.json").read_text()), indent=2), "utf-16")
    output, exit_code = compare("a", again)
    assert "are the same run" in output
    assert exit_code == 4


@pytest.mark.parametrize(
    "option", ["--expect-nodes=0", "--rate-margin=0.15", "--rate-margin=nan", "--report=a/report.json"]
)
def test_a_bad_option_is_refused(compare, option):
    save_fleet()
    output, exit_code = compare(".", option)
    assert "error: " in output
    assert exit_code == 4


@pytest.mark.parametrize("started", ["0001-01-01T00:00:00+14:00", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00"])
@pytest.mark.parametrize("uuid", ["GPU-a", "GPU-b"])
def test_a_date_at_either_end_of_the_calendar_gives_the_plain_result(compare, started, uuid):
    save("a", device(), started=started)
    save("b", device(uuid))
    output, exit_code = compare("a", "b", "--report=out")
    assert started[:10] in output
    assert exit_code == 0


@pytest.mark.parametrize(("second", "exit_code"), [("b", 0), ("a", 4)])
def test_an_escape_in_a_host_name_never_reaches_the_terminal(compare, second, exit_code):
    for name in "ab":
        save(name, device(), host="node\x1b[2J")
    output, code = compare("a", second, "--report=out")
    assert ("\x1b" in output, code) == (False, exit_code)


def test_a_reports_members_are_read_back(compare):
    health = Health(Identity("165"), samples=[Snapshot(5.0, power_w=600.5)])
    made = device(health=health, rates={"mma": 9.5})
    save("a", made, host="\udcff \\udcff 💀", deselected=7, selection={"jit": True})
    report = saved.read_report(Path("a"))
    assert (report.deselected, report.selection.jit) == (7, True)
    assert (report.host[0], report.host[-1]) == ("\ufffd", "💀")
    assert (report.devices[0].health, report.devices[0].rates) == (health, {"mma": 9.5})


def test_a_version_1_report_opens_and_compares_with_a_new_one(compare):
    old = saved.read_report(VERSION_1)
    assert (old.verdict.word, old.verdict.exit_code) == ("MODEL ONLY", 0)
    assert [each.info.name for each in old.devices] == ["model:sm_100a", "model:sm_90a"]
    assert {"passed", "skipped"} <= {outcome for each in old.devices for outcome in each.outcomes}
    assert old.devices[0].observations

    new = device(info=MODEL)
    new["cases"][old.cases[old.devices[0].outcomes.index("passed")]] = new["cases"].pop("test_a.py::test_exact")
    save("new", new, suite="0.2.0", host=old.host, selection={"paths": ["tests/conformance"]})
    output, exit_code = compare("new", VERSION_1)
    assert "6 cases that version 0.2.0 retired" in output
    assert (output.splitlines()[-1], exit_code) == ("NO REGRESSION in 1 case; no hardware was tested", 0)


def test_a_version_2_report_opens_and_compares_with_a_real_run(pytester, compare, monkeypatch, tmp_path):
    old = saved.read_report(VERSION_2)
    assert (old.version, old.verdict.word, old.verdict.cause, old.devices[0].outcomes) == (
        2,
        "PASS",
        "",
        ["passed"] * 8,
    )

    monkeypatch.setenv("PYTHONPATH", str(paths.SUITE_ROOT))
    options = ["-p", "tools.rehearsal", "-p", "no:cacheprovider", "-k", "cache_hint", f"--report={tmp_path / 'new'}"]
    pytester.runpytest_subprocess(paths.CONFORMANCE / "tma/test_hints.py", *options)
    output, exit_code = compare(VERSION_2, tmp_path / "new")
    assert (output.splitlines()[-1], exit_code) == ("NO REGRESSION in 8 cases", 0)


def test_the_report_names_the_outlier_and_puts_its_node_first(compare):
    save_fleet(odd="c1", usual={"rates": {"mma": 100}}, rates={"mma": 75}, health=Health(Identity("165")))
    assert compare(".", "--report=out")[1] == 1
    assert compare("a", "b", "c", "out", "--report=out")[1] == 1  # as the shell expands * the second time

    document = json.loads(Path("out/compare.json").read_text())
    assert (document["verdict"]["exit_code"], document["unreadable"]) == (1, [])
    ((who,),) = (difference["who"] for difference in document["differences"] if difference["counts"])
    assert (who["run"], who["device"], who["uuid"]) == ("c", "gpu:1", "c1")
    assert document["rates"] == [
        {"figure": "mma", "product": "Fake", "gpus": 6, "least": 75, "median": 100, "most": 100}
    ]
    assert document["devices"][-1]["identity"]["serial"] == "165"

    page = Page(Path("out"), "compare.html")
    assert "OUTLIER 1 of 6 GPUs flagged" in page.words
    tones = [span["class"] for span in page.all("span") if span.get("class", "").startswith("cell")]
    assert tones == ["cell good", "cell bad", *["cell good"] * 4]
    assert {bar["title"]: bar["class"] for bar in page.all("i")} == {"5 GPUs at 100%": "good", "1 GPU at 75%": "bad"}


@pytest.mark.parametrize(("other", "tone"), [("passed", "good"), ("waived", "warn"), ("failed", "bad")])
def test_the_page_is_green_only_if_the_runs_are_clean(compare, other, tone):
    save("a", device(other=other))
    save("b", device(other=other))
    assert compare("a", "b", "--report=b")[1] == (1 if tone == "bad" else 0)
    assert Page(Path("b"), "compare.html").all("header") == [{"class": tone}]


def test_an_earlier_answer_does_not_outlive_a_refusal(compare):
    save_fleet()
    assert compare(".", "--report=out")[1] == 0
    assert compare("a", "a", "--report=out")[1] == 4
    assert not list(Path("out").iterdir())


def test_all_text_on_the_page_stays_text(compare):
    usual = {"info": {"product": MARKUP, "name": MARKUP}, "rates": {MARKUP: 100}, MARKUP: {}}
    save_fleet("<script>", "b1", usual, health=Health(Identity(MARKUP)), **{MARKUP: "failed"})
    compare("<script>", "<script>gone", "--report=out")
    page = Page(Path("out"), "compare.html")
    assert not page.all("script")
    assert page.text.count(MARKUP) >= 10
