"""The shadow of global memory for one launch, made a page at a time as the launch reaches it."""

from collections.abc import Callable

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.access import GENERIC_PROXY, Access
from blackwell_cts.model.checks.shadow import Shadow, distinct_values

_PAGE = 1 << 18  # bytes; a buffer starts on a page


class GlobalShadow:
    name_byte: Callable[[int, range], str]  # given its address and its buffer's; the running grid sets this

    def __init__(self) -> None:
        self._pages: dict[int, Shadow] = {}  # by address
        self._written: set[int] = set()

    def record(
        self, access: Access, buffer: range, rows: Array, width: int, unchanged: Callable[[], Array] | None
    ) -> None:
        """As `Shadow.record`, for rows of the buffer at these addresses."""
        per_page = _PAGE // width
        first, last = rows.item(rows.argmin()) // per_page, rows.item(rows.argmax()) // per_page
        if first == last:
            self._page(buffer, first, access).record(
                access, rows - first * per_page if first else rows, width, unchanged
            )
            return
        pages = rows // per_page
        for page in distinct_values(pages):
            shadow, here = self._page(buffer, page, access), pages == page
            shadow.record(access, rows[here] - page * per_page, width, unchanged and _rows(unchanged, here))

    def accesses(self, address: int, size: int) -> list[Access]:
        """The running grid's recent accesses to these bytes."""
        found: list[Access] = []
        for start in range(address - address % _PAGE, address + size, _PAGE):
            if page := self._pages.get(start):
                found += page.accesses(np.arange(max(address - start, 0), min(address + size - start, _PAGE)))
        return [access for access in found if not access.warp.exports.is_of_primary]

    def written_pages(self) -> list[range]:
        """The addresses of each page that threads have written to."""
        return [self._pages[start].addresses for start in self._written]

    def _page(self, buffer: range, index: int, access: Access) -> Shadow:
        start = buffer.start + index * _PAGE
        if start not in self._pages:
            size = min(_PAGE, buffer.stop - start)
            self._pages[start] = Shadow("global", size, lambda at: self.name_byte(at, buffer), start)
        if access.writes and access.unit in GENERIC_PROXY:
            self._written.add(start)
        return self._pages[start]


def _rows(table: Callable[[], Array], which: Array) -> Callable[[], Array]:
    return lambda: table()[which]
