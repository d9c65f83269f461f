import pytest

from blackwell_cts import open_device


@pytest.fixture(scope="session")
def _first_gpu():
    from blackwell_cts.gpu import find_gpus, nvidia_hardware_present

    if not nvidia_hardware_present():
        pytest.skip("needs an NVIDIA GPU")
    with open_device(find_gpus()[0].name) as device:
        yield device


@pytest.fixture
def gpu(_first_gpu):
    """The first real GPU. Skips where there is no NVIDIA hardware; a broken driver is an error."""
    yield _first_gpu
    _first_gpu.release()
