"""The files that a kernel is made from. The cache's keys and the recorded passes both depend on them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from blackwell_cts.paths import CONFORMANCE, KERNELS

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def headers_of(text: str, folders: Sequence[Path]) -> dict[Path, str]:
    """Every file that `text` may include, directly or not, with its contents."""
    found: dict[Path, str] = {}
    unread = [(text, folders[0])]
    while unread:
        text, beside = unread.pop()
        for name in _INCLUDE.findall(text):
            for path in (folder / name for folder in (beside, *folders)):
                if path.is_file() and (path := path.resolve()) not in found:
                    found[path] = path.read_text(errors="replace")
                    unread.append((found[path], path.parent))
    return found


def names_in_suite(files: Iterable[Path]) -> frozenset[str]:
    """Those files that belong to the suite, by names that are the same in a checkout and in an installed copy."""
    folders = {"kernels": KERNELS, "tests/conformance": CONFORMANCE.resolve()}
    return frozenset(
        f"{name}/{file.relative_to(folder).as_posix()}"
        for file in map(Path.resolve, files)
        for name, folder in folders.items()
        if file.is_relative_to(folder)
    )
