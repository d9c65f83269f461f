"""A launch as C++, in the terms of `templates/harness`, with the files that it reads."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence

from blackwell_cts.repro.launches import Expected, Launch, PerSmParameter, Timed
from blackwell_cts.repro.placeholders import MAP_BYTES, MapCall, Placeholders, split
from blackwell_cts.tensor_map import Im2col, Im2colWide, Tiled

AddFile = Callable[[str, bytes], str]  # adds a file by path and contents, and returns its final path

_MOST_INLINE_BYTES = 128
_L2_PROMOTIONS = {"NONE": "NONE", "64B": "L2_64B", "128B": "L2_128B", "256B": "L2_256B"}
_OOB_FILLS = {"NONE": "NONE", "NAN": "NAN_REQUEST_ZERO_FMA"}


class LaunchText:
    """One launch as C++. `statements` set up its memory, and `parameters` are the kernel's arguments."""

    def __init__(
        self,
        launch: Launch,
        expected: Sequence[Expected],
        code: str,
        placeholders: Placeholders,
        timed: Timed | None,
        add_file: AddFile,
    ) -> None:
        self.kernel, self.shape, self.code = launch.kernel, launch.shape, code
        self._launch, self._placeholders, self._add_file = launch, placeholders, add_file
        self._numbers = {memory.address: number for number, memory in enumerate(launch.memories)}
        self.statements = [list(part) for part in (self._buffers(), self._inputs(), self._checks(expected, timed))]
        self.parameters = ["launch.every_sm()", *map(self._parameter, launch.parameters)]

    def _buffers(self) -> Iterator[str]:
        for memory in self._launch.memories:
            kind = "buffer_before_unmapped_page" if memory.unmapped_after else "buffer"
            size = self._placeholders.sizes[memory.address]
            yield f"const CUdeviceptr {self._address(memory.address)} = launch.{kind}({size})"

    def _inputs(self) -> Iterator[str]:
        for memory in self._launch.memories:
            for offset, data in memory.pieces:
                name = self._address(memory.address) + (f"_at_{offset}" if offset else "")
                yield f"upload({self._address(memory.address + offset)}, {self._bytes(data, name)})"
        for variable, data in self._launch.variables:
            yield f"launch.set_variable({c_string(variable)}, {self._bytes(data, variable)})"

    def _checks(self, expected: Sequence[Expected], timed: Timed | None) -> Iterator[str]:
        for output, wanted in zip(self._launch.outputs, expected, strict=True):
            name, buffer = f"output{self._numbers[output.address]}", self._address(output.address)
            description = c_string(f"{buffer} ({output.description})")
            yield f"Output& {name} = launch.output({buffer}, /*element_size*/ {output.element_size}, {description})"
            if output.compared is not None:
                yield f"{name}.compare_only({self._file(output.compared, f'{buffer}_compared_bits')})"
            if wanted.known.strip(b"\0"):
                files = [self._file(wanted.data, f"{buffer}_expected")]
                if wanted.known != (output.compared or b"\xff" * len(wanted.known)):
                    files.append(self._file(wanted.known, f"{buffer}_known_bits"))
                yield f"{name}.expect({', '.join(files)})"
        if timed and timed.address in self._numbers:
            yield f"launch.hold_in_step({self._address(timed.address)}, {timed.sm_ids}, /*margin*/ {timed.margin})"

    def _parameter(self, parameter: bytes | PerSmParameter) -> str:
        if isinstance(parameter, bytes):
            return self._bytes(parameter, "parameter")
        output = f"output{self._numbers[parameter.buffer]}"
        if parameter.tensor_map is None:
            return f"launch.per_sm({output}, /*offset*/ {parameter.offset})"
        encode = _encoder_call(self._placeholders.maps[parameter.tensor_map], _plus("copy", parameter.offset))
        body = _indented(f"return {encode};", 2)
        return f"launch.per_sm_map({output}, {parameter.size}, [](CUdeviceptr copy) {{\n{body}\n}})"

    def _bytes(self, data: bytes, name: str) -> str:
        plain, patches = bytearray(data), {}
        for offset, found in sorted(self._placeholders.within(data), key=lambda patch: patch[0]):
            size = MAP_BYTES if isinstance(found, MapCall) else 8
            patches[offset] = self._map(found) if isinstance(found, MapCall) else f"pointer({self._address(found)})"
            plain[offset : offset + size] = bytes(size)
            if size == len(data):
                return patches[0]
        if len(plain) <= _MOST_INLINE_BYTES and len(plain) % 4 == 0:
            text = f"words({braces(word for (word,) in struct.iter_unpack('<I', plain))})"
        else:
            text = self._file(bytes(plain), name)
        listed = "".join(_indented(f"{{{offset}, {patch}}},", 4) + "\n" for offset, patch in patches.items())
        return f"patched({text}, {{\n{listed}}})" if patches else text

    def _map(self, call: MapCall) -> str:
        address = self._address(call.fields.address)
        if call.replaced:
            return f"replace_address({self._map(call.replaced)}, {address})"
        return _encoder_call(call, address)

    def _address(self, address: int) -> str:
        buffer, offset = split(address)
        return _plus(f"buffer{self._numbers[buffer]}", offset)

    def _file(self, data: bytes, name: str) -> str:
        return f"file({c_string(self._add_file(f'data/{self.kernel}_{name}.bin', data))})"


def _encoder_call(call: MapCall, address: str) -> str:
    fields = call.fields
    extents, modes = ["dims", "strides"], [f"INTERLEAVE_{fields.interleave}"]
    if isinstance(fields, Tiled):
        extents += ["box"]
    else:
        extents += ["lower_corner", "upper_corner", "channels", "pixels"]
    if isinstance(fields, Im2colWide):
        modes += [f"IM2COL_WIDE_MODE_{fields.mode}"]
    modes += [
        f"SWIZZLE_{fields.swizzle}",
        f"L2_PROMOTION_{_L2_PROMOTIONS[fields.l2_promotion]}",
        f"FLOAT_OOB_FILL_{_OOB_FILLS[fields.oob_fill]}",
    ]
    values = {name: getattr(fields, name) for name in (*extents, "element_strides")}
    lines = [
        [f"CU_TENSOR_MAP_DATA_TYPE_{fields.dtype}", address],
        [f"/*{name}*/ {braces(value) if isinstance(value, Iterable) else value}" for name, value in values.items()],
        [f"CU_TENSOR_MAP_{mode}" for mode in modes[:-2]],
        [f"CU_TENSOR_MAP_{mode}" for mode in modes[-2:]],
    ]
    function = {Tiled: "encode_tiled", Im2col: "encode_im2col", Im2colWide: "encode_im2col_wide"}[type(fields)]
    return function + "(" + ",\n    ".join(", ".join(line) for line in lines) + ")"


def braces(numbers: Iterable[int]) -> str:
    return "{" + ", ".join(str(int(number)) for number in numbers) + "}"


def c_string(text: str) -> str:
    """A C string literal that holds exactly this text."""
    characters = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in text.encode()
    )
    return '"' + "".join(characters) + '"'


def _plus(base: str, offset: int) -> str:
    return f"{base} + {offset}" if offset else base


def _indented(text: str, spaces: int) -> str:
    return "\n".join(" " * spaces + line for line in text.splitlines())
