"""Names for addresses in global memory, from the kernel's arguments that point there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

_POINTER_SIZE = 8


@dataclass(frozen=True)
class Arguments:
    values: Sequence[bytes]
    names: Callable[[], Sequence[str]]  # as far as they are known

    def name_byte(self, address: int, buffer: range) -> str:
        """Name a byte by an argument. Among several views of one buffer, it takes the one that starts nearest below."""
        pointers = [(pointer, name) for pointer, name in self._pointers() if pointer in buffer]
        if not pointers:
            return f"byte {address - buffer.start} of the global buffer at {buffer.start:#x}"
        start = min((pointer for pointer, _ in pointers), key=lambda it: (it > address, abs(address - it)))
        first, *aliases = dict.fromkeys(name for pointer, name in pointers if pointer == start)
        return f"byte {address - start} of {first}" + (f" (which is also {' and '.join(aliases)})" if aliases else "")

    def _pointers(self) -> Iterator[tuple[int, str]]:
        """Each word that could be a pointer: an argument, a member of a structure, or a tensor map's address."""
        names = self.names()
        for index, value in enumerate(self.values):
            name = f"`{names[index]}`" if index < len(names) and names[index] else f"argument {index}"
            for word, pointer in enumerate(np.frombuffer(value, np.uint64, len(value) // _POINTER_SIZE).tolist()):
                yield pointer, f"the pointer {word * _POINTER_SIZE} bytes into {name}" if word else name
