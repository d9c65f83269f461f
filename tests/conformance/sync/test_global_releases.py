"""Releases to global memory by st.async, red.async and 256-bit stores: what they write, and what they publish."""

import itertools

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..measurements import MEASURED_SCALAR
from ..scalar.accesses import THREADS, access, registers_of, width
from ..tma.copies import unique_bytes

pytestmark = [pytest.mark.sync, provisional()]

# The ISA also gives red.async a .cluster scope here, which ptxas refuses.
QUALIFIERS = ["release.gpu.global", "release.sys.global", "mmio.release.sys.global", "release.gpu", "mmio.release.sys"]
STORED_TYPES = [*(f"{kind}{bits}" for bits in (8, 16, 32, 64) for kind in "bus"), "f32", "f64"]
STORES = [f"st.async.{start}.{type}" for start, type in zip(itertools.cycle(QUALIFIERS), STORED_TYPES)]
USUAL_SUMS = [f"red.async.release.gpu.global.add.{type}" for type in ("u32", "s32", "u64")]
OTHER_SUMS = [
    f"red.async.{start}.add.{type}" for start, type in zip(QUALIFIERS[1:], ("u32", "s64", "s32", "u64"), strict=True)
]
STATEMENTS = [f"{opcode} [%0], r0" for opcode in STORES + USUAL_SUMS + OTHER_SUMS]

ACQUIRE = "ld.acquire.gpu.global.u32 %0, [%1]"
# How a flag is raised and how it is polled. The first, which Hopper has, holds the kernel itself to silicon.
SIGNALS = {
    "st": ("st.release.gpu.global.u32 [%0], %1", ACQUIRE),
    "st.async": ("st.async.release.gpu.global.u32 [%0], %1", ACQUIRE),
    "red.async": ("red.async.release.gpu.global.add.u32 [%0], %1", ACQUIRE),
    "st.v8": (
        "st.release.gpu.global.v8.u32 [%0], {%1, %1, %1, %1, %1, %1, %1, %1}",
        "ld.acquire.gpu.global.v8.u32 {%0, _, _, _, _, _, _, _}, [%1]",
    ),
}


def assert_written(device, opcode, places):
    """Thread t stores its r0 in element `places[t]`, or adds it to that."""
    __tracebackhide__ = True
    dtype, registers = np.dtype(f"u{width(opcode) // 8}"), registers_of(opcode)
    memory, operands = unique_bytes(3 * THREADS * dtype.itemsize).view(dtype), registers[0].view(dtype).ravel()

    after, _ = access(device, STATEMENTS, f"{opcode} [%0], r0", memory, places * dtype.itemsize, registers)

    if opcode.startswith("red"):
        np.add.at(memory, places, operands)
    else:
        memory[places] = operands
    assert_same_bits(after, memory, f"memory after {opcode}")


@spec("ptx", "data-movement-and-conversion-instructions-st-async")
@needs("async_release")
def test_a_store_of_each_type_writes_its_bytes_and_no_more(device):
    for opcode in STORES:
        assert_written(device, opcode, 3 * np.arange(THREADS)[::-1])


@spec("ptx", "parallel-synchronization-and-communication-instructions-red-async")
@needs("async_release")
@cases(qualifiers=[marked("usual", MEASURED_SCALAR), "other"])
def test_a_reduction_adds_every_threads_operand(device, qualifiers):
    alone_then_together = np.where(np.arange(THREADS) % 32 < 20, 3 * np.arange(THREADS), np.arange(THREADS) % 2 + 1)

    for opcode in USUAL_SUMS if qualifiers == "usual" else OTHER_SUMS:
        assert_written(device, opcode, alone_then_together)


@spec("ptx", "release-acquire-patterns")
@cases(
    signal=[
        "st",
        marked("st.async", needs("async_release")),
        marked("red.async", needs("async_release"), MEASURED_SCALAR),
        marked("st.v8", needs("ld_st_256")),
    ]
)
def test_whoever_acquires_the_flag_sees_the_store_before_it(device, repeats, signal):
    rounds = 1 + repeats(200)  # the third is the first to use a mailbox again
    sent = unique_bytes(rounds * 64 * 4).view(np.uint32).reshape(rounds, 2, 32)
    received, mailboxes = device.output(sent.shape, np.uint32), device.output((2, 64), np.uint32)
    flags = device.array(np.zeros((*sent.shape, 8), np.uint32))

    raising, polling = (f'"{statement}"' for statement in SIGNALS[signal])
    exchange = device.module("sync/flags.cu", RAISE=raising, POLL=polling).kernel("exchange")
    outputs = map(per_sm, (received, mailboxes, flags))
    launch_on_every_sm(exchange, device.array(sent), *outputs, np.uint32(rounds), grid=2, cluster=2)

    assert_same_bits(received.numpy(), sent[:, ::-1])
