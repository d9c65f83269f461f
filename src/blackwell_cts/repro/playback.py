"""A device that runs nothing: it gives a case the results of an earlier run, and records each launch's inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from blackwell_cts import paths
from blackwell_cts.arrays import Array
from blackwell_cts.device import Device, Kernel, Module
from blackwell_cts.device.signature import Extent
from blackwell_cts.every_sm import PerSm
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.arguments import FramedArgument, for_one_launch
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.repro.launches import Code, Launch, Memory, Output, PerSmParameter, Shape, Timed
from blackwell_cts.repro.placeholders import MapCall, Placeholders, split
from blackwell_cts.repro.refusal import Refusal
from blackwell_cts.repro.results import Body, outputs_among
from blackwell_cts.tensor_map import MapFields, TensorMap


class NoResult(Exception):
    """The case asks for a launch that the earlier run did not finish."""


class Playback(Device):
    def __init__(self, original: Device, one_copy: bool) -> None:
        super().__init__(original.info, original.timeout)
        self.keeps_time, self.every_sm = original.keeps_time, True
        self._one_copy = one_copy
        self._codes: dict[Module, Code] = {}
        self._reset([])

    def _reset(self, results: Iterable[Sequence[bytes]]) -> None:
        self.placeholders = Placeholders()
        self.played: list[Launch] = []
        self.read_back: set[tuple[int, int]] = set()  # the launch and output numbers of what the case read
        self.timed: Timed | None = None
        self._results = iter(results)
        self._memories: dict[int, Memory] = {}
        self._variables: dict[Module, dict[str, bytes]] = {}
        self._last_writer: dict[int, tuple[int, int]] = {}

    def play(self, body: Body, results: Iterable[Sequence[bytes]]) -> None:
        """Run the case, whose launches give these outputs in turn. Raises what the case raises."""
        self._reset(results)
        with sm_log.recording(SmLog(launcher=self._play_launch)) as log:
            body(self)
        if log.timed:
            timings, margin = log.timed
            self.timed = Timed(timings.address, timings.shape[0], margin)

    def _play_launch(
        self,
        kernel: Kernel,
        *arguments: FramedArgument,
        grid: Extent,
        block: Extent,
        shared: int,
        cluster: Extent,
        timeout: float | None,
        copies: int | None,
        share_sms: bool,
        primary: Kernel | None,
    ) -> float:
        if primary:
            raise Refusal(
                "the case makes a programmatic dependent launch, and a reproducer launches one grid at a time"
            )
        if (results := next(self._results, None)) is None:
            raise NoResult
        checked = kernel.checked_launch(for_one_launch(kernel, arguments), grid, block, shared, cluster, 1, timeout)
        if self._one_copy:
            copies, share_sms = 1, True
        shape = Shape(checked.grid, checked.block, checked.cluster, checked.shared, copies, share_sms, checked.timeout)
        packed = checked.arguments[1:]
        parameters = tuple(map(_parameter, arguments, packed))
        variables = self._variables.get(kernel.module, {})
        outputs = outputs_among(arguments)
        self.played.append(
            Launch(
                self._codes.get(kernel.module, Code(kernel.module.binary)),
                kernel.signature.name,
                shape,
                parameters,
                tuple(variables.items()),
                self._reachable([*packed, *variables.values()]),
                tuple(map(_output, outputs)),
            )
        )
        for index, (output, data) in enumerate(zip(outputs, results, strict=True)):
            self._store(output.buffer.address, data)
            self._last_writer[output.buffer.address] = len(self.played) - 1, index
        return 1.0

    def _reachable(self, unread: list[bytes]) -> tuple[Memory, ...]:
        """The buffers that these bytes point to, directly or not."""
        found: dict[int, Memory] = {}
        while unread:
            for address in set(self.placeholders.buffers_within(unread.pop())) - found.keys():
                found[address] = self._memories[address]
                unread += [data for _, data in found[address].pieces]
        return tuple(found[address] for address in sorted(found))

    def _store(self, address: int, data: bytes) -> None:
        buffer, start = split(address)
        memory = self._memories[buffer]
        left = [(at, old) for at, old in memory.pieces if not start <= at <= at + len(old) <= start + len(data)]
        self._memories[buffer] = replace(memory, pieces=(*left, (start, data)))

    def compile(self, source: str | Path, options: Sequence[str] = ()) -> Module:
        module = super().compile(source, options)
        if isinstance(source, Path):
            self._codes[module] = Code(module.binary, source.relative_to(paths.KERNELS), tuple(options))
        return module

    # The backend

    def close(self) -> None:
        pass

    def _allocate(self, size: int, unmapped_after: bool) -> int:
        address = self.placeholders.new_buffer(size)
        self._memories[address] = Memory(address, unmapped_after, ())
        return address

    def _allocate_pinned(self, size: int) -> int:
        raise Refusal("the case uses pinned host memory, and a reproducer has only device memory")

    def _release(self) -> None:
        self._memories.clear()

    def _read(self, address: int, size: int) -> Array:
        buffer, start = split(address)
        if size and buffer in self._last_writer:
            self.read_back.add(self._last_writer[buffer])
        data = np.zeros(size, np.uint8)
        for at, piece in self._memories[buffer].pieces:
            first, end = max(at, start), min(at + len(piece), start + size)
            if first < end:
                data[first - start : end - start] = np.frombuffer(piece, np.uint8)[first - at : end - at]
        return data

    def _write(self, address: int, data: Array) -> None:
        self._last_writer.pop(split(address)[0], None)
        self._store(address, data.tobytes())

    def _encode(self, fields: MapFields) -> bytes:
        return self.placeholders.new_map(MapCall(fields))

    def _replace_address(self, tensor_map: TensorMap, address: int) -> bytes:
        before = self.placeholders.maps[bytes(tensor_map)]
        return self.placeholders.new_map(MapCall(replace(before.fields, address=address), before))

    def _set_variable(self, module: Module, name: str, data: bytes) -> None:
        self._variables.setdefault(module, {})[name] = data

    def _launch(self, kernel: Kernel, launch: Any, primary: Any = None) -> float:
        raise Refusal(f"{kernel.signature.name} cannot be copied to every SM")


def _parameter(argument: FramedArgument, packed: bytes) -> bytes | PerSmParameter:
    if not isinstance(argument, PerSm):
        return packed
    tensor_map = bytes(argument.tensor_map) if argument.tensor_map else None
    return PerSmParameter(argument.buffer.address, argument.offset, tensor_map, len(packed))


def _output(output: PerSm) -> Output:
    buffer = output.buffer
    compared = None if output.mask is None else output.mask.tobytes()
    return Output(buffer.address, f"{buffer.dtype.name}{list(buffer.shape)}", buffer.dtype.itemsize, compared)
