"""The evidence that tcgen05.mma cases rest on. `docs/tensor-cores.md` says which features have which grade."""

import pytest

from blackwell_cts.marks import marked, needs, provisional, witness

from ..conjectures import LAYOUT_C, METADATA_OF_LAYOUT_F, METADATA_OF_WS
from ..measurements import MEASURED_WS
from ..tmem.grades import TMEM

COMPILERS = [*TMEM, witness("triton_mm_*")]
TCGEN05_MMA = [pytest.mark.mma, needs("tcgen05"), *COMPILERS]

WS = [witness("tilelang_ws_*"), MEASURED_WS]
WS_LAYOUTS = [marked(layout, *WS) for layout in "EG"]

SPARSE_A_IN_TMEM = provisional("no stored witness has a sparse A in TMEM")
SPARSE_WS = provisional("no stored witness has a sparse .ws")


def if_sparse(layout):
    """The marks of a sparse MMA in a layout."""
    return {"C": [LAYOUT_C], "E": [METADATA_OF_WS], "F": [METADATA_OF_LAYOUT_F], "G": [METADATA_OF_WS]}.get(layout, [])


def sparse_layouts(layouts):
    return [marked(layout, *if_sparse(layout)) for layout in layouts]
