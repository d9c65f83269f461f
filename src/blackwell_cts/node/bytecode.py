"""Checksums for cached Python bytecode. Python checks none, so a damaged file could make a case wrong."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from blackwell_cts.files import is_whole, with_checksum, write_atomically


def remove_damaged(folder: Path) -> bool:
    """Removes each file that lacks the right checksum. Returns whether that could be done."""
    try:
        for path, _ in _unsealed(folder):
            path.unlink(missing_ok=True)
    except OSError:
        return False
    return True


def seal(folder: Path) -> None:
    """Gives a checksum to each file that Python has written since `remove_damaged`."""
    with contextlib.suppress(OSError):  # a full cache costs only time
        for path, data in _unsealed(folder):
            write_atomically(path, with_checksum(data))


def _unsealed(folder: Path) -> Iterator[tuple[Path, bytes]]:
    for path in folder.rglob("*.pyc"):
        with contextlib.suppress(FileNotFoundError):  # another run has removed it
            if not is_whole(data := path.read_bytes()):
                yield path, data
