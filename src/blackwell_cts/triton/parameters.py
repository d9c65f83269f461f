"""A launch's arguments as the parameters of the PTX that Triton made."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from blackwell_cts.device import Device
from blackwell_cts.device.interface import Argument
from blackwell_cts.tensor_map import MapFields
from blackwell_cts.triton import descriptors

_FLOATS = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}


@dataclass(frozen=True)
class Parameter:
    name: str  # of the argument that it comes from
    type: str  # as Triton spells it
    value: Any
    tensor: Any = None  # that it points into

    def packed(self, size: int, device: Device, addresses: Mapping[str, int]) -> Argument:
        """`addresses` has the device address of each tensor, by the name of its argument."""
        if isinstance(self.value, MapFields):
            return device.encode(replace(self.value, address=addresses[self.name]))
        if self.tensor is not None:
            return np.uint64(addresses[self.name])
        if self.type == "bf16":  # Triton's launcher truncates
            return np.array(self.value, np.float32).tobytes()[2:]
        if self.type.startswith("fp"):  # one of 8 bits can only be a numpy scalar already
            return np.array(self.value, _FLOATS.get(self.type)).tobytes()
        return (int(self.value or 0) % (1 << 8 * size)).to_bytes(size, "little")


def parameters_of(
    names: Iterable[str], types: Iterable[Any], values: Iterable[Any], descriptor_metadata: Iterator[dict[str, Any]]
) -> Iterator[Parameter]:
    """Flattens tuples, expands descriptors and drops constants."""
    for name, type, value in zip(names, types, values, strict=True):
        if isinstance(type, tuple):
            fields = [f"{name}.{field}" for field in getattr(value, "_fields", ())]
            items = fields or [f"{name}[{index}]" for index in range(len(value))]
            yield from parameters_of(items, type, value, descriptor_metadata)
        elif type.startswith("tensordesc"):
            map_fields, *integers = descriptors.expanded(value, next(descriptor_metadata))
            yield Parameter(name, type, map_fields, value.base)
            yield from (Parameter(name, "int", integer) for integer in integers)
        elif type.startswith("*") and not isinstance(value, int | None):
            yield Parameter(name, type, None, value)
        elif type != "constexpr":
            yield Parameter(name, type, value)
