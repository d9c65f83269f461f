import errno
import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from blackwell_cts.device.cache import (
    Binary,
    bypassed,
    cache_folder,
    cached,
    cached_bytecode,
    filling,
    sharing,
    trusted_folder,
)
from blackwell_cts.paths import SUITE_ROOT

OLD, NEW = Binary("old ptx", b"old cubin" * 100, "a warning"), Binary("new ptx", b"new cubin", "")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_entry_is_built_once_for_each_key():
    assert cached(("key", 1), lambda: OLD) == OLD
    assert cached(("key", 1), lambda: NEW) == OLD
    assert cached(("key", 2), lambda: NEW) == NEW


@pytest.mark.parametrize("mode", [0o755, 0o777], ids=["usable", "unusable"])
def test_the_processes_of_a_run_build_an_entry_once_between_them_whatever_the_cache(folder, tmp_path, mode):
    folder.mkdir()
    folder.chmod(mode)
    builds = []

    def build():
        builds.append(time.sleep(0.05))
        return OLD

    with sharing(tmp_path), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: cached("key", build), range(4))) == [OLD] * 4
    assert len(builds) == 1


def test_a_run_killed_while_it_writes_leaves_no_entry(folder):
    script = f"""
import os, pathlib, sys
sys.path.insert(0, {str(SUITE_ROOT / "src")!r})
from blackwell_cts.device.cache import Binary, cached

def write_half_then_die(path, data, write=pathlib.Path.write_bytes):
    write(path, data[: len(data) // 2])
    os.kill(os.getpid(), 9)

pathlib.Path.write_bytes = write_half_then_die
cached("key", lambda: Binary("half", b"", ""))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert not list(folder.glob("*.zip"))
    assert cached("key", lambda: NEW) == NEW
    assert cached("key", lambda: OLD) == NEW


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-40], lambda data: data.replace(b"old cubin", b"odd cubin", 1)],
    ids=["empty", "cut-off", "one-byte"],
)
def test_a_damaged_entry_is_built_again(folder, damage):
    cached("key", lambda: OLD)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached("key", lambda: NEW) == NEW
    assert cached("key", lambda: OLD) == NEW


def test_a_cache_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file is in the way")
    assert cached("key", lambda: OLD) == OLD
    assert cached("key", lambda: NEW) == NEW


@pytest.mark.parametrize("mode", [0o777, 0o1777, 0o757], ids=oct)
def test_a_folder_that_anyone_can_write_is_neither_read_nor_written(folder, mode):
    cached("key", lambda: OLD)
    folder.chmod(mode)
    assert cached("key", lambda: NEW) == cached("other", lambda: NEW) == NEW
    assert trusted_folder("pytest") is None
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(
    ("owner", "mode", "is_used"),
    [(1001, 0o755, False), (1001, 0o777, False), (0, 0o775, False), (0, 0o555, True), (1000, 0o775, True)],
)
def test_only_the_users_own_folder_and_roots_are_used(folder, monkeypatch, owner, mode, is_used):
    cached("key", lambda: OLD)
    status = os.stat_result((stat.S_IFDIR | mode, 0, 0, 1, owner, owner, 0, 0, 0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: 1000)
        patch.setattr(os, "getegid", lambda: 1000)
        patch.setattr(type(folder), "stat", lambda *_, **__: status)
        found = cached("key", lambda: NEW)
    assert found == (OLD if is_used else NEW)


@pytest.mark.parametrize(
    ("owner", "mode", "is_used"),
    [(0, 0o444, True), (0, 0o644, True), (0, 0o664, False), (0, 0o646, False), (1001, 0o444, False)],
)
def test_an_entry_in_roots_folder_is_used_unless_another_user_could_write_it(monkeypatch, owner, mode, is_used):
    cached("key", lambda: OLD)
    cached_bytecode("key", lambda: b"old")
    of_folder = os.stat_result((stat.S_IFDIR | 0o555, 0, 0, 1, 0, 0, 0, 0, 0, 0))
    of_entry = os.stat_result((stat.S_IFREG | mode, 0, 0, 1, owner, owner, 0, 0, 0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: 1000)
        patch.setattr(os, "getegid", lambda: 1000)
        patch.setattr(Path, "stat", lambda *_, **__: of_folder)
        patch.setattr(os, "fstat", lambda _: of_entry)
        found = cached("key", lambda: NEW), cached_bytecode("key", lambda: b"new")[:3]
    assert found == ((OLD, b"old") if is_used else (NEW, b"new"))


def test_an_entry_that_anyone_can_write_is_replaced_whatever_the_umask(folder):
    cached("key", lambda: OLD)
    (entry,) = folder.iterdir()
    entry.chmod(0o666)
    umask = os.umask(0)
    try:
        assert cached("key", lambda: NEW) == NEW
    finally:
        os.umask(umask)
    assert cached("key", lambda: OLD) == NEW


def test_a_full_disk_is_an_error_only_while_filling(monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with filling(), pytest.raises(OSError, match="No space left"):
        cached("key", lambda: OLD)
    assert cached("key", lambda: NEW) == NEW


def test_a_bypassed_cache_is_neither_read_nor_written():
    cached("key", lambda: OLD)
    with bypassed():
        assert cached("key", lambda: NEW) == NEW
    assert cached("key", lambda: NEW) == OLD


def test_damaged_bytecode_is_built_again(folder):
    cached_bytecode("key", lambda: b"old code")
    (entry,) = folder.glob("cases/*")
    entry.write_bytes(entry.read_bytes().replace(b"old", b"odd"))
    assert cached_bytecode("key", lambda: b"new code").startswith(b"new code")


def test_the_default_folder_is_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("BLACKWELL_CTS_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "blackwell-cts"


def test_no_flipped_bit_in_an_entry_gives_an_error_or_other_code(folder, monkeypatch):
    binary = Binary("ptx", b"cubin", "log")
    cached("key", lambda: binary)
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    monkeypatch.setattr("blackwell_cts.device.cache._stored", lambda path, binary: binary)
    for bit in range(8 * len(whole)):
        path.write_bytes((int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole)))
        assert cached("key", lambda: binary) == binary
