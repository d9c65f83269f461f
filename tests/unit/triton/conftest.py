import pytest

from blackwell_cts import open_device


@pytest.fixture
def model():
    with open_device("model") as device:
        yield device


@pytest.fixture(params=["model", "gpu"])
def anywhere(request):
    return request.getfixturevalue(request.param)
