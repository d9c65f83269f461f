"""The model, the reference and the encoders' rules against what an H200 and driver 580.178.04 did.

A copy's `sha256` is of what it wrote to. With `data` "counting", that started as `size` bytes of 0xFF and the source
counts up in 16 bits. Otherwise both start as SHAKE-128 of `data`, and global memory has `size` bytes.
An encoding's `bytes` are the driver's, from the ninth on and without trailing zeros.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from blackwell_cts import TensorMapError, open_device
from blackwell_cts.reference import tma
from blackwell_cts.tensor_map import Im2col, Tiled
from conformance.tma import launch


def recorded(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]


def fields_of(case):
    return (Tiled if "box" in case["map"] else Im2col)(**case["map"])


def kind_of(case):
    return f"{type(fields_of(case)).__name__}, interleave {case['map'].get('interleave')}"


COPIES = recorded("h200_copies.jsonl")
KINDS = pytest.mark.parametrize("kind", sorted(set(map(kind_of, COPIES))))


def copy_of(case):
    if case["data"] == "counting":
        counting, blank = np.arange(1, 61441, dtype=np.uint16).view(np.uint8), np.full(122880, 0xFF, np.uint8)
        memory, window = (counting, blank[: case["size"]]) if case["op"] == "load" else (blank, counting[:49152])
    else:
        memory, window = (
            np.frombuffer(hashlib.shake_128(f"{case['data']}/{space}".encode()).digest(size), np.uint8)
            for space, size in [("global", case["size"]), ("shared", 32768)]
        )
    return tma.Copy(fields_of(case), case["at"], memory, window, case["offset"], case.get("im2col", ()))


def differing(kind, load, store, reduce):
    def digest(case):
        copy, op = copy_of(case), case["op"]
        result = load(copy) if op == "load" else (store(copy) if op == "store" else reduce(copy, op))[: case["size"]]
        return hashlib.sha256(result.tobytes()).hexdigest()[:16]

    return [case for case in COPIES if kind_of(case) == kind and digest(case) != case["sha256"]]


@KINDS
def test_the_model_copies_the_same_bytes(kind):
    with open_device("model:sm_90a") as device:
        runs = [lambda *args, run=run: run(device, *args) for run in (launch.load, launch.store, launch.reduce)]

        assert differing(kind, *runs) == []


@KINDS
def test_the_reference_predicts_the_same_bytes(kind):
    runs = [lambda *args, run=run: run(*args).bytes for run in (tma.load, tma.store, tma.store)]

    assert differing(kind, *runs) == []


def test_the_model_refuses_the_same_maps_and_encodes_the_others_alike():
    with open_device("model:sm_90a") as device:
        for case in recorded("h200_encodings.jsonl"):
            if case["accepted"]:
                encoded = bytes(device.encode(fields_of(case)))[8:].rstrip(b"\0").hex()
                assert "bytes" not in case or encoded == case["bytes"], case
            else:
                with pytest.raises(TensorMapError, match=r"\w+(\[\d\])?=.* (must|needs|over)"):
                    device.encode(fields_of(case))
