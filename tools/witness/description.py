"""What the generators share: a witness is PTX, and JSON that says how to launch it and what it must compute."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

PTX = Path(__file__).parents[2] / "tests/conformance/compilers/ptx"
SOURCES = Path(__file__).with_name("sources")

FP32_SUM = 2e-5  # tolerances, relative to the largest expected magnitude
TF32_INPUTS = 3e-3
NARROW_OUTPUT = 1e-2

ITEM_BYTES = {"bf16": 2, "fp16": 2, "fp32": 4, "fp8e4nv": 1, "fp8e5": 1, "u8": 1, "i8": 1, "i32": 4}


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    init: str = "normal"

    def describe(self):
        return {"shape": self.shape, "dtype": self.dtype, "init": self.init}


def zeros(dtype, *shape):
    return Tensor(dtype, shape, "zeros")


def write(name, ptx, shows, description):
    """Store a witness, if its PTX matches `shows`: a compiler may silently choose another instruction."""
    if not re.search(shows, ptx):
        raise ValueError(f"{name} has no {shows}")
    code = (re.sub(r"\s*//.*", "", line).rstrip() for line in ptx.splitlines())
    (PTX / f"{name}.ptx").write_text("".join(f"{line}\n" for line in code if line))
    fields = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in description.items())
    (PTX / f"{name}.json").write_text(f"{{\n{fields}\n}}\n")
