"""A launch and all its inputs, as plain data. Its addresses and tensor maps are placeholders."""

from dataclasses import dataclass, field
from pathlib import Path

from blackwell_cts.device.cache import Binary
from blackwell_cts.device.signature import Dim3

Pieces = tuple[tuple[int, bytes], ...]  # the writes to a buffer, in order: offset and data


@dataclass(frozen=True)
class Code:
    binary: Binary
    source: Path | None = None  # under kernels/, unless it was given as PTX
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shape:
    grid: Dim3
    block: Dim3
    cluster: Dim3
    shared: int
    copies: int | None  # None fills the GPU
    share_sms: bool
    timeout: float = field(compare=False)  # not compared, since the model's is longer than a GPU's


@dataclass(frozen=True)
class Memory:
    address: int
    unmapped_after: bool
    pieces: Pieces


@dataclass(frozen=True)
class Output:
    address: int
    description: str
    element_size: int
    compared: bytes | None  # the bits on which the copies must agree, if not all


@dataclass(frozen=True)
class PerSmParameter:
    buffer: int
    offset: int
    tensor_map: bytes | None
    size: int


@dataclass(frozen=True)
class Launch:
    code: Code
    kernel: str
    shape: Shape
    parameters: tuple[bytes | PerSmParameter, ...]  # without the first, which is EverySm
    variables: tuple[tuple[str, bytes], ...]
    memories: tuple[Memory, ...]  # the buffers that the kernel can reach
    outputs: tuple[Output, ...]


@dataclass(frozen=True)
class Expected:
    """What one output must hold."""

    data: bytes  # zero in the bits that are not known
    known: bytes


@dataclass(frozen=True)
class Timed:
    address: int  # of an array with a `Timing` for each %smid
    sm_ids: int
    margin: float
