"""Triton's tensor descriptors as tensor maps. Its axes are in numpy's order, and its strides count elements."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.experimental.gluon.language import NVMMASharedLayout
from triton.experimental.gluon.nvidia import hopper
from triton.tools.tensor_descriptor import TensorDescriptor

from blackwell_cts.device import Buffer, Device
from blackwell_cts.errors import LaunchError
from blackwell_cts.tensor_map import ENUMS, Im2col, TensorMap, Tiled
from blackwell_cts.triton.memory import as_tensor

_SWIZZLE_BYTES = {"NONE": 0, "32B": 32, "64B": 64, "128B": 128}
_CLASSES = [TensorDescriptor, *(getattr(hopper, name) for name in hopper.__all__)]
_UNUSED_ARGUMENTS = [None] * (len(inspect.signature(make_tensordesc_arg).parameters) - 2)  # Triton 3.6 has none


def expanded(descriptor: Any, metadata: dict[str, Any]) -> list[Any]:
    """A descriptor's PTX parameters: its map's fields, which Triton gets from the functions below, then integers."""
    return list(make_tensordesc_arg(descriptor, metadata, *_UNUSED_ARGUMENTS))


def tiled_fields(
    address: int,
    swizzle: int,
    element_size: int,
    element_type: int,
    block: Sequence[int],
    shape: Sequence[int],
    strides: Sequence[int],
    padding: int,
) -> Tiled:
    return Tiled(
        address=address,
        dtype=ENUMS["dtype"][element_type],
        dims=list(shape)[::-1],
        strides=[stride * element_size for stride in list(strides)[-2::-1]],
        box=block[::-1],
        element_strides=[1] * len(shape),
        swizzle=ENUMS["swizzle"][swizzle],
        l2_promotion="128B",
        oob_fill=ENUMS["oob_fill"][padding],
    )


def im2col_fields(*arguments: Any) -> Im2col:
    """Takes the arguments of `tiled_fields`, then the two corners and the element strides."""
    *tiled, lower, upper, element_strides = arguments
    fields = vars(tiled_fields(*tiled)) | {"element_strides": element_strides[::-1]}
    channels, pixels = fields.pop("box")
    return Im2col(**fields, lower_corner=lower[::-1], upper_corner=upper[::-1], channels=channels, pixels=pixels)


def descriptor_of_map(tensor_map: TensorMap, device: Device, is_gluon: bool) -> Any:
    fields, dtype = tensor_map.fields, tensor_map.dtype
    if not isinstance(fields, Tiled) or dtype is None:
        raise LaunchError("a tensor map for Triton must come from device.tensor_map()")
    shape, block = (list(map(int, sizes))[::-1] for sizes in (fields.dims, fields.box))
    strides = [*(stride // dtype.itemsize for stride in fields.strides[::-1]), 1]
    base = Buffer(device, fields.address, tuple(shape), dtype, device.generation)
    if is_gluon:
        layout = NVMMASharedLayout(_SWIZZLE_BYTES[fields.swizzle], 8 * dtype.itemsize, fields.rank)
        descriptor = hopper.TensorDescriptor(base, shape, strides, block, layout)
    else:
        descriptor = TensorDescriptor(base, shape, strides, block)
    descriptor.padding = "nan" if fields.oob_fill == "NAN" else "zero"
    return descriptor


def methods_that_take_arrays() -> Iterator[tuple[type, str, Any]]:
    """Replacements with which a descriptor can be made of a numpy array: each one's class, name and value."""
    for descriptor_class in _CLASSES:
        yield descriptor_class, "from_tensor", staticmethod(_from_array(descriptor_class.from_tensor))
        yield descriptor_class, "__post_init__", _checking_array(descriptor_class.__post_init__)


def _from_array(from_tensor: Any) -> Any:
    return lambda tensor, *arguments, **keywords: from_tensor(as_tensor(tensor), *arguments, **keywords)


def _checking_array(check: Any) -> Any:
    def check_array(descriptor: Any) -> None:
        descriptor.base, padding = as_tensor(descriptor.base), descriptor.padding
        if padding == "nan" and isinstance(descriptor.base.dtype, np.dtype):
            descriptor.padding = "zero"  # Triton's check of it needs a dtype of PyTorch; the encoder checks it too
        check(descriptor)
        descriptor.padding = padding

    return check_array
