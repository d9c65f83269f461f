import pytest

from blackwell_cts import open_device


@pytest.fixture
def model():
    with open_device("model") as device:
        yield device


@pytest.fixture(params=["model", "gpu"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def _own_triton_cache(tmp_path_factory, monkeypatch):
    """PTX in Triton's usual cache may name the source files of another checkout."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))
