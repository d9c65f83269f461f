"""How the workers of one run take turns on a GPU. A lock ends with its process, however that ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO


class Turn:
    """A worker holds its turn only for each exchange with the GPU, so that its compiles keep nobody waiting."""

    def __init__(self, gpu_lock: IO[bytes], waiting_lock: IO[bytes]) -> None:
        self._gpu_lock = gpu_lock
        self._waiting_lock = waiting_lock
        self._is_exclusive = self._is_kept = self._is_held = False

    @contextmanager
    def during_case(self, *, exclusive: bool, in_suite: bool) -> Iterator[None]:
        """An exclusive case keeps the turn, alone, from its first exchange.

        Another project's test keeps it throughout, since it may also reach the GPU by other means.
        """
        self._is_exclusive, self._is_kept = exclusive, exclusive or not in_suite
        try:
            with nullcontext() if in_suite else self:
                yield
        finally:
            self._is_exclusive = self._is_kept = False
            self._release()

    def __enter__(self) -> None:
        if self._is_held:
            return
        # Whoever waits to be alone holds this lock meanwhile, or a stream of short exchanges would keep it waiting.
        fcntl.flock(self._waiting_lock, fcntl.LOCK_EX)
        try:
            fcntl.flock(self._gpu_lock, fcntl.LOCK_EX if self._is_exclusive else fcntl.LOCK_SH)
            self._is_held = True
        finally:
            fcntl.flock(self._waiting_lock, fcntl.LOCK_UN)

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            self._release()

    def _release(self) -> None:
        fcntl.flock(self._gpu_lock, fcntl.LOCK_UN)
        self._is_held = False
