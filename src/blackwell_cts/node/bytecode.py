"""A pytest plugin that keeps the cases' bytecode in the compile cache, under a hash of their source.

Python's and pytest's own files are found by the source's path and mtime, which an installation or an image's build
changes. They also have no checksum, so a damaged one could make a case wrong.
Nothing rewrites the cases' few `assert` statements, so each has a message.

PYTEST_DONT_REWRITE
"""

import marshal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType

import pytest

from blackwell_cts.device import cache
from blackwell_cts.paths import CONFORMANCE


def pytest_configure(config: pytest.Config) -> None:
    finder = _CaseFinder()
    sys.meta_path.insert(0, finder)  # ahead of pytest's
    config.add_cleanup(lambda: sys.meta_path.remove(finder))


class _CaseFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] == CONFORMANCE.name else None
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return None
        spec.loader = _CachedLoader(name, spec.origin)
        return spec


class _CachedLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        key = (MAGIC_NUMBER, sys.flags.optimize, source)
        return _from_file(self.path, marshal.loads(cache.cached_bytecode(key, lambda: self._compiled(source))))

    def _compiled(self, source: bytes) -> bytes:
        return marshal.dumps(compile(source, self.path, "exec", dont_inherit=True))


def _from_file(path: str, code: CodeType) -> CodeType:
    """Tracebacks must name the file where it is now."""
    constants = tuple(_from_file(path, each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=path, co_consts=constants)
