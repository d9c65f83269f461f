"""A plugin that removes each case's instruction under test from its PTX, on the model. Then no case may pass.

python -m tools.dropped --device model -n auto --tb=no -rp
"""

import re
from dataclasses import replace

import pytest

from blackwell_cts.device import Module
from blackwell_cts.scalar_instructions import SCALAR_INSTRUCTIONS

from . import exec_pytest

_COPY = r"cp\.(reduce\.)?async\.bulk\.(tensor|shared|global)"
_MMA = r"tcgen05\.mma|wgmma\.mma_async"

# The first pattern that a case's id matches gives the instructions to drop. None is for cases that have none.
UNDER_TEST = {
    r"test_encoders|wrong_fields_are_refused": None,
    r"screen/test_agreement": None,  # SMs that all lack an instruction still agree
    r"screen/test_instructions": r"\S+ (\{\s*)?[a-z0-9]+_w\b",  # whatever writes a result
    r"test_hbm": _COPY,
    r"test_replacing|test_lowering_the_rank|built_from_zeros|of_any_scope": r"tensormap\.replace",
    r"test_swizzle_96b|test_store_48b": r"tensormap\.replace\.tile\.(?!global_address)",
    r"test_mma_(sync|sp)": r"mma\.s[py]",
    r"/tma/|multicast_mask_count": _COPY,
    r"test_remote_stores|test_global_releases": r"(st|red)\.(async|release)",
    r"memory_of_every_other": r"st\.shared::cluster",
    r"test_dependent_launch": r"griddepcontrol\.wait",
    r"scalar/test_arithmetic": r"(add|sub|mul|fma)\.\S*f32",
    r"scalar/test_extremes": r"(redux\.sync\.)?(min|max)\.\S*f32",
    r"scalar/test_approximations": r"\w+\.approx",
    r"scalar/test_wide_accesses": r"(ld|st)\.\S*(v8|v4\..64)",
    **{rf"scalar/test_{row.name.replace('.', '_')}\.py": row.opcodes for row in SCALAR_INSTRUCTIONS},
    r"test_words_sent": r"(st|red)\.async",
    r"test_the_pending_count": r"mbarrier\.pending_count",
    r"copies_that_it_tracks": r"cp\.async\.mbarrier",
    r"test_bytes_expected|its_last_byte|test_expected_bytes|test_bytes_may": r"mbarrier\.\S*complete_tx",
    r"launch_control": r"clusterlaunchcontrol\.try_cancel",
    r"tiles=0\]": r"mbarrier\.init",
    r"test_hand_overs": _COPY,
    r"sync/test_clusters\.py::test_special": r"mov\.u32\s+%\w+, %cluster",
    r"sync/test_clusters\.py::test_a_mapped": r"getctarank",
    r"sync/test_clusters\.py": r"(fence|barrier\.cluster)\.",
    r"/sync/": r"mbarrier\.arrive",
    r"tmem/test_copy": r"tcgen05\.cp",
    r"tmem/test_shift": r"tcgen05\.shift",
    r"tmem/test_allocation": r"tcgen05\.alloc",
    r"test_load_takes|tmem/test_reduce": r"tcgen05\.ld",
    r"/tmem/": r"tcgen05\.st",
    r"mma/test_commit": r"tcgen05\.commit",
    r"/convert/": r"cvt\.\S*(bf16|tf32|e\dm\d|\brs\.)",
    r"no_keys_at_all": _COPY,
    r"mma/test_matrix_moves": r"(ld|st|mov)matrix",
    r"mma/test_wmma": r"wmma\.mma",
    r"/mma/|/fmha/": _MMA,
    r"": rf"{_MMA}|mma\.sync|{_COPY}|tcgen05\.(ld|cp)|ex2|st\.(volatile\.)?shared",
}


def without(instructions, ptx):
    return re.sub(rf"(@!?[%\w]+\s+)?(?<![\w.])({instructions})[^;]*;", "", ptx)


@pytest.fixture(autouse=True)
def _drop(request, device, monkeypatch):
    instructions = next(found for pattern, found in UNDER_TEST.items() if re.search(pattern, request.node.nodeid))
    if instructions is None:
        pytest.skip("no instruction is under test")
    load = Module.__init__

    def load_without(module, device, binary, *rest):
        load(module, device, replace(binary, ptx=without(instructions, binary.ptx)), *rest)

    monkeypatch.setattr(Module, "__init__", load_without)
    monkeypatch.setattr(device, "_suite_modules", {})
    monkeypatch.setattr(device, "timeout", 10.0)


if __name__ == "__main__":
    exec_pytest("tools.dropped")
