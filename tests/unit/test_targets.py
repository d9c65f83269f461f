"""What a run on the default model, sm_100a, leaves untested of the other targets.

The nightly workflow runs the whole suite on each of them, and so compiles every kernel for every target.
"""

import json

import pytest

from blackwell_cts import CompileError, arch
from blackwell_cts.device.compiler import compile_cuda
from blackwell_cts.paths import KERNELS

from .checkout import run_pytest


def features_beyond_sm_100a():
    """Each feature that sm_100a lacks, under the first target that has it."""
    by_target = {}
    for feature, targets in arch.FEATURES.items():
        if "sm_100a" not in targets:
            by_target.setdefault(targets[0], []).append(feature)
    return by_target


@pytest.mark.parametrize("target", features_beyond_sm_100a())
def test_the_cases_that_sm_100a_skips_pass(target, tmp_path):
    needing_one = " or ".join(features_beyond_sm_100a()[target])  # -k matches the features that a case needs

    ended = run_pytest("-q", f"--device=model:{target}", "-k", needing_one, f"--report={tmp_path}")

    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert json.loads((tmp_path / "report.json").read_text())["devices"][0]["totals"]["passed"]


MMA_SYNC = "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f16.{0}.{0}.f16 {{r, r}}, {{r, r, r, r}}, {{r, r}}, {{r, r}}"
TMA_LOAD = "cp.async.bulk.tensor.{}.shared::cta.global.{}.mbarrier::complete_tx::bytes [r], [d, {}], [r]"
NEEDING = {
    "tma_byte_mask": "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [d], [r], r, h",
    "tma_gather4": TMA_LOAD.format("2d", "tile::gather4", "{r, r, r, r, r}"),
    "tma_im2col_w": TMA_LOAD.format("3d", "im2col::w", "{r, r, r}") + ", {h, h}",
    "tma_im2col_w128": TMA_LOAD.format("3d", "im2col::w::128", "{r, r, r}") + ", {h, h}",
    "tma_cta_group": TMA_LOAD.format("1d", "cta_group::2", "{r}"),
    "tma_scatter4": "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [d, {r, r, r, r, r}], [r]",
    "tma_atomicity_field": "tensormap.replace.tile.swizzle_atomicity.global.b1024.b32 [d], 1",
    "tma_swizzle_96b": "tensormap.replace.tile.swizzle_mode.global.b1024.b32 [d], 4",
    "cluster_launch_control": "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [d], [d]",
    "tcgen05": "tcgen05.mma.cta_group::1.kind::f16 [r], d, d, r, p",
    "tcgen05_i8": "tcgen05.mma.cta_group::1.kind::i8 [r], d, d, r, p",
    "tcgen05_scale_input_d": "tcgen05.mma.cta_group::1.kind::f16 [r], d, d, r, p, 15",
    "tcgen05_ld_red": "tcgen05.ld.red.sync.aligned.32x32b.x2.max.f32 {r0, r1}, r, [r]",
    "mma_kind": MMA_SYNC.format("e4m3"),
    "mma_narrow": MMA_SYNC.format("e3m2"),
    "wgmma": "wgmma.fence.sync.aligned",
    "matrix_b8": "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {r, r}, [r]",
}
REGISTERS = ".reg .pred p; .reg .b16 h; .reg .b32 r, r0, r1; .reg .b64 d;"


def cubin_of(source, target):
    """The cubin is empty if the source does not compile."""
    try:
        return compile_cuda(source, target).cubin
    except CompileError:
        return b""


@pytest.mark.parametrize("feature", NEEDING)
def test_ptxas_takes_an_instruction_on_exactly_the_targets_that_have_its_feature(feature):
    source = f'__global__ void kernel() {{ asm volatile("{{ {REGISTERS} {NEEDING[feature]}; }}"); }}'

    assert tuple(target for target in arch.TARGETS if cubin_of(source, target)) == arch.FEATURES[feature]


def test_on_sm_120a_only_loads_into_other_blocks_call_the_driver():
    files = [*KERNELS.glob("tma/*.cu"), *KERNELS.glob("sync/*.cu")]

    calling = {file.name for file in files if b"__cuda_syscall_cp_async_bulk" in cubin_of(file, "sm_120a")}

    assert calling == {"multicast.cu", "neighbours.cu", "cluster_order.cu"}


def test_a_target_cannot_name_an_unknown_feature():
    with pytest.raises(ValueError, match="no feature is named 'tcgen5'"):
        arch.Target(shared_kib=227, threads=2048, features={"tma", "tcgen5"})
