"""`blackwell-cts record`, and the grade that comes from its lists."""

import json
import shutil
from pathlib import Path

import pytest

from blackwell_cts import cli, open_device, paths, silicon
from blackwell_cts.device import DeviceInfo
from blackwell_cts.marks import conjecture, provisional, witness
from blackwell_cts.plugin.traits import traits_of
from conformance.compilers.witnesses import Witness
from conformance.tma.copies import tiled
from conformance.tma.launch import load

VERSION_1 = Path(__file__).parent / "report/data/report-v1.json"
WITHOUT_HASHES = (
    Path(__file__).parent / "data/passed-without-hashes.json"
)  # as release 0.2.0 wrote it. Never rewrite it
TEST = "tma/test_x.py::test_y"
CASES = [f"tests/conformance/{TEST}[n={n}]" for n in range(3)] + ["own/test_z.py::test_z"]
B200 = {"name": "gpu:0", "is_hardware": True, "product": "NVIDIA B200", "target": "sm_100a", "driver": "580.1"}
TILE, OTHER = "kernels/tile.cu", "kernels/other.cu"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """A suite of one test and two kernels. The fixture writes a file of it."""

    def write(name, text):
        (file := tmp_path / "suite" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    monkeypatch.setattr(paths, "SUITE_ROOT", tmp_path / "suite")
    for name, text in {"tests/conformance/tma/test_x.py": "def test_y(device): ...", TILE: "a", OTHER: "b"}.items():
        write(name, text)
    return write


def report(folder, *outcomes_of_each_gpu, version=2, files=(TILE,), members=(), **info):
    """With `files` None it has no sources, like a report of release 0.2.0."""
    document = json.loads(VERSION_1.read_text()) | {"version": version, "nvrtc": "13.0", "cases": CASES}
    blank = {column: [None] * len(CASES) for column in ("grades", "digests", "exact")} | {"observations": {}}
    devices = [document["devices"][0] | B200 | blank | info | {"outcomes": each} for each in outcomes_of_each_gpu]
    if files is not None:
        document["sources"] = {f"tests/conformance/{TEST}": {"files": files, "hash": silicon.source_hash(files)}}
    (folder / "report.json").write_text(json.dumps(document | {"devices": devices} | dict(members)))
    return folder


def record(folder):
    return cli.main(["record", str(folder), "--into", str(folder / "lists")])


def stored(folder):
    (file,) = (folder / "lists").iterdir()
    assert file.name == "nvidia-b200.sm_100a.json"
    return silicon.read_list(file)


def counting(folder):
    return sorted(case.removeprefix(TEST) for case in stored(folder).current_cases)


def verdict(cause):
    return {"verdict": {"word": "FAIL", "exit_code": 1, "summary": "", "cause": cause, "action": "retest"}}


@pytest.mark.parametrize("files", [[TILE], []])
def test_only_the_suites_cases_that_passed_are_listed(suite, tmp_path, capsys, files):
    assert record(report(tmp_path, ["passed", "observed", "incomplete", "passed"], files=files)) == 0

    assert (stored(tmp_path).tests, counting(tmp_path)) == ({TEST: ["[n=0]"]}, ["[n=0]"])
    assert capsys.readouterr().out.endswith("(1 added, 0 removed)\n")


@pytest.mark.parametrize("outcome", ["failed", "differed", "waived"])
def test_a_later_run_keeps_what_it_did_not_run_and_drops_what_any_gpu_contradicts(suite, tmp_path, outcome):
    record(report(tmp_path, ["passed", "passed", None, None]))

    record(report(tmp_path, [None, "passed", "passed", None], ["not run", outcome, "passed", None], **verdict("suite")))

    assert counting(tmp_path) == ["[n=0]", "[n=2]"]


def test_a_changed_kernel_loses_its_passes_and_the_next_record_drops_them(suite, tmp_path):
    record(report(tmp_path, ["passed", "passed", None, None]))
    suite(OTHER, "changed")
    assert counting(tmp_path) == ["[n=0]", "[n=1]"]

    suite(TILE, "changed")
    assert counting(tmp_path) == []

    record(report(tmp_path, [None, None, "passed", None], members={"nvrtc": "13.5"}))
    assert (stored(tmp_path).tests, counting(tmp_path)) == ({TEST: ["[n=2]"]}, ["[n=2]"])
    assert stored(tmp_path).sources[TEST].compilers == ("NVRTC 13.5",)


def test_runs_of_a_test_add_up_their_files_and_compilers(suite, tmp_path):
    record(report(tmp_path, ["passed", None, None, None]))
    record(report(tmp_path, [None, "passed", None, None], files=[OTHER], members={"selection": {"jit": True}}))

    sources = stored(tmp_path).sources[TEST]
    assert (sources.files, sources.compilers) == ((OTHER, TILE), ("NVRTC 13.0", "driver 580.1"))
    assert counting(tmp_path) == ["[n=0]", "[n=1]"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_report_without_sources_counts_for_none_and_displaces_nothing(suite, tmp_path, capsys, version):
    old = {"version": version, "files": None}
    record(report(tmp_path, ["passed", None, None, None], **old))
    assert (stored(tmp_path).tests, counting(tmp_path)) == ({TEST: ["[n=0]"]}, [])
    assert "1 did not pass with today's sources" in capsys.readouterr().out

    record(report(tmp_path, [None, "passed", None, None]))
    record(report(tmp_path, [None, None, "passed", None], **old))
    assert counting(tmp_path) == ["[n=1]"]


def test_a_list_without_hashes_opens_counts_for_nothing_and_loses_the_tests_that_are_gone(suite, tmp_path):
    (tmp_path / "lists").mkdir()
    shutil.copy(WITHOUT_HASHES, tmp_path / "lists/nvidia-b200.sm_100a.json")
    assert (len(stored(tmp_path).cases), counting(tmp_path)) == (8, [])
    kept = "test_a_bulk_copy_is_the_same_with_a_cache_hint"
    suite("tests/conformance/tma/test_hints.py", f"def {kept}(device): ...")

    record(report(tmp_path, ["passed", None, None, None]))

    assert list(stored(tmp_path).tests) == [f"tma/test_hints.py::{kept}", TEST]
    assert (len(stored(tmp_path).cases), counting(tmp_path)) == (5, ["[n=0]"])


@pytest.mark.parametrize(("module", "counts"), [("table.py", True), ("test_agreement.py", False)])
def test_the_screens_generators_are_among_the_sources_of_its_kernels(suite, module, counts):
    before = [silicon.source_hash([file]) for file in ("kernels/screen/ordinary.cu", TILE)]
    suite(f"tests/conformance/screen/{module}", "changed")
    assert (silicon.source_hash(["kernels/screen/ordinary.cu"]) != before[0]) == counts
    assert silicon.source_hash([TILE]) == before[1]


def test_no_file_outside_the_suite_is_read(suite, tmp_path):
    names = ["../outside", str(tmp_path / "outside")]
    before = silicon.source_hash(names)
    (tmp_path / "outside").write_text("changed")
    assert silicon.source_hash(names) == before


def test_a_launch_notes_its_kernels_file_and_the_headers_that_it_includes():
    with open_device("model:sm_90a") as device:
        witness = Witness("triton_sm90_mm_ptr")
        device.module("tma/hints.cu")
        assert not device.launched_sources

        witness.run(device)
        device.compile('extern "C" __global__ void own() {}').kernel("own").launch()
        assert device.launched_sources == {"tests/conformance/compilers/ptx/triton_sm90_mm_ptr.ptx"}

        device.launched_sources.clear()
        load(device, tiled("UINT16", (96, 20), (64, 16), (48, 8)))
        assert {"kernels/tma/tile.cu", "kernels/tma/window.cuh", "kernels/include/common.cuh"} < device.launched_sources
        assert "kernels/tma/hints.cu" not in device.launched_sources


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        ({"is_hardware": False}, "no real GPU ran"),
        ({"driver": "none"}, "no real GPU ran"),
        ({"target": "../sm_100a"}, "is no GPU"),
        ({"product": "../"}, "is no GPU"),
        ({"suspect_sms": [{"sms": [5]}]}, "gpu:0 may be at fault"),
        (verdict("hardware"), "gpu:0 may be at fault"),
        (verdict("unknown"), "gpu:0 may be at fault"),
        ({"health": {"after": {"remap_failed": True}}}, "gpu:0 may be at fault"),
        ({"version": 99}, "upgrade it"),
        ({"exact": []}, "damaged"),
    ],
)
def test_what_is_no_evidence_is_refused(suite, tmp_path, capsys, changes, saying):
    with pytest.raises(SystemExit) as stop:
        record(report(tmp_path, ["passed"] * 4, **changes))

    assert stop.value.code == pytest.ExitCode.USAGE_ERROR
    assert saying in capsys.readouterr().err
    assert not (tmp_path / "lists").exists()


@pytest.mark.parametrize("file", ["report.json", "lists/nvidia-b200.sm_100a.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"tests": 1}'])
def test_a_damaged_file_is_named_and_left_alone(suite, tmp_path, capsys, file, text):
    record(report(tmp_path, ["passed"] * 4))
    (tmp_path / file).write_text(text)

    with pytest.raises(SystemExit):
        record(tmp_path)

    assert file in capsys.readouterr().err
    assert (tmp_path / file).read_text() == text


def pass_list(target):
    sources = {TEST: silicon.Sources(silicon.source_hash([TILE]), (TILE,))}
    return silicon.PassList(product="a GPU", target=target, tests={TEST: ["[n=0]"]}, sources=sources)


class Item:
    """As much of a collected case as its traits need."""

    path, name, nodeid = paths.CONFORMANCE / "tma/test_x.py", "test_y[gpu:0-n=0]", "test_y"

    def __init__(self, marks):
        self.callspec, self.params, self.marks = self, {}, [mark.mark for mark in marks]

    def iter_markers(self):
        return self.marks

    def listchain(self):
        return []


@pytest.mark.parametrize(
    ("marks", "passed_on", "target", "grade"),
    [
        ([provisional()], "sm_90a", "sm_100a", "silicon"),
        ([provisional()], None, "sm_90a", "provisional"),
        ([conjecture("why")], "sm_90a", "sm_100a", "conjecture"),
        ([conjecture("why")], "sm_100a", "sm_100a", "silicon"),
        ([provisional(when="wgmma"), witness("w", when="tcgen05")], "sm_90a", "sm_100a", "witness"),
        ([provisional(when="wgmma"), witness("w", when="tcgen05")], "sm_100a", "sm_103a", "silicon"),
        ([provisional(), provisional(when="tma_cluster_by_driver")], "sm_90a", "sm_120a", "provisional"),
        ([witness("w"), conjecture("why"), provisional()], None, "sm_100a", "conjecture"),
    ],
)
def test_a_pass_counts_where_the_same_code_runs(suite, monkeypatch, marks, passed_on, target, grade):
    lists = [pass_list(passed_on)] if passed_on else []
    monkeypatch.setattr(silicon, "pass_lists", lambda: lists)

    traits = traits_of(Item(marks), DeviceInfo("gpu:0", target, True, "", 1))

    assert (traits.grade, traits.has_passed_here) == (grade, passed_on == target)


def test_a_pass_counts_only_for_the_source_that_passed(suite, monkeypatch):
    lists = [pass_list("sm_100a")]
    monkeypatch.setattr(silicon, "pass_lists", lambda: lists)
    suite(TILE, "changed")

    traits = traits_of(Item([provisional()]), DeviceInfo("gpu:0", "sm_100a", True, "", 1))

    assert (traits.grade, traits.has_passed_here) == ("provisional", False)


EVERYTHING_PASSED_ON_HOPPER = """
from blackwell_cts import silicon

silicon.lists_with = lambda case: [silicon.PassList(product="a GPU", target="sm_90a", tests={})]
"""


@pytest.mark.parametrize(("target", "is_silicon"), [("sm_100a", True), ("sm_120a", False)])
def test_copies_that_the_driver_makes_do_not_inherit_hoppers_pass(pytester, target, is_silicon):
    clusters = paths.CONFORMANCE / "tma/test_clusters.py"
    options = [f"--device=model:{target}", "-m", "silicon", "--collect-only", "-q", "-p", "no:cacheprovider"]

    pytester.makepyfile(hopper=EVERYTHING_PASSED_ON_HOPPER)

    result = pytester.runpytest_subprocess(clusters, "-p", "hopper", *options)

    assert ("test_a_multicast_box_of_each_rank" in result.stdout.str()) == is_silicon
    assert result.ret in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
