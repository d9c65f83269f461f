"""Compiled code on disk. An entry is whole or absent, whatever happens to the process that writes it."""

import contextlib
import fcntl
import hashlib
import io
import os
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from blackwell_cts.files import is_whole, with_checksum, write_atomically


@dataclass(frozen=True)
class Binary:
    ptx: str
    cubin: bytes
    log: str
    sources: tuple[Path, ...] = ()  # the file that was compiled, and its headers; the cache does not store them


@dataclass(frozen=True)
class _Switches:
    """What `sharing`, `filling` and `bypassed` have set. It holds for every thread of the process."""

    run_folder: Path | None = None
    is_filling: bool = False
    is_bypassed: bool = False


_switches = _Switches()


def cache_folder() -> Path:
    if chosen := os.environ.get("BLACKWELL_CTS_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "blackwell-cts"


def trusted_folder(name: str = "") -> Path | None:
    """The cache folder or a subfolder, made if missing. None if another user, except root, could write to it."""
    top = Path(os.path.realpath(cache_folder()))
    try:
        for folder in dict.fromkeys([top, top / name]):
            folder.mkdir(0o755, parents=True, exist_ok=True)
            if _is_open_to_others(folder.stat()):
                return None
    except OSError:
        return None
    return top / name


def writable_folder(name: str = "") -> Path | None:
    """As `trusted_folder`, but None if it is read-only."""
    return folder if (folder := trusted_folder(name)) and os.access(folder, os.W_OK) else None


def _is_open_to_others(status: os.stat_result) -> bool:
    is_own_group = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())  # as with a umask of 002
    writers = stat.S_IWOTH if is_own_group else stat.S_IWOTH | stat.S_IWGRP
    return status.st_uid not in (0, os.geteuid()) or bool(status.st_mode & writers)


def sharing(folder: Path) -> AbstractContextManager[None]:
    """Compile each kernel once among the processes that name this folder, which must be the user's alone.

    The folder holds their locks, and the entries that the cache cannot take.
    """
    return _switched_to(replace(_switches, run_folder=folder))


def filling() -> AbstractContextManager[None]:
    """Raise OSError if the cache cannot take an entry. At other times that only costs a compile in the next run."""
    return _switched_to(replace(_switches, is_filling=True))


def bypassed() -> AbstractContextManager[None]:
    """Neither read nor store kernels. This is for code that is compiled only once, and would fill the disk."""
    return _switched_to(replace(_switches, is_bypassed=True))


@contextlib.contextmanager
def _switched_to(switches: _Switches) -> Iterator[None]:
    global _switches
    before, _switches = _switches, switches
    try:
        yield
    finally:
        _switches = before


def cached(key: object, build: Callable[[], Binary]) -> Binary:
    """The entry for `repr(key)`, built and stored if it is missing or damaged."""
    if _switches.is_bypassed:
        return build()
    name, run_folder = _name_for(key), _switches.run_folder
    places = [folder / f"{name}.zip" for folder in (trusted_folder(), run_folder) if folder]
    if binary := _load(places):
        return binary
    with contextlib.ExitStack() as held:
        if run_folder:
            with contextlib.suppress(OSError):  # without the lock, two processes may compile the same kernel
                fcntl.flock(held.enter_context((run_folder / f"{name}.lock").open("wb")), fcntl.LOCK_EX)
        return _load(places) or _stored(places, build())


def cached_bytecode(key: object, build: Callable[[], bytes]) -> bytes:
    """As `cached`, for a marshalled code object. The bytes that it returns end with their checksum."""
    places = [folder / _name_for(key)] if (folder := trusted_folder("cases")) else []
    for path in places:
        with contextlib.suppress(OSError):
            if is_whole(data := _read_trusted(path)):
                return data
    _write(places, data := with_checksum(build()))
    return data


def is_empty() -> bool:
    return not any(cache_folder().glob("*.zip"))


def _name_for(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()


def _load(places: list[Path]) -> Binary | None:
    for path in places:
        # A damaged header can make zipfile raise almost anything. Its checksums catch damaged contents.
        with contextlib.suppress(Exception), zipfile.ZipFile(io.BytesIO(_read_trusted(path))) as entry:
            return Binary(entry.read("ptx").decode(), entry.read("cubin"), entry.read("log").decode())
    return None


def _stored(places: list[Path], binary: Binary) -> Binary:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as entry:
        entry.writestr("ptx", binary.ptx)
        entry.writestr("cubin", binary.cubin)
        entry.writestr("log", binary.log)
    _write(places, archive.getvalue())
    return binary


def _read_trusted(path: Path) -> bytes:
    with path.open("rb") as file:
        if _is_open_to_others(os.fstat(file.fileno())):
            raise PermissionError(f"another user can write to {path}")
        return file.read()


def _write(places: list[Path], data: bytes) -> None:
    """Write the data to the first of these paths that can be written."""
    for path in places:
        try:
            write_atomically(path, data)
            path.chmod(path.stat().st_mode & 0o644)  # a loose umask would make the entry untrusted
            return
        except OSError:
            if _switches.is_filling:
                raise
