"""Leaves out those of the suite's cases that are sure to be deselected, before pytest builds an item for each.

It only saves time: `selection.py` decides about whatever gets through.
"""

import inspect
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import pytest
from _pytest.mark.expression import Expression

from blackwell_cts.device import DeviceInfo
from blackwell_cts.plugin.left_out import LEFT_OUT
from blackwell_cts.plugin.traits import PLAIN_MARKERS, lacking, markers_in, needs_of, path_in_suite

Row: TypeAlias = Any  # what `pytest.param` gives


class _Bunch:
    """The cases of one test that have the same marks: each takes a row from each of the groups."""

    def __init__(self, groups: Sequence[list[Row]], marks: list[pytest.Mark]) -> None:
        self.groups = groups
        self.marks = marks
        self.markers = {mark.name for mark in marks}


class Sieve:
    def __init__(self, config: pytest.Config, devices: Sequence[DeviceInfo]) -> None:
        self._devices = devices
        self._left_out = config.stash[LEFT_OUT]
        self._expression = Expression.compile(config.option.markexpr) if config.option.markexpr else None
        # A case counts as held back only if every other filter lets it by.
        self._may_hold_back = not (config.option.keyword or config.option.deselect)
        self._narrowed: dict[object, dict[int, pytest.Mark]] = {}  # for a test, what replaces each of its `cases`

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str, obj: object) -> list[Any] | None:
        if not (name.startswith("test_") and inspect.isfunction(obj) and path_in_suite(collector.path)):
            return None
        own_marks = getattr(obj, "pytestmark", [])
        marks = [*collector.iter_markers(), *own_marks]
        tables = [mark for mark in marks if mark.name == "parametrize"]
        is_plain = all(_has_lasting_ids(table) and any(table is mark for mark in own_marks) for table in tables)
        if not is_plain or "device" not in inspect.signature(obj).parameters:
            return None
        if (kept := self._sift(marks, [table.args[1] for table in tables])) is None:
            return []
        self._narrowed[obj] = {
            id(table): pytest.mark.parametrize(table.args[0], rows).mark
            for table, rows in zip(tables, kept, strict=True)
        }
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        narrowed, marks = self._narrowed.pop(metafunc.function, {}), metafunc.definition.own_markers
        marks[:] = [narrowed.get(id(mark), mark) for mark in marks]

    def _sift(self, marks: list[pytest.Mark], tables: list[list[Row]]) -> list[list[Row]] | None:
        """The rows of each table that some wanted case takes, or None if no case is wanted. Counts the cases lost."""
        bunches = [
            _Bunch(groups, [*marks, *(mark for rows in groups for mark in rows[0].marks)])
            for groups in itertools.product(*map(_grouped_by_marks, tables))
        ]
        wanted = [bunch for bunch in bunches if not (self._is_unmarked(bunch) or self._is_held_back(bunch))]
        kept = {id(row) for bunch in wanted for rows in bunch.groups for row in rows}
        for bunch in bunches:
            if not wanted or any(id(rows[0]) not in kept for rows in bunch.groups):
                self._count(bunch)
        return [[row for row in rows if id(row) in kept] for rows in tables] if wanted else None

    def _is_unmarked(self, bunch: _Bunch) -> bool:
        """Whether -m deselects it."""
        return bool(self._expression and not self._expression.evaluate(lambda name, /, **_: name in bunch.markers))

    def _is_held_back(self, bunch: _Bunch) -> bool:
        return self._may_hold_back and all(
            self._left_out.missing_options(each, bunch.markers) for each in self._devices
        )

    def _count(self, bunch: _Bunch) -> None:
        cases, is_unmarked = math.prod(map(len, bunch.groups)), self._is_unmarked(bunch)
        for device in self._devices:
            if is_unmarked:
                self._left_out.count_deselected(device, bunch.markers, cases)
            else:
                self._left_out.count_held_back(device, bunch.markers, lacking(device, needs_of(bunch.marks)), cases)


def can_sift(config: pytest.Config) -> bool:
    """Not if a case is named, since pytest must find it, nor if -m asks more than the source's marks can tell."""
    text = config.option.markexpr
    if any("::" in argument for argument in config.args) or "=" in text or set(markers_in(text)) - PLAIN_MARKERS:
        return False
    try:
        Expression.compile(text)
    except SyntaxError:  # pytest will explain it
        return False
    return True


def _grouped_by_marks(rows: list[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(id, row.marks))].append(row)
    return list(groups.values())


def _has_lasting_ids(parametrize: pytest.Mark) -> bool:
    """pytest numbers the rows that have no id or a repeated one, so their ids depend on the other rows."""
    if parametrize.kwargs or len(parametrize.args) != 2 or not isinstance(rows := parametrize.args[1], list):
        return False
    return 0 < len({row.id for row in rows if isinstance(getattr(row, "id", None), str)}) == len(rows)
