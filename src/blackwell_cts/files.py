"""Files that other processes may be reading, or that may have been damaged."""

import uuid
import zlib
from pathlib import Path

_CHECKSUM_BYTES = 4


def with_checksum(data: bytes) -> bytes:
    """The data with a CRC-32 at its end, where pickle and marshal ignore it."""
    return data + zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)


def is_whole(data: bytes) -> bool:
    """Whether `data` is as `with_checksum` made it."""
    contents = memoryview(data)[:-_CHECKSUM_BYTES]
    return bool(contents) and zlib.crc32(contents).to_bytes(_CHECKSUM_BYTES) == data[-_CHECKSUM_BYTES:]


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """A reader sees the old file or the new one whole, whatever happens to this process."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
