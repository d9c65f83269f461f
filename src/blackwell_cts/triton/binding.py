"""What Triton's binding of arguments needs in order to take numpy's arrays and scalars, and tensor maps."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from triton._utils import canonicalize_dtype
from triton.runtime.jit import JITFunction, native_specialize_impl

from blackwell_cts.device import Buffer, Device
from blackwell_cts.errors import LaunchError
from blackwell_cts.tensor_map import TensorMap
from blackwell_cts.triton.descriptors import descriptor_of_map
from blackwell_cts.triton.memory import as_tensor


class _Float64(np.float64):
    """A scalar that keeps its 64 bits. To Triton a plain np.float64 is a Python float, which has 32."""


def specialize(backend: Any, value: Any, *flags: bool) -> tuple[Any, Any]:
    """An argument's type, and what else Triton compiles the kernel for, such as its alignment."""
    if isinstance(value, tuple):
        items = [specialize(backend, item, *flags) for item in value]
        return _like(value, (type for type, _ in items)), _like(value, (key for _, key in items))
    if isinstance(value, np.generic) and type(value) is not np.float64:
        return _type_name(value.dtype), None
    if isinstance(value, np.ndarray | Buffer):
        _type_name(value.dtype)  # Triton remembers a dtype by its hash alone, which narrow types share
    specialized: tuple[Any, Any] = native_specialize_impl(backend, as_tensor(value), *flags)
    return specialized


def jit_function(kernel: Any) -> Any:
    """The @triton.jit function inside any autotuner and heuristics."""
    function = kernel
    while not isinstance(function, JITFunction):
        if not (function := getattr(function, "fn", None)):
            raise LaunchError(f"{kernel!r} is not a @triton.jit or @gluon.jit function, or TRITON_INTERPRET is set")
    return function


def for_triton(value: Any, device: Device, function: Any) -> Any:
    """Convert an argument of `launch_triton` to one that `kernel[grid]` takes."""
    if isinstance(value, tuple):
        return _like(value, (for_triton(item, device, function) for item in value))
    if isinstance(value, TensorMap):
        return descriptor_of_map(value, device, function.is_gluon())
    return _Float64(value) if isinstance(value, np.float64) else value


def _like(original: tuple[Any, ...], items: Iterable[Any]) -> Any:
    """A tuple of the items, with the original's field names if it has any."""
    make: Callable[[Iterable[Any]], Any] = getattr(original, "_make", tuple)
    return make(items)


def _type_name(dtype: np.dtype[Any]) -> str:
    try:
        return str(canonicalize_dtype(dtype))
    except KeyError:
        raise LaunchError(f"Triton has no type for {dtype}") from None
