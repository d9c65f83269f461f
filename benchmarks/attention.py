"""Time the suite's attention kernel beside cuDNN and FlashAttention-2, in one run on one GPU.

    python benchmarks/attention.py [--gpu N] [--launches N]

The peers come through PyTorch, which the suite does not otherwise need. Every result is checked before it is timed.
"""

import argparse
import functools
import itertools
import statistics
import sys
import time

import numpy as np

from blackwell_cts import KernelFault, UnusableEnvironment, fmha, open_device
from blackwell_cts.compare import assert_within
from blackwell_cts.formats import bfloat16
from blackwell_cts.reference.attention import attend

BATCH, HEADS, TOKENS, DIM = SHAPE = 4, 16, 4096, 128
CHECKED_ROWS = slice(None, None, 127)  # at least one query in every tile of every head
REST_SECONDS = 0.3  # at its power limit, a GPU would charge each kernel for the one before
WARM_UP = 3
OURS = "blackwell-cts"
PEERS = {"cuDNN": "CUDNN_ATTENTION", "FlashAttention-2": "FLASH_ATTENTION"}


class Peer:
    """One of PyTorch's backends, with the `launch` and `result` of `fmha.Attention`."""

    def __init__(self, torch, backend, inputs, causal):
        self.torch = torch
        self.backend = getattr(torch.nn.attention.SDPBackend, backend)
        tensors = [torch.from_numpy(x.view(np.int16)).cuda().view(torch.bfloat16) for x in inputs]
        self.attend = functools.partial(torch.nn.functional.scaled_dot_product_attention, *tensors, is_causal=causal)

    def launch(self, repeat=1):
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        with self.torch.nn.attention.sdpa_kernel(self.backend):
            self.attend()  # keeps the GPU busy while the first timed launch is being queued
            start.record()
            for _ in range(repeat):
                self.o = self.attend()
            end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / repeat

    def result(self):
        return self.o.float().cpu().numpy(), None


def measure(torch, device, inputs, causal, launches):
    """Each kernel's TFLOP/s, once for each order that they can run in."""
    kernels = {OURS: fmha.prepare(device, *inputs, causal=causal)}
    kernels |= {name: Peer(torch, backend, inputs, causal) for name, backend in PEERS.items()}
    expected = attend(*inputs, causal=causal, rows=CHECKED_ROWS)
    for name, kernel in kernels.items():
        kernel.launch()
        o, lse = kernel.result()
        assert_within(o[:, :, CHECKED_ROWS], expected.o, expected.o_bound, f"{name}'s O")
        if lse is not None:
            assert_within(lse[:, :, CHECKED_ROWS], expected.lse, expected.lse_bound, f"{name}'s LSE")

    teraflop = 4 * BATCH * HEADS * TOKENS**2 * DIM / (2 if causal else 1) / 1e12
    rates = {name: [] for name in kernels}
    for order in itertools.permutations(kernels):
        for name in order:
            time.sleep(REST_SECONDS)
            kernels[name].launch(WARM_UP)
            rates[name].append(teraflop / kernels[name].launch(launches))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpu", type=int, default=0, help="which visible GPU to use (default: 0)")
    parser.add_argument("--launches", type=int, default=30, help="launches in each timing (default: 30)")
    options = parser.parse_args()
    gpu, launches = options.gpu, options.launches
    if gpu < 0 or launches < 1:
        parser.error("--gpu must be at least 0, and --launches at least 1")
    try:
        import torch.nn.attention
    except ModuleNotFoundError:
        sys.exit("This benchmark needs PyTorch for its peers: pip install torch")

    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(SHAPE, np.float32).astype(bfloat16) for _ in "qkv"]
    with open_device(f"gpu:{gpu}") as device, torch.cuda.device(gpu):
        print(f"{device.info.product} ({device.target}), driver {device.info.driver}")
        print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
        print(f"bf16, batch {BATCH}, {HEADS} heads, {TOKENS} tokens, dim {DIM}; {launches} launches a timing")
        print(f"\n{'mask':8}{'kernel':18}{'median TFLOP/s':>15}{'range':>13}{'ours / this':>13}")
        for causal in False, True:
            rates = measure(torch, device, inputs, causal, launches)
            for name, rate in rates.items():
                median, spread = statistics.median(rate), f"{min(rate):.0f} to {max(rate):.0f}"
                ratio = statistics.median(rates[OURS]) / median
                print(f"{'causal' if causal else 'full':8}{name:18}{median:15.0f}{spread:>13}{ratio:13.2f}")


if __name__ == "__main__":
    try:
        main()
    except (KernelFault, UnusableEnvironment) as error:
        sys.exit(str(error))
