"""Triton and Gluon kernels on a device. Triton is optional, so it is imported only when one of these is called."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from blackwell_cts.device import Device
from blackwell_cts.device.signature import Extent
from blackwell_cts.errors import LaunchError


@contextmanager
def triton_on(device: Device, *, autotune: int | Literal["all"] = 0) -> Iterator[Device]:
    """Within this, `kernel[grid](...)` runs on `device`, with CPU tensors of PyTorch, numpy arrays or buffers.

    An autotuned kernel runs the configuration whose index is `autotune`, or the next that fits the device.
    With "all", every configuration runs on the same inputs, and the results are those of the first.
    """
    if autotune != "all" and type(autotune) is not int:
        raise ValueError(f"autotune={autotune!r} must be the index of a configuration, or 'all'")
    from blackwell_cts.triton.driver import Driver

    with Driver(device).installed(autotune):
        yield device


def launch_triton(
    device: Device,
    kernel: Any,
    *arguments: object,
    grid: Extent | Callable[[dict[str, Any]], Extent] = 1,
    timeout: float | None = None,
    **keywords: object,
) -> float:
    """As `kernel[grid](*arguments, **keywords)` within `triton_on(device)`, and returns the seconds that it took.

    A tensor descriptor may also be `device.tensor_map(buffer, box=block_shape)`, which is encoded again with the
    swizzle that Triton chose; for Gluon, its own swizzle gives the layout.
    """
    from blackwell_cts.triton.binding import for_triton, jit_function
    from blackwell_cts.triton.driver import Driver

    function, driver = jit_function(kernel), Driver(device, timeout)
    if unknown := keywords.keys() - {*function.arg_names, *driver.option_names()}:
        raise LaunchError(f"{function.__name__} has no parameter, and Triton no option, named {', '.join(unknown)}")
    arguments = tuple(for_triton(value, device, function) for value in arguments)
    keywords = {name: for_triton(value, device, function) for name, value in keywords.items()}

    def programs(named: dict[str, Any]) -> Sequence[int]:
        extent = grid(named) if callable(grid) else grid
        return extent if isinstance(extent, Sequence) else [extent]

    with driver.installed(autotune=0):
        kernel[programs](*arguments, **keywords)
    return driver.seconds
