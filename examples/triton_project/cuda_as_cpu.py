"""Glue for code that insists on device="cuda", or asks PyTorch about the GPU. Add whatever else yours asks."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock, patch

import torch
import triton


def to_cpu(value):
    names_a_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if names_a_gpu else value


class TensorsOnTheCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.cuda:
            return args[0]
        if function == torch.Tensor.is_cuda.__get__:
            return True
        return function(*map(to_cpu, args), **{name: to_cpu(value) for name, value in (kwargs or {}).items()})


@contextmanager
def cuda_as_cpu(device):
    """Use it within `triton_on(device)`."""
    major, minor = triton.runtime.driver.active.get_device_capability()
    answers = {
        "current_device": 0,
        "device_count": 1,
        "get_device_capability": (major, minor),
        "get_device_name": device.info.product,
        "get_device_properties": SimpleNamespace(major=major, minor=minor, multi_processor_count=device.info.sm_count),
        "synchronize": None,
    }
    with patch.multiple(torch.cuda, **{name: Mock(return_value=it) for name, it in answers.items()}), TensorsOnTheCpu():
        yield
