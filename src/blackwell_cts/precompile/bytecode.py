"""A pytest plugin that keeps the cases' bytecode in the compile cache, under a hash of their source.

Python's and pytest's own files are found by the source's path and mtime, which an installation or an image's build
changes. They also have no checksum, so a damaged one could make a case wrong.

PYTEST_DONT_REWRITE
"""

import ast
import marshal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from types import CodeType

import pytest
from _pytest.assertion.rewrite import rewrite_asserts

from blackwell_cts.device import cache
from blackwell_cts.paths import CONFORMANCE


def pytest_configure(config: pytest.Config) -> None:
    finder = _CaseFinder(rewrites_tests=config.option.assertmode == "rewrite")
    sys.meta_path.insert(0, finder)  # ahead of pytest's
    config.add_cleanup(lambda: sys.meta_path.remove(finder))


class _CaseFinder:
    def __init__(self, rewrites_tests: bool) -> None:
        self._rewrites_tests = rewrites_tests

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] == CONFORMANCE.name else None
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return None
        rewrites = self._rewrites_tests and Path(spec.origin).name.startswith("test_")
        spec.loader = _CachedLoader(name, spec.origin, rewrites)
        return spec


class _CachedLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, rewrites_asserts: bool) -> None:
        super().__init__(name, path)
        self._rewrites_asserts = rewrites_asserts

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        key = (MAGIC_NUMBER, sys.flags.optimize, self._rewrites_asserts and pytest.__version__, source)
        return _from_file(self.path, marshal.loads(cache.cached_bytecode(key, lambda: self._compiled(source))))

    def _compiled(self, source: bytes) -> bytes:
        tree = ast.parse(source, self.path)
        if self._rewrites_asserts:
            rewrite_asserts(tree, source, self.path)
        return marshal.dumps(compile(tree, self.path, "exec", dont_inherit=True))


def _from_file(path: str, code: CodeType) -> CodeType:
    """Tracebacks must name the file where it is now."""
    constants = tuple(_from_file(path, each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=path, co_consts=constants)
