"""Launching a Triton or Gluon kernel on a device. Triton compiles it with no GPU, and is imported only for that."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from blackwell_cts.arrays import DType
from blackwell_cts.device import Buffer, Device
from blackwell_cts.device.interface import Argument
from blackwell_cts.device.signature import Extent
from blackwell_cts.errors import LaunchError
from blackwell_cts.tensor_map import ELEMENT_BITS, ENUMS, TensorMap, Tiled

_NEWEST_PTX = 90  # that CUDA 13.0 assembles
_DIVISOR = 16  # Triton specialises a kernel on the pointers and integers that this divides
_NAMED_TYPES = {"bool": "u1", "bfloat16": "bf16", "float8_e4m3fn": "fp8e4nv", "float8_e5m2": "fp8e5"}
_SWIZZLE_BYTES = {"NONE": 0, "32B": 32, "64B": 64, "128B": 128}


def launch_triton(
    device: Device,
    kernel: Any,
    *arguments: object,
    grid: Extent | Callable[[dict[str, Any]], Extent] = 1,
    timeout: float | None = None,
    **keywords: object,
) -> float:
    """As `kernel[grid](*arguments, **keywords)`, and returns the seconds that it took.

    A pointer is a buffer. A tensor descriptor is `device.tensor_map(buffer, box=block_shape)`, which is encoded again
    with the swizzle that Triton chose; for Gluon, its own swizzle gives the layout.
    """
    if not hasattr(kernel, "params"):
        raise LaunchError(f"{kernel!r} is not a @triton.jit function: of an autotuned kernel, pass its .fn")
    options = {name: keywords.pop(name) for name in list(keywords) if name not in kernel.arg_names}
    bound = kernel.signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    values = bound.arguments
    types = {parameter.name: _type(kernel, parameter, values[parameter.name]) for parameter in kernel.params}
    built = _compile(device, kernel, types, values, options)

    meta, maps = built.metadata, iter(built.metadata.tensordesc_meta or ())
    packed = [part for name, type in types.items() for part in _packed(device, type, values[name], maps)]
    extent = grid(values) if callable(grid) else grid
    x, *others = extent if isinstance(extent, Sequence) else [extent]
    blocks = (x * meta.num_ctas, *others)
    for size in meta.global_scratch_size, meta.profile_scratch_size:
        packed.append(device.array(np.zeros(size * math.prod(blocks), np.uint8)) if size else np.uint64(0))
    shape = {"grid": blocks, "block": 32 * meta.num_warps, "cluster": meta.num_ctas, "shared": meta.shared}
    return device.load_ptx(built.asm["ptx"]).kernel(meta.name).launch(*packed, **shape, timeout=timeout)


def _compile(device: Device, kernel: Any, types: dict[str, str], values: dict[str, Any], options: Any) -> Any:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia.compiler import get_ptx_version_from_options
    from triton.compiler import ASTSource, make_backend
    from triton.experimental.gluon._runtime import GluonASTSource

    target = GPUTarget("cuda", int(device.target.removeprefix("sm_").removesuffix("a")), 32)
    defaults = make_backend(target).parse_options({})
    if unknown := options.keys() - vars(defaults).keys():
        raise LaunchError(f"{kernel.__name__} has no parameter, and Triton no option, named {', '.join(unknown)}")
    constants = {name: values[name] for name, type in types.items() if type == "constexpr"}
    divisible = {
        (parameter.num,): [["tt.divisibility", _DIVISOR]]
        for parameter in kernel.params
        if parameter.name not in constants and _is_divisible(parameter, values[parameter.name])
    }
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(kernel, types, constants, divisible)
    version = min(_NEWEST_PTX, get_ptx_version_from_options(defaults, target.arch))  # Triton assembles it too
    return triton.compile(source, target=target, options={"ptx_version": version} | options)


def _is_divisible(parameter: Any, value: object) -> bool:
    number = value.address if isinstance(value, Buffer) else value
    is_fixed = parameter.do_not_specialize or parameter.do_not_specialize_on_alignment
    return not is_fixed and type(number) is int and number % _DIVISOR == 0


def _type(kernel: Any, parameter: Any, value: object) -> str:
    """An argument's type, as Triton's own launcher infers it."""
    is_one = type(value) is int and value == 1 and not (parameter.do_not_specialize or parameter.annotation_type)
    if parameter.is_constexpr or value is None or is_one:
        return "constexpr"
    match value:
        case Buffer():
            return f"*{_element(value.dtype)}"
        case TensorMap(fields=Tiled() as fields, dtype=np.dtype() as dtype):
            layout = f",{_gluon_layout(fields)!r}" if kernel.is_gluon() else ""
            return f"tensordesc<{_element(dtype)}[{','.join(map(str, fields.box[::-1]))}]{layout}>"
        case np.generic():
            return _element(value.dtype)
        case bool():
            return "u1"
        case int():
            return parameter.annotation_type or ("i32" if -(2**31) <= value < 2**31 else "i64")
        case float():
            return parameter.annotation_type or "fp32"
    raise LaunchError(f"{parameter.name} must be a buffer, a map from device.tensor_map(), a number or None")


def _element(dtype: DType) -> str:
    if dtype.name in _NAMED_TYPES:
        return _NAMED_TYPES[dtype.name]
    if not dtype.name.startswith(("int", "uint", "float")) or dtype.kind not in "iuf":
        raise LaunchError(f"Triton has no type for {dtype}")
    return f"{'fp' if dtype.kind == 'f' else dtype.kind}{8 * dtype.itemsize}"


def _gluon_layout(fields: Tiled) -> object:
    from triton.experimental.gluon.language import NVMMASharedLayout

    return NVMMASharedLayout(_SWIZZLE_BYTES[fields.swizzle], ELEMENT_BITS[fields.dtype], fields.rank)


def _packed(device: Device, type: str, value: Any, maps: Iterator[dict[str, Any]]) -> list[Argument]:
    """The PTX parameters that one argument becomes."""
    if type == "constexpr":
        return []
    if isinstance(value, TensorMap):
        return _descriptor(device, value, next(maps))
    if isinstance(value, Buffer | np.generic):
        return [value]
    if type == "bf16":
        raise LaunchError("pass a bf16 scalar as ml_dtypes.bfloat16(value)")
    return [np.dtype(f"{type[0]}{math.ceil(int(type.lstrip('fpiu')) / 8)}").type(value)]


def _descriptor(device: Device, given: TensorMap, meta: dict[str, Any]) -> list[Argument]:
    """The map that the compiled kernel needs, then its extents and its strides in elements."""
    from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST

    fields = given.fields
    assert isinstance(fields, Tiled)
    needed = replace(
        fields,
        dtype=ENUMS["dtype"][TMA_DTYPE_DEVICE_TO_HOST[meta["elem_type"]]],
        dims=[fields.dims[0] * (2 if meta["fp4_padded"] else 1), *fields.dims[1:]],
        box=meta["block_size"][::-1],
        swizzle=ENUMS["swizzle"][meta["swizzle"]],
    )
    strides = [stride * 8 // ELEMENT_BITS[fields.dtype] for stride in fields.strides]
    return [device.encode(needed), *map(np.uint32, fields.dims[::-1]), *map(np.uint64, [*strides[::-1], 1])]
