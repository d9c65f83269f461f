"""Push dot products that others recorded on a B200 through tcgen05.mma, and count the results with the same bits.

    python benchmarks/b200_rows.py FOLDER [--device model]

The recordings are not part of this project; docs/tensor-cores.md says where they are published and what FOLDER holds.
Exits with 1 if any row differs.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blackwell_cts import KernelFault, UnusableEnvironment, open_device
from blackwell_cts.arrays import Array, bits
from blackwell_cts.paths import CONFORMANCE
from blackwell_cts.reference.mma import DTYPES

sys.path.insert(0, str(CONFORMANCE.parent))
from conformance.mma.launch import multiply
from conformance.mma.operands import zero_operands
from conformance.mma.program import ONE_STEP, Program, instruction

SIZE = 128  # rows a launch: row i is row i of A and of B, and its result is on D's diagonal
ARRAYS = {"B200_fp16.npz": "f16", "B200_bf16.npz": "bf16", "B200_tf32.npz": "tf32"}
WORDS = "B200_tcgen05_words.jsonl"


@dataclass
class Rows:
    name: str
    program: Program
    a: Array
    b: Array
    c: Array
    d: Array
    scale_a: Array | None = None
    scale_b: Array | None = None


def read_arrays(path):
    """Every array holds binary32 bits."""
    kind = ARRAYS[path.name]
    with np.load(path) as file:
        arrays = {name: file[name].view(np.float32) for name in file}
    for d, column in ("f32", "d_fp32"), ("f16", "d_fp16"):
        if column in arrays:
            program = Program(instruction(kind, n=SIZE, d=d), steps=ONE_STEP)
            a, b = (arrays[name].astype(DTYPES[kind]) for name in "ab")
            c, expected = (arrays[name].astype(DTYPES[d]) for name in ("c", column))
            yield Rows(f"{path.name}: {kind} to {d}", program, a, b, c, expected)


def read_words(path):
    """Every number is an element's code. A bf16 is the high half of its word."""
    records = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    for program in dict.fromkeys(map(program_of, records)):
        shape, group = program.instruction, [record for record in records if program_of(record) == program]
        types = {"a": shape.a, "b": shape.b, "c": shape.d, "d": shape.d}
        if shape.scale:
            types |= {"sa": shape.scale, "sb": shape.scale}
        columns = [from_codes([record[key] for record in group], name) for key, name in types.items()]
        details = [
            shape.kind,
            f"{shape.a} x {shape.b}",
            "saturating" * shape.saturate,
            shape.scale,
            program.scale_vector,
        ]
        yield Rows(f"{path.name}: {' '.join(filter(None, details))}", program, *columns)


def program_of(record):
    types = record["fmt"].split(",")
    shape = instruction(
        "nvfp4" if record["kind"] == "mxf4nvf4" else record["kind"],
        n=SIZE,
        a=types[0],
        b=types[-1],
        saturate=record.get("saturate", False),
        scale=record.get("scale_fmt"),
    )
    vector = f".block{shape.k // len(record['sa'])}" if shape.scale else None
    return Program(shape, steps=ONE_STEP, scale_vector=vector)


def from_codes(codes, name):
    words = np.array(codes, np.uint32) >> (16 if name == "bf16" else 0)
    return words.astype(f"u{DTYPES[name].itemsize}").view(DTYPES[name])


def count_exact(device, rows):
    exact = 0
    for first in range(0, len(rows.d), SIZE):
        x, batch = zero_operands(rows.program), slice(first, first + SIZE)
        diagonal = (np.arange(len(rows.d[batch])),) * 2
        x.c[diagonal] = rows.c[batch]
        for name in "a", "b", "scale_a", "scale_b":
            if (values := getattr(rows, name)) is not None:
                getattr(x, name)[0, : len(values[batch]), : values.shape[1]] = values[batch]  # zeros pad a short K
        exact += (bits(multiply(device, rows.program, x).d[diagonal]) == bits(rows.d[batch])).sum()
        device.release()
    return int(exact)


def read_folder(folder):
    for name in *ARRAYS, WORDS:
        try:
            yield from (read_words if name == WORDS else read_arrays)(folder / name)
        except (OSError, ValueError, KeyError) as error:
            sys.exit(f"cannot read {folder / name}: {type(error).__name__}: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="model", help="model, or gpu:N with tcgen05 (default: model)")
    options = parser.parse_args()
    recordings = list(read_folder(options.folder))

    exact = total = 0
    with open_device(options.device) as device:
        if not device.has("tcgen05_i8"):
            sys.exit(f"{device.info.name} is {device.target}, which lacks some of the recorded kinds of tcgen05.mma")
        device.strict = True
        for rows in recordings:
            count = count_exact(device, rows)
            print(f"{count:5} of {len(rows.d):5}  {rows.name}", flush=True)
            exact, total = exact + count, total + len(rows.d)
        print(f"{exact:5} of {total:5}  rows are bit-exact on {device.info.name}")
    return 0 if 0 < exact == total else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (KernelFault, UnusableEnvironment, ValueError) as error:
        sys.exit(str(error))
