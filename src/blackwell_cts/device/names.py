"""Finding a kernel's symbol from its C++ name."""

import ctypes
import functools
import re
from collections.abc import Iterable

_CAST_OR_SUFFIX = re.compile(r"\([\w: ]+\)(?=-?\d)|(?<=\d)(?:ull|ll|ul|u|l)\b")


@functools.cache
def cpp_name(symbol: str) -> str:
    """`gemm<128>` for the symbol of `void gemm<128u>(float*)`. An unmangled symbol stays as it is."""
    runtime = ctypes.CDLL("libstdc++.so.6")
    demangle = runtime["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    if not symbol.startswith("_Z") or not (text := demangle(symbol.encode(), None, None, None)):
        return symbol
    declaration = ctypes.string_at(text).decode().replace("(anonymous namespace)::", "")
    runtime.free(ctypes.c_void_p(text))
    return _CAST_OR_SUFFIX.sub("", _without_parameters(declaration).removeprefix("void "))


def symbols_named(name: str, symbols: Iterable[str]) -> list[str]:
    """The symbols with this C++ name. Spaces, leading namespaces and the suffixes of integers do not matter."""
    wanted = _plain(name)
    spelled = {symbol: _plain(cpp_name(symbol)) for symbol in symbols}
    exact = [symbol for symbol, text in spelled.items() if text == wanted]
    return exact or [symbol for symbol, text in spelled.items() if text.endswith(f"::{wanted}")]


def instances_of(name: str, symbols: Iterable[str]) -> list[str]:
    """The symbols of a template's instances, given no arguments or only the first ones: `gemm` or `gemm<128>`."""
    wanted = _plain(name)
    start = re.escape(f"{wanted[:-1]}," if wanted.endswith(">") else f"{wanted}<")
    return [symbol for symbol in symbols if re.match(rf"(?:\w+::)*{start}", _plain(cpp_name(symbol)))]


def _plain(name: str) -> str:
    return _CAST_OR_SUFFIX.sub("", name).replace(" ", "")


def _without_parameters(declaration: str) -> str:
    depth = 0
    for index in reversed(range(len(declaration))):
        depth += (declaration[index] == ")") - (declaration[index] == "(")
        if not depth:
            return declaration[:index]
    return declaration
