"""What to tell someone whose machine cannot run the suite."""

import os

from blackwell_cts.arch import TARGETS
from blackwell_cts.errors import UnusableEnvironment
from blackwell_cts.gpu.messages import DriverError, Gpu

_WITHOUT_A_GPU = "To run on the CPU model instead, which tests no hardware, pass `--device model`."

_BY_RESULT = {
    "CUDA_ERROR_STUB_LIBRARY": (
        "The libcuda that was loaded is the toolkit's stub. Take its `stubs` folder out of LD_LIBRARY_PATH."
    ),
    "CUDA_ERROR_NO_DEVICE": (
        "The driver sees no GPU. Check that `nvidia-smi -L` lists one, that a container was started with "
        "`--gpus all`, and that a GPU in MIG mode has a compute instance (`nvidia-smi mig -lci`)."
    ),
    "CUDA_ERROR_INVALID_DEVICE": "Check that no GPU is named twice in CUDA_VISIBLE_DEVICES.",
    "CUDA_ERROR_SYSTEM_NOT_READY": (
        "The NVLink fabric is not up. Start nvidia-fabricmanager, at the same version as the driver, and wait for "
        "`nvidia-smi -q` to show the fabric's state as completed."
    ),
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": (
        "libcuda and the kernel module have different versions. Reboot after a driver upgrade, and take any "
        "older libcuda, such as a container's `compat` folder, out of the library path."
    ),
    "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE": (
        "A forward-compatibility libcuda was loaded, which this GPU does not support. Remove the cuda-compat "
        "package or take it out of the library path, and install driver 580 or later."
    ),
}
_OTHERWISE = "Check `nvidia-smi`, and look for Xid messages in the kernel's log (`dmesg`)."


def no_driver(error: Exception) -> UnusableEnvironment:
    reason = str(error).partition("\n")[0]
    return UnusableEnvironment(
        f"the NVIDIA driver's libcuda could not be loaded ({reason}). Install driver 580 or later, or start the "
        f"container with `--gpus all`. {_WITHOUT_A_GPU}"
    )


def old_driver(version: str) -> UnusableEnvironment:
    return UnusableEnvironment(
        f"the driver supports CUDA {version}, but the suite needs CUDA 13. Upgrade to driver 580 or later. "
        f"{_WITHOUT_A_GPU}"
    )


def cannot_initialise(error: DriverError) -> UnusableEnvironment:
    advice = _BY_RESULT.get(error.name, _OTHERWISE)
    return UnusableEnvironment(f"{error}.{_visibility()} {advice} {_WITHOUT_A_GPU}")


def no_answer(what: str) -> UnusableEnvironment:
    return UnusableEnvironment(f"starting the driver {what}. {_OTHERWISE} {_WITHOUT_A_GPU}")


def no_such_gpu(name: str, count: int) -> UnusableEnvironment:
    visible = ", ".join(f"gpu:{ordinal}" for ordinal in range(count)) or "none"
    return UnusableEnvironment(
        f"there is no {name}; the visible GPUs, which are numbered from 0, are: {visible}.{_visibility()} "
        f"{_WITHOUT_A_GPU}"
    )


def unsupported(name: str, gpu: Gpu) -> UnusableEnvironment:
    major, minor = gpu.capability
    return UnusableEnvironment(
        f"{name} ({gpu.product}) is unsupported: it has compute capability {major}.{minor}, and the suite knows "
        f"{', '.join(TARGETS)}. Leave it out of CUDA_VISIBLE_DEVICES. {_WITHOUT_A_GPU}"
    )


def out_of_memory(name: str, gpu: Gpu, wanted: str) -> UnusableEnvironment:
    remedy = "Use a larger MIG instance" if "MIG" in gpu.product else "Stop the other processes that `nvidia-smi` lists"
    return UnusableEnvironment(
        f"{name} ({gpu.product}) is out of memory: it has no room for {wanted}. {remedy}, or lower --workers-per-gpu."
    )


def no_context(name: str, gpu: Gpu, error: DriverError) -> UnusableEnvironment:
    if gpu.compute_mode == "PROHIBITED":
        advice = "Its compute mode is Prohibited. An administrator can change that with `nvidia-smi -c DEFAULT`."
    elif gpu.compute_mode == "EXCLUSIVE_PROCESS":
        advice = (
            "It is in exclusive-process mode and another process holds it. Stop that process, "
            "or have an administrator run `nvidia-smi -c DEFAULT`."
        )
    elif error.name == "CUDA_ERROR_DEVICE_UNAVAILABLE":
        advice = "It is busy or unavailable. See whether `nvidia-smi` lists a process on it, or a pending reset."
    else:
        advice = _BY_RESULT.get(error.name, _OTHERWISE)
    return UnusableEnvironment(f"{name} ({gpu.product}) could not create a CUDA context: {error}. {advice}")


def cannot_compile(gpu: Gpu, error: DriverError) -> UnusableEnvironment | None:
    """The advice for a driver that cannot JIT-compile this PTX at all, or None for any other error."""
    advice = {
        "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": (
            f"The PTX is newer than driver {gpu.driver}, which supports CUDA {gpu.cuda}. "
            f"Run `pip install 'nvidia-cuda-nvrtc=={gpu.cuda}.*'`, or upgrade the driver."
        ),
        "CUDA_ERROR_JIT_COMPILER_NOT_FOUND": "Install the driver's libnvidia-ptxjitcompiler, in a container too.",
        "CUDA_ERROR_JIT_COMPILATION_DISABLED": "Unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT.",
    }.get(error.name)
    return UnusableEnvironment(f"--jit: {error}. {advice}") if advice else None


def _visibility() -> str:
    match os.environ.get("CUDA_VISIBLE_DEVICES"):
        case None:
            return ""
        case "":
            return " CUDA_VISIBLE_DEVICES is empty, which hides every GPU: unset it."
        case chosen:
            return f" CUDA_VISIBLE_DEVICES is {chosen!r}."
