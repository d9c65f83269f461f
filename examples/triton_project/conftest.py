import pytest

from blackwell_cts import open_device, triton_on

pytest_plugins = ["blackwell_cts.plugin"]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules that ask Triton for its target when they are imported are told sm_100a."""
    with triton_on(open_device("model:sm_100a")):
        return (yield)
