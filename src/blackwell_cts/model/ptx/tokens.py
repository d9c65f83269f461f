"""PTX text as tokens, without its comments and debugging sections."""

import functools
import re

_INLINE_ASM = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"\.loc\s.*")
_STRING_OR_IGNORED = re.compile(
    r""" "[^"\n]*" | //[^\n]* | /\*.*?\*/ | \.(?<![\w$]\.)section\b[^{]*\{[^}]*\} """, re.VERBOSE | re.DOTALL
)
_TOKEN = re.compile(
    r"""\.loc(?:\s+\d+){3} (?:\s*,.*?\binlined_at(?:\s+\d+){3})?
      | "[^"\n]*" | \d+(?:\.\d*)?[eE][-+]?\d+ | \d+\.\d*
      | [\w$%](?:[\w$.]+|::)* | \.(?:\w+|::)+ | << | >> | \S """,
    re.VERBOSE,
)


def tokenise(text: str) -> tuple[list[str], list[int]]:
    """The tokens, and the line that each is on. A whole .loc directive is one token."""
    # Some compilers count each line of inline assembly as a further line of the source, which it need not be.
    text = _INLINE_ASM.sub(lambda found: _LOCATION.sub("", found[0]), text)
    tokens: list[str] = []
    lines: list[int] = []
    for number, line in enumerate(_STRING_OR_IGNORED.sub(_blanked, text).rstrip().split("\n"), 1):
        if line:
            tokens += (found := _tokens_of(line))
            lines += [number] * len(found)
    return tokens, lines


def _blanked(found: re.Match[str]) -> str:
    return found[0] if found[0][0] == '"' else "\n" * found[0].count("\n") or " "


@functools.lru_cache(maxsize=1 << 14)
def _tokens_of(line: str) -> tuple[str, ...]:
    """Most lines recur, within a module and among the builds of one kernel."""
    return tuple(_TOKEN.findall(line))
