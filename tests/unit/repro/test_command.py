"""The command on the model, and on a model that poses as a GPU of 8 SMs."""

import re
from dataclasses import replace

import numpy as np
import pytest

from blackwell_cts.defects import BAD_SM, NAMED
from blackwell_cts.repro.program import c_string

from .planted import plant_in_the_compiler

MODEL = "--device=model:sm_90a"
EXACT = "test_the_pending_count_is_that_before_the_arrival[count=10]"
MISCOUNTS = NAMED["mbarrier-miscounts"]
DEPENDENT = "test_after_its_wait_a_dependent_sees_all_that_the_primary_wrote[launches_dependents=True-blocks=1]"
BOUNDED = "test_ex2_keeps_step"


def on_every_sm(defect, flipped_bit=0):
    return replace(defect, becomes=f"STATEMENT xor.b32 REGISTER, REGISTER, {1 << flipped_bit};")


def expected_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("data/*_expected*")}


def case_of(folder):
    return (folder / "repro.cu").read_text().partition("// ---- The case")[2]


# What the folder holds


def test_the_folder_has_every_file_that_the_program_and_the_kernel_name(repro, tmp_path):
    exit_code, printed = repro("test_a_loaded_tile_rearranges_into_core_matrices[model:sm_90a]", tmp_path / "a b")

    folder = tmp_path / "a b"
    assert exit_code == 0
    assert f"cd '{folder}' && nvcc" in printed
    data = re.findall(r'file\("(.*?)"\)', case_of(folder))
    assert sorted(set(data)) == sorted(f"data/{path.name}" for path in (folder / "data").iterdir())
    assert re.findall(r'"kernels/(\w+)"', case_of(folder)) == ["core_matrices"] * 2
    for name in "core_matrices.ptx", "core_matrices.cubin", "tma/core_matrices.cu", "include/every_sm.cuh":
        assert (folder / "kernels" / name).stat().st_size
    tile = (0x3000 + np.arange(2048, dtype=np.uint16)).reshape(16, 8, 2, 8).transpose(2, 0, 1, 3)
    assert list(expected_in(folder).values()) == [tile.tobytes()]  # the other is only ever compared with this one


@pytest.mark.parametrize(
    ("case", "pattern"),
    [
        (
            "test_replacing_a_whole_field[field=address-old=0-new=48-space=global]",
            r"upload\(buffer1, encode_tiled\(\w+FLOAT16, buffer0,.*\{8, pointer\(buffer0 \+ 48\)\}",
        ),
        ("test_a_map_in_constant_memory", r'(set_variable\("constant_map", encode_tiled.*){2}SWIZZLE_32B'),
        ("test_the_driver_replaces_the_address_and_nothing_else", r"replace_address\(encode_tiled.*\), buffer1 \+"),
        ("test_a_packed_tile_lands_in_its_box[rank=2-dtype=UINT8]", r"per_sm_map\(output0.*UINT8, copy \+ 128,"),
    ],
)
def test_addresses_and_tensor_maps_are_made_at_run_time(repro, tmp_path, case, pattern):
    assert repro(case, tmp_path, MODEL)[0] == 0

    assert re.search(pattern, case_of(tmp_path), re.DOTALL)


def test_text_stays_text_in_the_program():
    assert c_string('a"\\\n??/é1') == r'"a\042\134\012\077\077/\303\2511"'


# Whose bytes are expected


@pytest.mark.parametrize(
    ("defect", "seen", "origin"),
    [
        (MISCOUNTS, f"another result came from SM {BAD_SM}", "the SMs of gpu:0 that passed"),
        (on_every_sm(MISCOUNTS), "elements differ", "the suite's CPU model"),
        (replace(MISCOUNTS, becomes="STATEMENT @!is_bad xor.b32 REGISTER, REGISTER, 1;"), "SMs disagree", "CPU model"),
        (replace(MISCOUNTS, becomes="STATEMENT @is_bad trap;"), "KernelFault", "the suite's CPU model"),
    ],
    ids=["one SM", "every SM", "all but one SM", "a fault"],
)
def test_a_failing_gpus_bytes_are_never_expected(repro, pose, tmp_path, defect, seen, origin):
    pose()
    repro(EXACT, tmp_path / "sound", MODEL if "model" in origin else "--device=gpu:0")
    pose(defect)

    exit_code, printed = repro(EXACT, tmp_path / "broken")

    assert exit_code == 0
    assert seen in printed
    assert origin in printed
    assert expected_in(tmp_path / "broken") == expected_in(tmp_path / "sound") != {}


def test_a_bounded_result_is_expected_from_a_gpu_but_not_from_the_model(repro, pose, tmp_path):
    pose()

    assert repro(BOUNDED, tmp_path / "gpu")[0] == 0
    assert "only compared with one another" in repro(BOUNDED, tmp_path / "model", MODEL)[1]

    assert expected_in(tmp_path / "gpu")
    assert not expected_in(tmp_path / "model")


def test_a_reproducer_that_a_broken_gpu_would_pass_is_refused(repro, pose, tmp_path):
    pose(on_every_sm(NAMED["ex2-wrong-bit"], flipped_bit=20))

    exit_code, printed = repro(BOUNDED, tmp_path / "out")

    assert exit_code == 1
    assert "every SM of gpu:0 fails in the same way" in printed
    assert not (tmp_path / "out").exists()


def test_a_case_that_fails_on_the_model_is_refused(repro, tmp_path, monkeypatch):
    plant_in_the_compiler(on_every_sm(MISCOUNTS), monkeypatch)

    exit_code, printed = repro(EXACT, tmp_path, MODEL)

    assert exit_code == 1
    assert "no right result is known" in printed


# Bad input

MISUSE = "test_a_misuse_harms_only_its_own_launch[misuse=wrong-rank]"


@pytest.mark.parametrize(
    ("case", "device", "exit_code", "message"),
    [
        (EXACT.replace("10", "11"), MODEL, 1, f"That test's cases are:.*{re.escape(EXACT)}"),
        ("test_repeated_shifts_spread_the_last_row[times=2]", MODEL, 1, "sm_90a lacks tcgen05"),
        ("test_bit_85_of_a_small_tensors_map[layout=padded-dims=64,48-strides=256]", MODEL, 1, "launches no kernel"),
        (
            "test_a_tile_on_both_sides_of_a_large_offset[dtype=UINT8-element=2147483648]",
            MODEL,
            1,
            "an output has 2,147",
        ),
        ("test_a_run_loads_from_host_memory[size=16-start=48]", MODEL, 1, "uses pinned host memory"),
        (DEPENDENT, MODEL, 1, "makes a programmatic dependent launch"),
        (MISUSE, MODEL, 1, "fault on purpose"),
        (MISUSE, "--device=gpu:0", 1, "add --allow-faults"),
        (EXACT, "--device=gpu:7", 1, "gpu:7"),
        (EXACT, "--device=gpu", 4, "must name one device"),
        (EXACT, "--device=gpu:0,model", 4, "must name one device"),
    ],
)
def test_what_cannot_be_reproduced_says_why(repro, pose, tmp_path, case, device, exit_code, message):
    pose()

    ended, printed = repro(case, tmp_path / "out", device)

    assert ended == exit_code
    assert re.search(message, printed, re.DOTALL), printed
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("output", [".", "repro.cu"])
def test_what_exists_is_left_alone(repro, tmp_path, output):
    (tmp_path / "repro.cu").write_text("mine")

    exit_code, printed = repro(EXACT, tmp_path / output, MODEL)

    assert exit_code == 1
    assert "is not an empty folder" in printed
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_relative_folder_is_in_the_working_folder(repro, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exit_code, printed = repro(EXACT, "ticket", MODEL)
    assert exit_code == 0, printed
    assert any((tmp_path / "ticket").iterdir())
