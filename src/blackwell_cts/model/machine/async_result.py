"""The result of an asynchronous instruction, while it lies in a register."""

from collections.abc import Callable
from dataclasses import dataclass

from blackwell_cts.arrays import Array, DType


@dataclass(slots=True)
class AsyncResult:
    """Stands in for the register's array, to notice when an instruction reads it."""

    value: Array
    on_read: Callable[[], None]
    dtype: None = None  # sends every reader to `view`

    def view(self, dtype: DType) -> Array:
        self.on_read()
        return self.value.view(dtype)

    def tobytes(self) -> bytes:
        self.on_read()
        return self.value.tobytes()
