"""Each check of the model has a broken kernel that trips it, and a mended twin that does not."""

import re

import numpy as np
import pytest

from blackwell_cts import CompileError, KernelFault, KernelWarning, open_device
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.findings import ADVICE, Cause

from .twins import BY_NAME, KERNELS, TWINS

ORDERS = [None, *range(6)]  # the usual order of warps, then seeds of random ones


def each(chosen):
    return pytest.mark.parametrize("twins", chosen, ids=lambda twins: twins.name)


def fault_of(twins, **options):
    with pytest.raises(KernelFault) as raised:
        twins.launch(broken=True, **options)
    return raised.value


@each(TWINS)
def test_the_broken_kernel_is_found_in_every_order(twins):
    faults = [
        fault_of(twins, order=it, strict=twins.warns) for it in ORDERS[: 3 if twins.finds == "deadlock" else None]
    ]

    for fault in faults:
        assert fault.kind in twins.kinds, fault
        assert re.search(rf"warps? \d.* of block \d.* at {twins.file}:\d+", fault.message), fault
        assert [line for line in twins.blamed_lines() if line not in fault.message] == [], fault
    if isinstance(twins.finds, Cause):
        advice = twins.finds.advice or ADVICE[twins.finds.kind]
        assert any(finding.message.endswith(advice) for finding in faults[0].findings), faults[0]


@each(TWINS)
def test_the_mended_twin_is_clean_in_every_order(twins):
    first, *others = (twins.launch(broken=False, order=order) for order in ORDERS)

    assert all(np.array_equal(first, other) for other in others)


@each([twins for twins in TWINS if twins.file != "tensor_memory.cu"])
def test_the_mended_twin_gives_the_same_on_a_gpu(gpu, twins):
    if twins.file == "wgmma.cu" and not gpu.has("wgmma"):
        pytest.skip(f"{gpu.target} lacks wgmma")
    if twins.file == "wide_stores.cu" and not gpu.has("ld_st_256"):
        pytest.skip(f"{gpu.target} lacks these stores")

    expected = twins.launch(broken=False)  # first, so that a kernel which the model faults never reaches the GPU

    assert np.array_equal(twins.run(gpu.compile(KERNELS / twins.file, ["-DBROKEN=0"])), expected)


@each([twins for twins in TWINS if twins.warns])
def test_what_libraries_do_is_a_warning_and_leaves_the_result_right(twins):
    with pytest.warns(KernelWarning, match=f"{twins.finds.library} does the same") as caught:
        data = twins.launch(broken=True, strict=False)

    assert [warning.message.kind for warning in caught] == twins.kinds
    assert np.array_equal(data, twins.launch(broken=False))


def test_every_kernel_and_every_kind_is_covered():
    kernels = {name for path in KERNELS.glob("*.cu") for name in re.findall(r"TWINS\((\w+)\)", path.read_text())}

    assert kernels == BY_NAME.keys()
    assert {kind for twins in TWINS for kind in twins.kinds} == ADVICE.keys()


def test_every_cause_is_covered():
    in_other_files = {causes.HOST_MAP_NOT_ACQUIRED, causes.COPIED_MAP_NOT_RELEASED, causes.REPLICAS_DIFFER}
    covered = {twins.finds for twins in TWINS if isinstance(twins.finds, Cause)} | in_other_files

    assert {cause for cause in vars(causes).values() if isinstance(cause, Cause)} == covered


def test_mixed_cta_groups_do_not_assemble():
    source = '#include "tmem.cuh"\nKERNEL k() { tcgen05_alloc<1>(1024, 32); tcgen05_dealloc<2>(0, 32); }'
    with pytest.raises(CompileError, match=r"cta_group::1.*cta_group::2"):
        open_device("model").compile(source)


def test_a_use_after_a_free_names_the_free():
    message = fault_of(BY_NAME["use_after_free"]).message

    assert re.search(r"after warp 0 of block 0 freed it at .*tcgen05.dealloc", message)


def test_allowing_foreign_lanes_gives_each_warp_its_own_quarter():
    data = BY_NAME["another_warps_lanes"].launch(broken=True, allow=["tmem-foreign-lanes"])

    assert data[:128].tolist() == list(range(128))


def test_allowing_one_kind_allows_no_other():
    assert fault_of(BY_NAME["lanes_of_the_next_warp"], allow=["race"]).kind == "tmem-foreign-lanes"


def test_what_faults_on_hardware_faults_even_when_allowed():
    assert fault_of(BY_NAME["no_dealloc"], allow=["tmem-leak"]).kind == "tmem-leak"


def test_allowing_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"no finding is named races.*tmem-foreign-lanes"):
        BY_NAME["traps"].launch(broken=False, allow=["races"])
