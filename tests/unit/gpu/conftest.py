import pytest

from blackwell_cts import open_device

from .fake_driver import FakeDriver


@pytest.fixture
def fake(tmp_path, monkeypatch):
    return FakeDriver(tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def _shared_fake_gpu(tmp_path_factory):
    """One child for the tests that leave it alive."""
    folder = tmp_path_factory.mktemp("driver")
    with pytest.MonkeyPatch.context() as patch:
        FakeDriver(folder, patch)
        device = open_device("gpu:0")
    with device:
        yield device


@pytest.fixture(params=["fake", "real"])
def either(request):
    """The same test on the fake driver and on a real GPU, which keeps the fake honest."""
    if request.param == "real":
        if request.node.get_closest_marker("fault") and not request.config.getoption("--allow-faults"):
            pytest.skip("faults on purpose: needs --allow-faults")
        yield request.getfixturevalue("gpu")
    else:
        device = request.getfixturevalue("_shared_fake_gpu")
        request.getfixturevalue("fake")
        yield device
        device.release()
