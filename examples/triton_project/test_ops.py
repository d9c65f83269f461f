import numpy as np
import ops
import pytest


def test_with_numpy(triton_device):
    a, b = np.random.default_rng(0).integers(-4, 4, (2, 200, 192)).astype(np.float16)  # so that every sum is exact
    out = np.empty((200, 200), np.float32)

    ops.matmul(a, b, out)

    assert np.array_equal(out, a.astype(np.float32) @ b.astype(np.float32).T)


def test_with_code_that_insists_on_cuda(triton_device):
    torch = pytest.importorskip("torch")
    from cuda_as_cpu import cuda_as_cpu

    with cuda_as_cpu(triton_device):
        a, b = torch.randint(-4, 4, (2, 200, 192), dtype=torch.float16, device="cuda")
        out = torch.empty(200, 200).cuda()
        assert a.is_cuda
        assert torch.cuda.get_device_properties(0).multi_processor_count == triton_device.info.sm_count

        ops.matmul(a, b, out)

    assert torch.equal(out, a.float() @ b.float().T)
