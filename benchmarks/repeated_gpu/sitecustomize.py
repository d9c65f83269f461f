"""A fake driver for `suite.py`: it lists the first real GPU eight times, and passes every other call to the real one.

The host then does the work of a node of identical GPUs, while the one GPU does the work of them all.
"""

import sys
from types import SimpleNamespace

if "blackwell_cts.gpu.child" in sys.orig_argv:
    from cuda.bindings import driver as cu
    from cuda.bindings import nvml

    real_get, asked = cu.cuDeviceGet, []

    def get(ordinal):
        asked.append(ordinal)
        return real_get(0)

    cu.cuDeviceGet = get
    cu.cuDeviceGetCount = lambda: (cu.CUresult(0), 8)
    cu.cuDeviceGetUuid = lambda _: (cu.CUresult(0), SimpleNamespace(bytes=bytes([asked[-1] + 1] * 16)))
    nvml.device_get_handle_by_uuid = lambda _: nvml.device_get_handle_by_index_v2(0)
