"""How many of a run's workers may hold a CUDA context on one GPU."""

from blackwell_cts.device import DeviceInfo

ON_A_LARGE_GPU, ON_A_SMALL_GPU = 8, 4
LARGE_GPU_SMS = 100
_BYTES_EACH = 4 << 30  # on sm_120a, a context that has run a cluster copy is reported to keep 3.4 GiB


def most_contexts(gpu: DeviceInfo, asked_for: int | None) -> int:
    if gpu.is_exclusive:
        return 1
    usual = ON_A_LARGE_GPU if gpu.sm_count >= LARGE_GPU_SMS else ON_A_SMALL_GPU
    return asked_for or (usual if gpu.free_memory is None else max(1, min(usual, gpu.free_memory // _BYTES_EACH)))
