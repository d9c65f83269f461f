"""Sets of a grid's releases at .gpu scope, by number.

A flag keeps the set that was released there, and most sets differ little from an earlier one. They are trees that share
their unchanged branches, so that memory grows in step with the grid.
"""

from typing import Any, TypeAlias

_LEAF_SIZE = 1 << 10  # releases, as the bits of an int
_BRANCH_SHIFTS = (18, 14, 10)  # from the root down, a number's bits from here on choose a branch

_Node: TypeAlias = Any  # a leaf, or a dict of branches; never empty, and never changed


class ReleaseSet:
    __slots__ = ("_root",)

    def __init__(self, root: _Node = None) -> None:
        self._root = root

    @staticmethod
    def of(number: int) -> "ReleaseSet":
        node: _Node = 1 << number % _LEAF_SIZE
        for shift in reversed(_BRANCH_SHIFTS):
            node = {number >> shift: node}
        return ReleaseSet(node)

    def __bool__(self) -> bool:
        return self._root is not None

    def __contains__(self, number: int) -> bool:
        node = self._root
        for shift in _BRANCH_SHIFTS:
            node = node and node.get(number >> shift)
        return bool(node and node >> number % _LEAF_SIZE & 1)

    def __or__(self, other: "ReleaseSet") -> "ReleaseSet":
        root = _union(self._root, other._root)
        return self if root is self._root else other if root is other._root else ReleaseSet(root)


NO_RELEASES = ReleaseSet()


def _union(first: _Node, second: _Node) -> _Node:
    """The union of two trees. If one contains the other it is returned itself, so that branches stay shared."""
    if first is second or not (first and second):
        return first or second
    both = first | second
    if isinstance(first, dict):
        for key, branch in first.items():
            if branch is not both[key]:
                both[key] = _union(branch, both[key])
    return first if both == first else second if both == second else both
