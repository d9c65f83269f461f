"""One instruction of the ledger.

Its statements are PTX, in which `<a|b|>` is any one of a, b and nothing. Their registers are named by width: `p` is a
predicate, and `b`, `h`, `r` and `d` have 8, 16, 32 and 64 bits, and `q` 128. `4r` is short for `{r, r, r, r}`.
A combination that no target takes is harmless, and the statements need not have every legal one.
"""

import functools
import re
from dataclasses import dataclass, field

SEVERAL_GPUS = "needs several GPUs"
NO_EFFECT = "has no observable effect"
ITSELF = ""  # among an instruction's modifiers, for the instruction with any of them


@dataclass(frozen=True)
class Entry:
    name: str  # an opcode that has all of these parts is this instruction, unless it has all of a longer name
    patterns: list[str]
    excused: dict[str, tuple[str, str]] = field(default_factory=dict)  # by modifier: one of the two reasons, and how
    operands: int | None = None  # if only their number tells it from an older instruction

    @property
    def title(self):
        return f"{self.name}, {self.operands - 1} inputs" if self.operands else self.name

    @functools.cached_property
    def statements(self):
        return [_with_vectors(statement) for pattern in self.patterns for statement in _choices(pattern)]

    @functools.cached_property
    def modifiers(self):
        return list(dict.fromkeys(part for each in self.statements for part in self.modifiers_in(self.opcode(each))))

    def opcode(self, statement):
        """The opcode of a statement or, if the entry is a special register, the register's name."""
        return statement.split()[-1 if self.name.startswith("%") else 0]

    def modifiers_in(self, opcode):
        return [ITSELF, *(part for part in opcode.split(".") if part not in self.name.split("."))]

    def form(self, modifier):
        """The name of one modifier of this instruction in the stored files."""
        return f"{self.title} .{modifier}" if modifier else self.title

    def excuse(self, modifier):
        return self.excused.get(modifier) or self.excused.get(ITSELF)


def entry(name, *patterns, **options):
    """Make an entry. The name is put in front of each pattern that starts with a modifier, a choice or a space."""
    return Entry(name, [name + each if each[0] in ".< " else each for each in patterns or [" "]], **options)


def _choices(pattern):
    if not (choice := re.search(r"<([^<>]*)>", pattern)):
        return [pattern]
    options = (pattern[: choice.start()] + option + pattern[choice.end() :] for option in choice[1].split("|"))
    return list(dict.fromkeys(statement for each in options for statement in _choices(each)))


def _with_vectors(statement):
    return re.sub(r"(?<=[ ,])(\d+)([hrd])\b", lambda m: "{" + ", ".join([m[2]] * int(m[1])) + "}", statement)
