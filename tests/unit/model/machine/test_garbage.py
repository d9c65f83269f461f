import contextlib
import gc

import pytest

from blackwell_cts import KernelFault, open_device


@pytest.mark.parametrize("body", ["", "__trap();"])
@pytest.mark.parametrize("thresholds", [(123, 4, 5), (0, 10, 10), (10**7, 10, 10)])
def test_a_launch_leaves_the_collector_as_it_was(thresholds, body, request):
    before = gc.get_threshold()
    request.addfinalizer(lambda: gc.set_threshold(*before))
    gc.set_threshold(*thresholds)

    with open_device("model") as device, contextlib.suppress(KernelFault):
        device.compile(f'extern "C" __global__ void k() {{ {body} }}').kernel("k").launch(grid=1, block=32)

    assert gc.get_threshold() == thresholds
