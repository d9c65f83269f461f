"""Which targets take each form, by asking the assembler. To store its answers, with the newest one:

python -m tools.ledger.assembled
"""

import functools
import json
import re
from pathlib import Path

from blackwell_cts import CompileError
from blackwell_cts.arch import TARGETS
from blackwell_cts.device import compiler

from .instructions import ENTRIES

FILE = Path(__file__).with_suffix(".json")
_REGISTERS = ".reg .pred p; .reg .b8 b; .reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .b128 q;"
_REFUSED_EVERYWHERE = "add.b32 r"  # so that the assembler always stops at its list of errors


@functools.cache
def stored():
    """The targets of each form."""
    return {form: targets.split() for form, targets in json.loads(FILE.read_text()).items()}


def accepted(statements, target):
    version = re.search(r"\.version \S+", compiler.compile_cuda("", target).ptx)[0]
    heading = f"{version}\n.target {target}\n.address_size 64\n.entry ledger() {{ {_REGISTERS}\n"
    try:
        compiler.assemble_ptx(heading + ";\n".join([*statements, _REFUSED_EVERYWHERE, "}"]), target)
    except CompileError as error:
        log = str(error)
    first_line = heading.count("\n") + 1
    refused = {int(line) - first_line for line in re.findall(r"line (\d+); error", log)}
    assert len(statements) in refused, f"the assembler stopped early: {log[-300:]}"
    return {statement for index, statement in enumerate(statements) if index not in refused}


def asked():
    statements = [statement for entry in ENTRIES for statement in entry.statements]
    targets = {entry.form(modifier): [] for entry in ENTRIES for modifier in entry.modifiers}
    for target in TARGETS:
        taken = accepted(statements, target)
        for entry in ENTRIES:
            opcodes = {entry.opcode(statement) for statement in taken.intersection(entry.statements)}
            for modifier in {modifier for opcode in opcodes for modifier in entry.modifiers_in(opcode)}:
                targets[entry.form(modifier)].append(target)
    return targets


if __name__ == "__main__":
    FILE.write_text(json.dumps({form: " ".join(targets) for form, targets in asked().items()}, indent=0) + "\n")
