"""The evidence that tcgen05.mma cases rest on. `docs/tensor-cores.md` says what each source covers."""

import pytest

from blackwell_cts.marks import needs, witness

TCGEN05_MMA = [pytest.mark.mma, needs("tcgen05")]

CUTE = witness("CuTe's layouts")
COMPILERS = witness("Triton, Gluon and CuTe kernels")
CUTLASS_EXAMPLES = witness("CUTLASS's tcgen05 examples")
RECORDINGS = witness("published B200 measurements")
