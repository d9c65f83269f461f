"""How many registers each thread of a kernel starts with.

The model needs the count to report a `setmaxnreg.inc` that would deadlock. Triton and planted defects use it too.
"""

import math
import struct
from collections.abc import Iterator

from blackwell_cts.device.cache import Binary
from blackwell_cts.device.signature import Signature

_PER_QUARTER = 512  # registers for each lane, in each of an SM's four quarters
_UNIT = 8  # registers are allocated in multiples of this
_SYMBOL_BYTES = 24
_SIZED, _REGISTER_COUNT = 4, 0x2F  # a format and an attribute of the cubin's section .nv.info


def assembled_registers(binary: Binary, signature: Signature) -> int | None:
    """The register count in the cubin, or None if ptxas says that it ignored setmaxnreg."""
    if "'setmaxnreg' ignored" in binary.log:
        return None
    return math.ceil(dict(_register_counts(binary.cubin))[signature.name] / _UNIT) * _UNIT


def bounded_registers(signature: Signature, largest_request: int) -> int | None:
    """The register count that ptxas derives from a kernel's directives, or None if they set no limit.

    This is for PTX text, which nvJitLink assembles as relocatable code, ignoring setmaxnreg.
    """
    limits = [signature.most_registers] if signature.most_registers else []
    if signature.fewest_blocks and (block := signature.required_block or signature.largest_block):
        warps = math.ceil(math.prod(block) / 32) * signature.fewest_blocks
        limits.append(_PER_QUARTER // math.ceil(warps / 4) // _UNIT * _UNIT)
    return math.ceil(min(*limits, largest_request) / _UNIT) * _UNIT if limits else None


def _register_counts(cubin: bytes) -> Iterator[tuple[str, int]]:
    """Each kernel's count, from the ELF. Triton hands over only a cubin, so ptxas's verbose log would not do."""
    sections = dict(_sections(cubin))
    info, at = sections[".nv.info"], 0
    while at < len(info):
        format, attribute, size = struct.unpack_from("<BBH", info, at)
        if (format, attribute) == (_SIZED, _REGISTER_COUNT):
            symbol, count = struct.unpack_from("<II", info, at + 4)
            (name,) = struct.unpack_from("<I", sections[".symtab"], symbol * _SYMBOL_BYTES)
            yield _string(sections[".strtab"], name), count
        at += 4 + (size if format == _SIZED else 0)


def _sections(elf: bytes) -> Iterator[tuple[str, bytes]]:
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", elf, 0x28)
    headers = [struct.unpack_from("<I20xQQ", elf, table + index * entry_size) for index in range(count)]
    for name, offset, size in headers:
        yield _string(elf, headers[names_index][1] + name), elf[offset : offset + size]


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode()
