"""The forms of the arithmetic, loads and stores that Hopper lacks: the instruction, and then each modifier of it."""

import re

from blackwell_cts.model.machine.lanes import ALL_LANES
from blackwell_cts.model.ptx.syntax import SINK
from blackwell_cts.scalar_instructions import SCALAR_INSTRUCTIONS

# The opcodes, the form's name, and the number of operands if only that tells it from Hopper's. The first match counts,
# so the rows before the table's are for forms that witnesses show more finely or more coarsely than it lists them.
_INSTRUCTIONS = [
    (r"(min|max)\b.*\.f32", r"\1.f32 of three", 4),
    (r"redux\.sync\.(min|max).*\.f32", r"redux.sync.\1.f32", None),
    (r"ld\..*\bnc\b.*\.(v8|v4\..64)", "ld.nc 256-bit", None),
    (r"(ld|st)\b.*\.(v8|v4\..64)", r"\1 256-bit", None),
    (r"(st|red)\.async.*\.release", r"\1.async.release", None),
    *((row.opcodes, row.name, row.operands) for row in SCALAR_INSTRUCTIONS),
]

# What NVRTC makes of an ordinary copy of an aligned structure. Like the rest of its own code, that is no form.
_COMPILERS_OWN = re.compile(r"(ld|st)\.global(\.nc)?\.(v8\.b32|v4\.b64)")


def of(op):
    """For a decoded instruction, a function from the warp that executes it to its forms, or None if Hopper has it."""
    if _COMPILERS_OWN.fullmatch(op.opcode):
        return None
    for pattern, template, operands in _INSTRUCTIONS:
        if (match := re.match(pattern, op.opcode)) and operands in (None, len(op.operands)):
            return _forms(op, match.expand(template))
    return None


def _forms(op, name):
    features = [f".{modifier}" for modifier in op.opcode.split(".") if modifier not in re.split("[. ]", name)]
    if re.search("min|max", name) and ".abs" not in features:
        features.append("signed")
    if any(SINK in op.items(operand) for operand in op.operands):
        features.append("with a sink")
    forms = [name, *(f"{name} {feature}" for feature in features)]

    def executed(warp):
        is_partial = op.member_mask and (warp.pick(op.member_mask(warp)) != ALL_LANES).any()
        return [*forms, f"{name} in part of a warp"] if is_partial else forms

    return executed
