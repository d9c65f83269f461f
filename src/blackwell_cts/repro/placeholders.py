"""Placeholders for addresses and tensor maps. Each has a tag, so that it can be found in any buffer or argument."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from blackwell_cts.tensor_map import MapFields

MAP_BYTES = 128
_ADDRESS_TAG = (0x5AC3).to_bytes(2, "little")  # the top 16 bits; then 12 for the buffer's number, and the offset
_OFFSET_BITS = 36
_MAP_TAG = b"tensor map "


@dataclass(frozen=True)
class MapCall:
    """A call of the driver: an encoder, or with `replaced`, cuTensorMapReplaceAddress on that map."""

    fields: MapFields
    replaced: "MapCall | None" = None

    @property
    def addresses(self) -> list[int]:
        return [int(self.fields.address), *(self.replaced.addresses if self.replaced else ())]


@dataclass
class Placeholders:
    sizes: dict[int, int] = field(default_factory=dict)  # each buffer's size, by its address
    maps: dict[bytes, MapCall] = field(default_factory=dict)

    def new_buffer(self, size: int) -> int:
        address = (int.from_bytes(_ADDRESS_TAG, "little") << 48) + (len(self.sizes) << _OFFSET_BITS)
        self.sizes[address] = size
        return address

    def new_map(self, call: MapCall) -> bytes:
        encoded = _MAP_TAG + hashlib.shake_128(repr(call).encode()).digest(MAP_BYTES - len(_MAP_TAG))
        self.maps[encoded] = call
        return encoded

    def within(self, data: bytes) -> Iterator[tuple[int, int | MapCall]]:
        """Each address and tensor map in `data`, with its offset."""
        for tag in re.finditer(re.escape(_ADDRESS_TAG), data):
            start = tag.end() - 8
            address = int.from_bytes(data[start : tag.end()], "little")
            buffer, offset = split(address)
            if offset <= self.sizes.get(buffer, -1):
                yield start, address
        for tag in re.finditer(_MAP_TAG, data):
            yield tag.start(), self.maps[data[tag.start() : tag.start() + MAP_BYTES]]

    def buffers_within(self, data: bytes) -> Iterator[int]:
        for _, found in self.within(data):
            yield from (split(address)[0] for address in (found.addresses if isinstance(found, MapCall) else [found]))


def split(address: int) -> tuple[int, int]:
    """The address of the buffer, and the offset into it."""
    offset = int(address) % 2**_OFFSET_BITS
    return int(address) - offset, offset
