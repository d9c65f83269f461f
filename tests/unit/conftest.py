import os
from collections import Counter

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


@pytest.hookimpl(tryfirst=True)  # before -k, so that the sample is always the same
def pytest_collection_modifyitems(config, items):
    """A test marked `nightly(sample=N)` runs one case in N, and one marked `nightly` none, unless NIGHTLY is set."""
    seen, kept, later = Counter(), [], []
    for item in items:
        if (mark := item.get_closest_marker("nightly")) and not os.environ.get("NIGHTLY"):
            seen[item.function] += 1
            if "sample" not in mark.kwargs or seen[item.function] % mark.kwargs["sample"]:
                later.append(item)
                continue
        kept.append(item)
    items[:] = kept
    config.hook.pytest_deselected(items=later)
