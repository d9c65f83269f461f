from pathlib import Path

import numpy as np

KERNELS = Path(__file__).with_name("kernels.cu")


def kernel(device, name):
    return device.compile(KERNELS).kernel(name)


def assert_works(device, add_step=None):
    values = device.array(np.arange(64, dtype=np.uint32))
    (add_step or kernel(device, "add_step")).launch(values, grid=2)
    assert values.numpy().tolist() == list(range(1, 65))
