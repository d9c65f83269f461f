"""A wrapper that turns the CUDA driver's errors into exceptions, and the queries that need no context."""

import re
import uuid
from pathlib import Path
from typing import Any

from cuda.bindings import driver as cu

from blackwell_cts.gpu import advice
from blackwell_cts.gpu.messages import DriverError, Gpu

_OLDEST_CUDA = 13000


def call(function: str, *arguments: object) -> Any:
    """Call the driver, and return what it gives beside its status: nothing, one value or a list."""
    status, *values = getattr(cu, function)(*arguments)
    if status:
        raise DriverError(function, status.name, int(status))
    return values[0] if len(values) == 1 else values


def visible_gpus() -> list[Gpu]:
    try:
        version = call("cuDriverGetVersion")
    except DriverError:
        raise
    except RuntimeError as error:
        raise advice.no_driver(error) from None
    cuda = f"{version // 1000}.{version % 1000 // 10}"
    if version < _OLDEST_CUDA:
        raise advice.old_driver(cuda)
    call("cuInit", 0)
    # The driver's release is in its library's name, except under WSL.
    release = re.search(r"libcuda\.so\.(\d{3}[\d.]*)", Path("/proc/self/maps").read_text(errors="replace"))
    driver = release[1] if release else f"CUDA {cuda}"
    return [_describe(call("cuDeviceGet", ordinal), driver, cuda) for ordinal in range(call("cuDeviceGetCount"))]


def _describe(device: Any, driver: str, cuda: str) -> Gpu:
    def attribute(name: str) -> int:
        return int(call("cuDeviceGetAttribute", getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device))

    product = call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode(errors="replace")
    identity = uuid.UUID(bytes=bytes(call("cuDeviceGetUuid", device).bytes))
    return Gpu(
        product=product,
        capability=(attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")),
        sm_count=attribute("MULTIPROCESSOR_COUNT"),
        uuid=f"{'MIG' if 'MIG' in product else 'GPU'}-{identity}",
        driver=driver,
        compute_mode=cu.CUcomputemode(attribute("COMPUTE_MODE")).name.removeprefix("CU_COMPUTEMODE_"),
        cuda=cuda,
    )
