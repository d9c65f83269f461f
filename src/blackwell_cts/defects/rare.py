"""Defects that flip one bit of a result now and then, in one lane of one sub-partition (quarter) of one SM.

Many can share a run, each on its own SM, at about the cost of one. On entry, each thread loads its SM's row of a table.
Sites that the same defects can strike form a group, and the row says which groups are this SM's. A site then takes
one to eight instructions, however many defects there are, and every SM runs them all.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from blackwell_cts.defects.sites import Site, sites_of
from blackwell_cts.defects.statements import Edit, Register, edited, functions_of
from blackwell_cts.defects.triggers import Trigger

_AND_XOR, _XOR_AND = "0x6A", "0x28"  # lop3's tables for (a & b) ^ c and (a ^ b) & c
_MULTIPLIER = "0x915F77F5"  # of a generator modulo 2**32, whose state is odd
_HALVES = "{planted_low, planted_high}"
_NO_PLACE = 128
_SITES_IN_A_BLOCK = 64


@dataclass(frozen=True)
class Rare:
    instructions: str  # matches the start of an opcode
    trigger: Trigger
    sm: int
    quarter: int  # %warpid % 4
    lane: int
    bit: int  # modulo the result's width

    def __post_init__(self) -> None:
        if not (self.sm >= 0 and 0 <= self.quarter < 4 and 0 <= self.lane < 32 and 0 <= self.bit < 64):
            raise ValueError(f"there is no bit {self.bit} in lane {self.lane}, quarter {self.quarter}, SM {self.sm}")

    def can_strike(self, opcodes: Sequence[str], before: str) -> bool:
        return any(re.match(self.instructions, each) for each in opcodes) and bool(re.match(self.trigger.after, before))

    def row(self) -> dict[str, int]:
        trigger = self.trigger
        return {
            "place": 32 * self.quarter + self.lane,
            "threshold": 2 ** (32 - trigger.rarity) - 1,
            **{name: getattr(trigger, name) for name in ("first", "second", "result", "mask", "value")},
            "bit": self.bit,
        }


Group: TypeAlias = tuple[Rare, ...]


@dataclass(frozen=True)
class RareDefects:
    defects: tuple[Rare, ...]
    needs: str | None = None
    hangs = False

    def __post_init__(self) -> None:
        if len({defect.sm for defect in self.defects}) < len(self.defects):
            raise ValueError("each defect needs an SM of its own")

    def planted_in(self, ptx: str) -> str:
        functions, groups, edits, bodies = functions_of(ptx), _Groups(self.defects), [], []
        for function in functions:
            struck = [(site, group) for site in sites_of(function.statements) if (group := groups.of(site))]
            for count, (site, group) in enumerate(struck, 1):
                code = _with_test(site, group, groups.numbers[group])
                edits.append(site.statement.replaced_by(code if count % _SITES_IN_A_BLOCK else code + _split(count)))
            bodies += [function.body] if struck else []
        if not edits:
            return ptx
        rows = {defect.sm: defect.row() | groups.words_of(defect) for defect in self.defects}
        prologue = _prologue(list(rows[max(rows)]), max(rows) + 1, len(groups.numbers))
        edits += [Edit(body, body, prologue) for body in bodies]
        return edited(ptx, [Edit(functions[0].head, functions[0].head, _table(rows)), *edits])


class _Groups:
    """The groups of one module, numbered as they are met."""

    def __init__(self, defects: Sequence[Rare]) -> None:
        self.numbers: dict[Group, int] = {}
        self._defects = defects
        self._known: dict[tuple[tuple[str, ...], str], Group] = {}

    def of(self, site: Site) -> Group:
        if (key := (site.opcodes, site.statement.before)) not in self._known:
            self._known[key] = group = tuple(defect for defect in self._defects if defect.can_strike(*key))
            if group:
                self.numbers.setdefault(group, len(self.numbers))
        return self._known[key]

    def words_of(self, defect: Rare) -> dict[str, int]:
        """A bit for each group that has the defect."""
        bits = sum(1 << number for group, number in self.numbers.items() if defect in group)
        return {f"groups{first // 32}": bits >> first & 0xFFFFFFFF for first in range(0, len(self.numbers), 32)}


def _table(rows: dict[int, dict[str, int]]) -> str:
    """The PTX of the table, with a row for each SM. Every SM with a higher %smid uses the last row."""
    sound = dict.fromkeys(rows[max(rows)], 0) | {"place": _NO_PLACE}
    words = [str(word) for sm in range(max(rows) + 2) for word in rows.get(sm, sound).values()]
    return (
        f".const .align 4 .u32 planted_table[{len(words)}] = {{{', '.join(words)}}};\n"
        ".global .align 4 .u32 planted_seeds;\n"
    )


def _prologue(fields: Sequence[str], last_row: int, groups: int) -> str:
    loads = (
        f".reg .b32 planted_{name}; ld.const.u32 planted_{name}, [planted_row + {4 * index}];"
        for index, name in enumerate(fields)
    )
    group_tests = (
        f"and.b32 planted_word, planted_groups{number // 32}, {1 << number % 32};"
        f" setp.eq.or.u32 planted_sound{number}, planted_word, 0, planted_spared;"
        for number in range(groups)
    )
    newline = "\n  "
    return f"""
  .reg .b64 planted_row, planted_flip64; .reg .b32 planted_flip32, planted_flip_low, planted_flip_high;
  .reg .b16 planted_flip16; .reg .b32 planted_state, planted_word, planted_low, planted_high;
  .reg .pred planted_spared, planted_missed, planted_sound<{groups}>;
  mov.u32 planted_word, %smid; min.u32 planted_word, planted_word, {last_row};
  mov.u64 planted_row, planted_table; mad.wide.u32 planted_row, planted_word, {4 * len(fields)}, planted_row;
  {newline.join(loads)}
  shl.b64 planted_flip64, 1, planted_bit; mov.b64 {{planted_flip_low, planted_flip_high}}, planted_flip64;
  and.b32 planted_bit, planted_bit, 31; shl.b32 planted_flip32, 1, planted_bit;
  and.b32 planted_bit, planted_bit, 15; shl.b16 planted_flip16, 1, planted_bit;
  // Is this the lane?
  mov.u32 planted_word, %warpid; and.b32 planted_word, planted_word, 3;
  mov.u32 planted_state, %laneid; mad.lo.u32 planted_word, planted_word, 32, planted_state;
  setp.ne.u32 planted_spared, planted_word, planted_place;
  {newline.join(group_tests)}
  // Each thread that runs in it takes the next seed, and hashes it.
  @!planted_spared atom.global.add.u32 planted_state, [planted_seeds], 0x9E3779B9;
  add.u32 planted_state, planted_state, 0x9E3779B9;
  shr.u32 planted_word, planted_state, 16; xor.b32 planted_state, planted_state, planted_word;
  mul.lo.u32 planted_state, planted_state, 0x85EBCA6B;
  shr.u32 planted_word, planted_state, 13; xor.b32 planted_state, planted_state, planted_word;
  or.b32 planted_state, planted_state, 1;
"""


def _with_test(site: Site, group: Group, number: int) -> str:
    """The site's statement, with only those tests that some defect of its group needs.

    Each test passes on a predicate, which is true once anything has spared the result.
    """

    def is_needed(field: str) -> bool:
        return any(getattr(defect.trigger, field) for defect in group)

    code, by_operands = [], f"planted_sound{number}"
    if site.operands:  # before the statement, which may overwrite them
        for mask, operand in ("first", site.operands[0]), ("second", site.operands[-1]):
            if is_needed(mask):
                code.append(_pattern_test(operand, mask, by_operands, into="planted_missed"))
                by_operands = "planted_missed"
    wait, resume = site.waits
    code += [site.statement.text, wait]
    mask = "result" if site.operands else "mask"
    for result in site.results:
        spared = by_operands
        if is_needed("rarity"):
            code.append(f"mul.lo.u32 planted_state, planted_state, {_MULTIPLIER};")
            code.append(f"setp.gt.or.u32 planted_spared, planted_state, planted_threshold, {spared};")
            spared = "planted_spared"
        if is_needed(mask):
            code.append(_pattern_test(result, mask, spared, into="planted_spared"))
            spared = "planted_spared"
        code.append(_flip(result, spared))
    return " ".join([*code, resume])


def _split(unique: int) -> str:
    """A trap that is never taken ends a basic block. ptxas's time grows with the square of a block's length."""
    return f" setp.eq.u32 planted_spared, planted_place, {_NO_PLACE + unique}; @planted_spared trap;"


def _pattern_test(register: Register, mask: str, spared: str, into: str) -> str:
    unpack, word = "", register.name
    if register.bits == 16:
        unpack, word = f"mov.b32 planted_word, {{{word}, {word}}};", "planted_word"
    elif register.bits == 64:
        unpack, word = f"mov.b64 {_HALVES}, {word};", "planted_low" if mask == "second" else "planted_high"
    return f"{unpack} lop3.or.b32 planted_word|{into}, {word}, planted_value, planted_{mask}, {_XOR_AND}, {spared};"


def _flip(register: Register, spared: str) -> str:
    name, bits = register.name, register.bits
    if bits < 64:
        return f"@!{spared} xor.b{bits} {name}, {name}, planted_flip{bits};"
    # ptxas would make four instructions of a guarded xor.b64.
    return (
        f"mov.b64 {_HALVES}, {name}; selp.b32 planted_word, 0, -1, {spared};"
        f" lop3.b32 planted_low, planted_word, planted_flip_low, planted_low, {_AND_XOR};"
        f" lop3.b32 planted_high, planted_word, planted_flip_high, planted_high, {_AND_XOR};"
        f" mov.b64 {name}, {_HALVES};"
    )
