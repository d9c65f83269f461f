"""The forms that each stored witness executes. The `compilers` family fails on the model if they are out of date.

python -m tools.grades.witnessed [NAME_PART ...]
"""

import functools
import json
import sys
from pathlib import Path

from blackwell_cts import open_device
from conformance.compilers.witnesses import NAMES, Witness

from .trace import tracing

FILE = Path(__file__).with_suffix(".json")


@functools.cache
def stored():
    return json.loads(FILE.read_text())


def traced(name):
    witness = Witness(name)
    with open_device(f"model:{witness.target}") as device, tracing(device) as executed:
        witness.run(device)
    return sorted(executed.graded)


if __name__ == "__main__":
    chosen = [name for name in NAMES if any(part in name for part in sys.argv[1:] or [""])]
    forms = {name: traced(name) if name in chosen else stored()[name] for name in NAMES}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in forms.items())
    FILE.write_text(f"{{\n{lines}\n}}\n")
