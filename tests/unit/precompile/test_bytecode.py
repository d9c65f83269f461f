import traceback
from importlib.util import module_from_spec

import pytest

from blackwell_cts.precompile import bytecode

SOURCE = "def check(value):\n    assert value == 1\n"


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path / "cache"))


def load(path, source=SOURCE, rewrites_tests=True):
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    spec = bytecode._CaseFinder(rewrites_tests).find_spec(f"conformance.{path.stem}", [str(path.parent)])
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def test_a_moved_case_is_not_compiled_again_and_its_failure_names_its_new_file(tmp_path, monkeypatch):
    load(tmp_path / "old/test_it.py")
    monkeypatch.delattr(bytecode._CachedLoader, "_compiled")

    with pytest.raises(AssertionError, match="2 == 1") as failure:
        load(tmp_path / "new/test_it.py").check(2)

    assert traceback.extract_tb(failure.tb)[-1].filename == str(tmp_path / "new/test_it.py")


def test_an_edit_that_keeps_the_size_is_seen(tmp_path):
    load(tmp_path / "suite/test_it.py").check(1)
    load(tmp_path / "suite/test_it.py", SOURCE.replace("1", "2")).check(2)


@pytest.mark.parametrize(("name", "rewrites_tests"), [("helper.py", True), ("test_it.py", False)])
def test_asserts_stay_plain_where_pytest_would_leave_them(tmp_path, name, rewrites_tests):
    load(tmp_path / "rewritten/test_it.py")
    with pytest.raises(AssertionError, match=r"^$"):
        load(tmp_path / "plain" / name, rewrites_tests=rewrites_tests).check(2)
