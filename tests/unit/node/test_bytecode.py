import ast
import traceback
from importlib.util import module_from_spec

import pytest

from blackwell_cts import paths
from blackwell_cts.node import bytecode

SOURCE = "def check(value):\n    assert value == 1\n"


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path / "cache"))


def load(path, source=SOURCE):
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    spec = bytecode._CaseFinder().find_spec(f"conformance.{path.stem}", [str(path.parent)])
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def test_a_moved_case_is_not_compiled_again_and_its_failure_names_its_new_file(tmp_path, monkeypatch):
    load(tmp_path / "old/test_it.py")
    monkeypatch.delattr(bytecode._CachedLoader, "_compiled")

    with pytest.raises(AssertionError) as failure:
        load(tmp_path / "new/test_it.py").check(2)

    assert traceback.extract_tb(failure.tb)[-1].filename == str(tmp_path / "new/test_it.py")


def test_an_edit_that_keeps_the_size_is_seen(tmp_path):
    load(tmp_path / "suite/test_it.py").check(1)
    load(tmp_path / "suite/test_it.py", SOURCE.replace("1", "2")).check(2)


def test_every_assert_in_a_test_file_of_the_suite_has_a_message():
    trees = {file: ast.parse(file.read_text()) for file in paths.CONFORMANCE.rglob("test_*.py")}
    asserts = [(file, node) for file, tree in trees.items() for node in ast.walk(tree) if isinstance(node, ast.Assert)]
    assert asserts
    assert [f"{file.name}:{node.lineno}" for file, node in asserts if not node.msg] == []
