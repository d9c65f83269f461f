"""What a kernel's PTX declares about its parameters and launch, and the check of a launch against it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from blackwell_cts.errors import LaunchError

Dim3: TypeAlias = tuple[int, int, int]
Extent: TypeAlias = int | Sequence[int]
Language: TypeAlias = Literal["cuda", "triton", "gluon"]  # the language of a kernel's source

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?([^{]*)\{")
_WRONG_KINDS = {"f": "iu", "u": "f", "s": "f"}
_INTEGER = (int, np.integer)
_MAX_GRID = (2**31 - 1, 65535, 65535)
_MAX_BLOCK = (1024, 1024, 64)
_MAX_THREADS = 1024
PORTABLE_CLUSTER_BLOCKS = 8  # only some GPUs allow larger clusters
MAX_CLUSTER_BLOCKS = 16


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # as PTX spells it: "u64", "f32", or "b8" for a structure
    size: int

    def refuses(self, numpy_kind: str) -> bool:
        """Whether a float is given for an integer, or the reverse. PTX declares 16-bit floats as integers."""
        return self.size >= 4 and numpy_kind in _WRONG_KINDS.get(self.type[0], "")


@dataclass(frozen=True)
class Launch:
    """A launch that has been checked. `grid` counts blocks."""

    arguments: tuple[bytes, ...]
    grid: Dim3
    block: Dim3
    cluster: Dim3
    shared: int
    repeat: int
    timeout: float
    is_copies: bool = False  # each z of the grid is an independent copy of the same work
    is_dependent: bool = False  # this launch may start before the previous one has ended


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    required_block: Dim3 | None
    largest_block: Dim3 | None
    required_cluster: Dim3 | None
    most_registers: int | None = None
    fewest_blocks: int | None = None  # on one SM, from .minnctapersm

    def pack(self, values: Sequence[object]) -> tuple[bytes, ...]:
        """The bytes of each argument, which must be a numpy scalar or `bytes`."""
        if len(values) != len(self.parameters):
            listed = ", ".join(f"{parameter.size} bytes" for parameter in self.parameters)
            raise LaunchError(f"{self.name} takes {len(self.parameters)} arguments ({listed}), not {len(values)}")
        return tuple(self._pack_one(index, value) for index, value in enumerate(values))

    def _pack_one(self, index: int, value: object) -> bytes:
        parameter = self.parameters[index]
        if not isinstance(value, (bytes, np.generic)):
            problem = (
                f"has type {type(value).__name__}: pass a buffer from device.array(), a tensor map, "
                "a numpy scalar such as np.int32(7), or bytes"
            )
        elif len(data := value.tobytes() if isinstance(value, np.generic) else value) != parameter.size:
            problem = f"has {len(data)} bytes, but the parameter takes {parameter.size}"
        elif isinstance(value, np.generic) and parameter.refuses(value.dtype.kind):
            problem = f"is {value.dtype}, but the parameter is .{parameter.type}"
        else:
            return data
        raise LaunchError(f"argument {index} of {self.name} {problem}")

    def dimensions(self, grid: Extent, block: Extent, cluster: Extent) -> tuple[Dim3, Dim3, Dim3]:
        """Check the three extents against the hardware's limits and this kernel's, and return each as x, y, z."""
        grid, block = _extent("grid", grid, _MAX_GRID), _extent("block", block, _MAX_BLOCK)
        cluster = _extent("cluster", cluster, _MAX_GRID)
        if self.required_cluster and cluster == (1, 1, 1):
            cluster = self.required_cluster
        for what, given, required in ("block", block, self.required_block), ("cluster", cluster, self.required_cluster):
            if required and given != required:
                raise LaunchError(f"{self.name} requires {what}={required}, not {given}")
        most_threads = math.prod(self.largest_block or (_MAX_THREADS,))
        if math.prod(block) > most_threads:
            raise LaunchError(f"block={block} has more than the {most_threads} threads that {self.name} can have")
        if math.prod(cluster) > MAX_CLUSTER_BLOCKS:
            raise LaunchError(f"cluster={cluster} has more than {MAX_CLUSTER_BLOCKS} blocks")
        if any(blocks % size for blocks, size in zip(grid, cluster, strict=True)):
            raise LaunchError(f"grid={grid} counts blocks, so it must be a multiple of cluster={cluster}")
        return grid, block, cluster


def read_signatures(ptx: str) -> dict[str, Signature]:
    return {
        name: Signature(
            name,
            tuple(_parameter(text) for text in parameters.split(",") if text.strip()),
            required_block=_directive("reqntid", attributes),
            largest_block=_directive("maxntid", attributes),
            required_cluster=_directive("reqnctapercluster", attributes),
            most_registers=_count("maxnreg", attributes),
            fewest_blocks=_count("minnctapersm", attributes),
        )
        for name, parameters, attributes in _ENTRY.findall(_COMMENT.sub("", ptx))
    }


def _parameter(text: str) -> Parameter:
    ((kind, width, name, count),) = re.findall(r"\.([bsuf])(\d+)\b.*?([\w$%]+)\s*(?:\[(\d+)\])?\s*$", text, re.DOTALL)
    return Parameter(name, kind + width, int(width) // 8 * int(count or 1))


def _directive(name: str, attributes: str) -> Dim3 | None:
    found = re.search(rf"\.{name}\s+([\d\s,]+)", attributes)
    return _extent(name, [int(size) for size in found[1].split(",")], _MAX_GRID) if found else None


def _count(name: str, attributes: str) -> int | None:
    found = _directive(name, attributes)
    return found[0] if found else None


def _extent(what: str, extent: Extent, limits: Dim3) -> Dim3:
    sizes = list(extent) if isinstance(extent, Sequence) else [extent]
    x, y, z, *excess = sizes + [1] * (3 - len(sizes))
    are_integers = isinstance(x, _INTEGER) and isinstance(y, _INTEGER) and isinstance(z, _INTEGER)
    if excess or not (are_integers and 1 <= x <= limits[0] and 1 <= y <= limits[1] and 1 <= z <= limits[2]):
        raise LaunchError(f"{what}={extent} must be one to three integers, each from 1 up to {limits}")
    return int(x), int(y), int(z)
