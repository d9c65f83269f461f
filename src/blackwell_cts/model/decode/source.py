"""The source location of an instruction, as findings show it."""

import functools
import itertools
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath
from typing import TypeAlias

from blackwell_cts.device.names import cpp_name
from blackwell_cts.model.ptx.syntax import Statement
from blackwell_cts.paths import KERNELS

Line: TypeAlias = tuple[str, int]  # a path and a line number

_NO_FILE = "ptx"  # stands for the PTX itself, where it has no line information
_GIVEN_AS_TEXT = "source.cu"
_ASM = re.compile(r"\b(?:__)?asm(?:__)?\b")
_COMMENT_OR_TEMPLATE = re.compile(r"//[^\n]*|/\*.*?\*/|<[^<>(){};]*>", re.DOTALL)
_DECLARED_NAME = re.compile(r"[\s*&](\w+)\s*(?:\[.*|=.*)?$", re.DOTALL)
_LONGEST_ASM = 200  # lines
_LONGEST_QUOTE = 160


class Sources:
    """The source files of one kernel."""

    def __init__(self, files: dict[int, str], text: str | None, statements: list[Statement]) -> None:
        self._files = files = {index: os.path.normpath(path) for index, path in files.items()}
        self._statements = statements
        self._texts: dict[str, list[str]] = {}
        if text is not None:
            self._texts = {path: text.split("\n") for path in files.values() if PurePath(path).name == _GIVEN_AS_TEXT}

    def lines(self, statement: Statement) -> tuple[Line, ...]:
        """The lines that lead to a statement, outermost first."""
        chain = [line for last in (*statement.called_from[::-1], statement.source) if last for line in last.line.path]
        known = tuple((self._files.get(line.file, "?"), line.line) for line in chain if line.line)
        return known or ((_NO_FILE, statement.ptx_line),)

    def own_line(self, lines: tuple[Line, ...]) -> Line:
        """The innermost line that is in the kernel's own folder, and is not a wrapper's inline assembly."""
        outermost, *inner = lines[1:] if len(lines) > 1 and lines[0] == self._trampoline else lines
        folder = PurePath(outermost[0]).parent
        own = [line for line in inner if PurePath(line[0]).parent == folder != KERNELS / "include"]
        return next((line for line in reversed(own) if not _ASM.search(self.quote(line))), outermost)

    def name(self, line: Line) -> str:
        """`file:line`, with as much of the path as tells the file from the kernel's others."""
        parts, others = PurePath(line[0]).parts, [PurePath(it).parts for it in self._files.values() if it != line[0]]
        depth = next((n for n in range(1, len(parts)) if all(it[-n:] != parts[-n:] for it in others)), len(parts))
        return f"{PurePath(*parts[-depth:])}:{line[1]}"

    def quote(self, line: Line, opcode: str = "") -> str:
        """The text of a line. For inline assembly of several lines, this is the line that has the opcode."""
        path, number = line
        text = self._text(path)
        if number > len(text):
            return ""
        if _ASM.search(text[number - 1]):
            return _quote_of_asm(text[number - 1 :][:_LONGEST_ASM], opcode)[:_LONGEST_QUOTE]
        return text[number - 1].strip()[:_LONGEST_QUOTE]

    def parameter_names(self, symbol: str, count: int) -> list[str]:
        """The parameters' names in the kernel's C++ source. Empty unless exactly one definition has `count` of them."""
        function = cpp_name(symbol).partition("<")[0].rpartition("::")[2]
        text, replaced = "\n".join(self._text(self.lines(self._statements[0])[0][0])), 1
        while replaced:
            text, replaced = _COMMENT_OR_TEMPLATE.subn(" ", text)
        lists = (it.split(",") for it in re.findall(rf"\b{re.escape(function)}\s*\(([^()]*)\)\s*{{", text))
        if len(fitting := [parameters for parameters in lists if len(parameters) == count]) != 1:
            return []
        return [found[1] if (found := _DECLARED_NAME.search(parameter.strip())) else "" for parameter in fitting[0]]

    def _text(self, path: str) -> list[str]:
        if path not in self._texts:
            self._texts[path] = _read_lines(path)
        return self._texts[path]

    @functools.cached_property
    def _trampoline(self) -> Line | None:
        """The line of a kernel that only calls the real one, as CUTLASS's do."""
        chains = [self.lines(statement) for statement in self._statements]
        ((line, count),) = Counter(chain[0] for chain in chains).most_common(1)
        return line if count > 0.9 * len(chains) else None


def _quote_of_asm(lines: list[str], opcode: str) -> str:
    """The text to quote from the statement of inline assembly that `lines` start with."""
    for line in lines if opcode else ():
        if opcode in line:
            return line.strip()
        if line.rstrip().endswith(");"):
            break
    return "".join(line.strip() for line in lines[: 2 if lines[0].rstrip().endswith("(") else 1])


def _read_lines(path: str) -> list[str]:
    try:
        with open(path, errors="replace") as file:
            return file.read().split("\n") if path != _NO_FILE else []
    except OSError:
        return []


@dataclass(eq=False)
class Origin:
    """One statement's place in its sources."""

    sources: Sources
    statement: Statement

    @functools.cached_property
    def lines(self) -> tuple[Line, ...]:
        return self.sources.lines(self.statement)

    @property
    def place(self) -> str:
        return self.sources.name(self.sources.own_line(self.lines))

    def __str__(self) -> str:
        """The call chain, cut to its outermost line, the author's, a neighbour and the innermost; then a quote."""
        lines, own = self.lines, self.sources.own_line(self.lines)
        at = lines.index(own)
        shown = sorted({0, at - 1 if at else min(1, len(lines) - 1), at, len(lines) - 1})
        is_guess = self.statement.source and self.statement.source.line.is_guess
        chain = self.sources.name(lines[0]) + (" (probably)" if is_guess else "")
        for before, index in itertools.pairwise(shown):
            chain += f"{' > ...' if index > before + 1 else ''} > {self.sources.name(lines[index])}"
        quote = self.sources.quote(own, self.statement.opcode)
        return f"{chain} ({self.statement.opcode})" + (f"\n  | {quote}" if quote else "")
