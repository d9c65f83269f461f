"""Choosing single cases for `-m smoke`. A mark on a value of `cases` would take every combination that has it."""

import pytest


def smoke_cases(*ids):
    """A decorator that goes just above `cases`, and marks those of its cases that have these ids."""

    def mark(test):
        names, rows = test.pytestmark[-1].args
        if unknown := set(ids) - {row.id for row in rows}:
            raise ValueError(f"{test.__name__} has no case {min(unknown)}")
        rows = [
            pytest.param(*row.values, marks=[*row.marks, pytest.mark.smoke], id=row.id) if row.id in ids else row
            for row in rows
        ]
        test.pytestmark[-1] = pytest.mark.parametrize(names, rows).mark
        return test

    return mark
