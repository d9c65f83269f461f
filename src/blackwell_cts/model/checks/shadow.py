"""For each cell of a memory, the accesses that a new one could still conflict with."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes, dependent_grids, hazards, lane_rules, memory_rules
from blackwell_cts.model.checks.access import Access, Unit, Verdict
from blackwell_cts.model.checks.findings import Cause
from blackwell_cts.model.checks.history import EMPTY, History, Superseded, extended

_FIRST_COMPACTION = 4096
_COARSEST = 128  # cells in a granule, at first
_WRITES = operator.attrgetter("writes")


class Shadow:
    """Cells that were accessed together share one history, so a check costs one step for each distinct history.

    Histories are kept for granules, each as many cells as the narrowest access so far.
    """

    def __init__(self, space: str, cells: int, name_cell: Callable[[int], str], first: int = 0) -> None:
        """`first` is the generic address of the first cell."""
        self.space = space
        self.name_cell = name_cell
        self.addresses = range(first, first + cells)
        self.granule = _COARSEST
        self.history_of = np.zeros(cells // _COARSEST, np.int32)  # for each granule, an index into `histories`
        self.histories: list[History] = [EMPTY]
        self.successor = np.zeros(_FIRST_COMPACTION, np.int32)  # scratch: what each history becomes

    def record(self, access: Access, rows: Array, width: int, unchanged: Callable[[], Array] | None = None) -> None:
        """Check and note an access to some rows of the memory, taken as a table `width` cells wide.

        `unchanged` marks the cells that a write leaves as they were: several threads may store one value.
        """
        if len(self.histories) >= len(self.successor):
            self._compact()
        table = self._table(width)
        before = table.take(rows, axis=0)
        distinct = distinct_values(before.ravel())
        needs_a_value = self.space == "shared" and access.reads
        if distinct == {0} and not needs_a_value:  # most cells are reached only once
            table[rows] = len(self.histories)
            self.histories.append(((access,), None))
            return
        new_histories: dict[History, int] = {}
        superseded = Superseded(access)
        for old in distinct:
            recent, older = self.histories[old]
            suspects = recent
            if older and older.could_conflict(access):
                suspects, older = (*recent, *older), None
            cells = functools.partial(self._cells, rows, width, before, old)
            if not access.writes:
                suspects = tuple(filter(_WRITES, suspects))
            for earlier in suspects:
                if cause := self._conflict(earlier, access, recent, cells):
                    is_rewrite = unchanged and earlier.writes and earlier.unit is Unit.THREAD
                    if not (is_rewrite and unchanged and unchanged()[_had_history(before, old, width)].all()):
                        self._report(cause, earlier, access, cells)
            if needs_a_value and not any(map(_WRITES, suspects)):
                access.warp.report(causes.SMEM_UNWRITTEN, functools.partial(self._describe_unwritten, cells))
            history = extended(recent, older, superseded, self.space)
            self.successor[old] = new_histories.setdefault(history, len(self.histories) + len(new_histories))
        self.histories += new_histories
        table[rows] = self.successor[before] if len(new_histories) > 1 else len(self.histories) - 1

    def accesses(self, rows: Array, width: int = 1) -> list[Access]:
        """The recent accesses to some rows, which are given as for `record`."""
        cells = np.add.outer(rows * width, np.arange(0, width, self.granule))
        indices = np.unique(self.history_of[cells // self.granule])
        return list(dict.fromkeys(access for index in indices for access in self.histories[index][0]))

    def forget(self, rows: Array, width: int) -> None:
        self._table(width)[rows] = 0

    def _table(self, width: int) -> Array:
        """`history_of`, with an element or a row for each `width` cells. Wider granules are split first."""
        if width < self.granule:
            parts, self.granule = self.granule // width, width
            is_empty = len(self.histories) == 1  # and zeros take no memory until they are touched
            self.history_of = (
                np.zeros(parts * len(self.history_of), np.int32) if is_empty else self.history_of.repeat(parts)
            )
        return self.history_of if width == self.granule else self.history_of.reshape(-1, width // self.granule)

    def _conflict(self, earlier: Access, later: Access, recent: tuple[Access, ...], cells: lane_rules.Cells) -> Verdict:
        if dependent_grids.may_be_stale(earlier, later):
            return causes.NON_COHERENT_LOAD
        if dependent_grids.primary_has_ended(earlier, later):
            return None
        cause = hazards.conflict(earlier, later, self.space)
        if self.space != "tmem" and (not cause or cause.is_warning):
            cause = lane_rules.conflict(earlier, later, cells) or cause
        elif cause and earlier.strong and earlier.writes and cause.kind == "race":
            since = recent[recent.index(earlier) + 1 :] if earlier in recent else recent
            if any(hazards.observes(read, earlier) and read.precedes(later.warp) for read in since):
                return None
        if cause and cause.kind == "race" and memory_rules.cas_checks_its_first_guess(earlier, later):
            return causes.PLAIN_LOAD_BEFORE_CAS
        if cause and cause.kind == "race" and memory_rules.store_the_same_elements(earlier, later):
            return causes.REPLICAS_DIFFER
        return cause

    def _report(self, cause: Cause, earlier: Access, later: Access, cells: lane_rules.Cells) -> None:
        text = functools.partial(self._describe, cause.kind, earlier, later, cells)
        read, write = (later, earlier) if earlier.writes else (earlier, later)
        if not cause.is_warning and read.find_excuse and (excuse := read.find_excuse(read, write, cells())):
            excuse.report_later(later.warp, cause, text, later.instruction, earlier.instruction)
        else:
            later.warp.report(cause, text, later.instruction, earlier.instruction)

    def _cells(self, rows: Array, width: int, before: Array, history: int) -> Array:
        """The addresses of the cells that had this history, in order."""
        which, within = np.nonzero(_had_history(before, history, width))
        addresses: Array = np.sort(rows[which] * width + within) + self.addresses.start
        return addresses

    def _describe(self, kind: str, earlier: Access, later: Access, cells: lane_rules.Cells) -> str:
        frees = self.space == "tmem" and later.unit is Unit.THREAD
        verb = "frees" if frees else "writes" if later.writes else "reads"
        relation = "with no fence after" if kind.endswith("fence") else "but nothing orders that after the end of"
        return f"{verb} {self.name_cell(int(cells()[0]))}, {relation} the\n{earlier}"

    def _describe_unwritten(self, cells: lane_rules.Cells) -> str:
        return f"reads {self.name_cell(int(cells()[0]))}, which nothing has written"

    def _compact(self) -> None:
        is_used = np.zeros(len(self.histories), bool)
        is_used[0] = is_used[self.history_of] = True  # the empty history stays first
        self.history_of = (np.cumsum(is_used, dtype=np.int32) - 1)[self.history_of]
        self.histories = [self.histories[index] for index in np.flatnonzero(is_used)]
        self.successor = np.zeros(max(_FIRST_COMPACTION, 2 * len(self.histories)), np.int32)


def distinct_values(indices: Array) -> set[int]:
    raw = indices.tobytes()
    if raw.startswith(raw[indices.itemsize :]):  # each is the same as the next
        return {indices.item(0)}
    return {indices.item(-1), *indices[:-1][indices[1:] != indices[:-1]].tolist()}


def _had_history(before: Array, history: int, width: int) -> Array:
    """For each cell of each row of `width` cells, whether its granule had this history."""
    granules: Array = (before == history).reshape(len(before), -1)
    return granules.repeat(width // granules.shape[1], axis=1)
