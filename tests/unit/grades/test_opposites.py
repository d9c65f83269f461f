"""A healthy GPU passes, whichever way each conjecture goes."""

import json

import pytest

from blackwell_cts.paths import CONFORMANCE
from conformance import conjectures
from tools.grades.opposites import OPPOSITES, WIDER

from ..checkout import run_pytest

# A test or a case that each opposite changes. The whole tests also hold cases of firmer grades.
CHANGED = {
    "INTERLEAVE": "tma/test_interleave.py::test_the_innermost_element_stride_counts",
    "IM2COL_RESTART": "tma/test_im2col.py::test_element_strides_skip_pixels_but_not_their_number",
    "IM2COL_BEFORE_FIRST_IMAGE": "tma/test_im2col.py::test_pixels_and_channels_outside_the_tensor_are_filled",
    "WIDE_WRAP": "tma/test_im2col_wide.py::test_the_offset_moves_the_box_and_the_first_pixel",
    "WIDE_LEFT_START": "tma/test_im2col_wide.py::test_the_first_pixel_may_lie_left_of_the_bounding_box",
    "WIDE_HALO": "tma/test_im2col_wide.py::test_the_halo_follows_the_last_pixel",
    "FLIPPED_LINES": "tma/test_narrow_formats.py::test_the_8_byte_flip_swaps_halves_on_every_other_line",
    "PADDED_FILL": "tma/test_narrow_formats.py::test_packed_elements_outside_the_tensor_are_zero",
    "DRIVER_REFUSES": "tma/test_encoders.py::test_a_rule_of_the_tiled_and_im2col_encoders",
    "SHIFT_OF_UPPER_LANES": "tmem/test_shift.py::test_each_row_but_the_last_takes_the_next_rows_32_bytes",
    "COPY_TO_LAST_LANES": "tmem/test_shift.py::test_a_4x256b_copy_refills_the_last_rows_without_a_wait",
    "LAYOUT_C": "mma/test_types.py::test_an_f16_result_takes_the_low_half_of_a_cell[kind=f16-layout=C]",
    "METADATA_OF_LAYOUT_F": "mma/test_sparse.py::test_metadata_places_each_stored_element[kind=bf16-layout=F]",
    "METADATA_OF_WS": "mma/test_sparse.py::test_metadata_places_each_stored_element[kind=bf16-layout=E]",
    "SCALES_OF_LAYOUT_B": (
        "mma/test_block_scales.py::test_each_row_of_a_and_b_has_its_own_scales[layout=B-n=128-kind=mxf4]"
    ),
    "NARROW_A_IN_TMEM": "mma/test_a_in_tmem.py::test_a_6_bit_element_has_a_byte_of_its_own[kind=f8f6f4-a=e2m3]",
    "LANE_MASK_OF_PAIR": (
        "mma/test_options.py::test_a_disabled_lane_keeps_what_it_held[kind=bf16-layout=A-accumulate=True]"
    ),
    "ASHIFT": "mma/test_a_in_tmem.py::test_ashift_may_come_with_the_last_use_of_a_collector",
    "MASK_SPANS": "mma/test_weight_stationary.py::test_a_masked_column_of_b_counts_as_zero[mask=used-first-m=64]",
    "MASK_START": "mma/test_weight_stationary.py::test_a_masked_column_of_b_counts_as_zero[mask=past-the-span-m=64]",
    "SHIFT_AT_M_32": (
        "mma/test_weight_stationary.py::test_a_shift_starts_b_at_a_later_column[m=32-shift=2-max_shift=8-mask=disabled]"
    ),
}
CHANGED_ON_SM_103A = {
    "ROWS_OF_96B": "tma/test_swizzle_96b.py::test_a_store_takes_rows_that_are_96_bytes_apart",
    "NARROW_ROWS_OF_96B": "tma/test_swizzle_96b.py::test_a_narrower_row_still_takes_96_bytes",
    "SWIZZLED_48B_STORE": "tma/test_store_48b.py",
}


def test_every_conjecture_has_an_opposite():
    stated = {name for name, mark in vars(conjectures).items() if isinstance(mark, pytest.MarkDecorator)}

    assert stated == set(OPPOSITES) == {*CHANGED, *CHANGED_ON_SM_103A}
    assert [file.name for file in CONFORMANCE.rglob("*.py") if "conjecture(" in file.read_text()] == ["conjectures.py"]


def passing_gpu(folder, target, cases, option):
    """The report's one device, after a run that must pass."""
    node_ids = [f"tests/conformance/{case.replace('[', '[gpu:0-')}" for case in cases]
    options = [option, "--allow-faults", f"--pose-as={target}", f"--report={folder}"]

    run = run_pytest(*options, *node_ids, through="tools.grades.opposites")

    assert run.returncode == 0, run.stdout + run.stderr
    report = json.loads((folder / "report.json").read_text())
    assert report["verdict"]["word"] == "PASS"
    (gpu,) = report["devices"]
    return gpu


def test_a_layout_that_is_wider_than_we_guessed_differs_alike_on_every_sm(tmp_path):
    cases = [(CHANGED | CHANGED_ON_SM_103A)[name] for name in WIDER]
    cases = [case.replace("n=128", "n=256") for case in cases]  # whose image is narrower than its allocation
    firm = "tma/test_swizzle_96b.py::test_another_swizzle_replaces_it"

    gpu = passing_gpu(tmp_path, "sm_103a", [*cases, firm], "--wider")

    assert sorted(gpu["outcomes"]) == ["differed"] * (len(gpu["outcomes"]) - 1) + ["passed"]
    assert "-unwritten" not in str(gpu["failures"])  # the model's finding, where a GPU's SMs would disagree


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize(("target", "changed"), [("sm_100a", CHANGED), ("sm_103a", CHANGED_ON_SM_103A)])
def test_a_gpu_that_contradicts_them_all_passes_with_each_difference_listed(tmp_path, target, changed):
    gpu = passing_gpu(tmp_path, target, changed.values(), "--opposite=all")

    assert set(gpu["outcomes"]) == {"passed", "differed"}
    for name, case in changed.items():
        assert any(listed.startswith(f"tests/conformance/{case}") for listed in gpu["failures"]), name
