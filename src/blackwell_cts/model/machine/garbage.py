"""Keeping Python's cycle collector out of the way of a launch.

This saves about a tenth of the CPU time of the 2,048-cubed GEMM through descriptors in benchmarks/model_gemm.py: on
Python 3.11, the collector takes 0.7 s of it in place of 6.8 s. A launch as short as an attention witness gains nothing.
"""

import contextlib
import gc
from collections.abc import Iterator

_YOUNG_OBJECTS = 100_000


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Raise the collector's threshold. Most of a launch's objects live until it ends, so searching them is wasted."""
    young, *older = gc.get_threshold()
    if not 0 < young < _YOUNG_OBJECTS:  # the user's own choice, or another thread's launch
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
