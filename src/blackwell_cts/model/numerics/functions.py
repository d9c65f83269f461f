"""Composing functions of arrays. Instructions of one form share the result."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]  # from arrays to an array


@functools.lru_cache(maxsize=1024)
def then(first: Function, second: Function) -> Function:
    return lambda *operands: second(first(*operands))


@functools.lru_cache(maxsize=1024)
def on_each(prepare: Function, function: Function) -> Function:
    return lambda *operands: function(*map(prepare, operands))
