"""Chooses each xdist worker's next tests. docs/speed.md compares it with xdist's own schedulers.

A worker runs through one file, so that it compiles and loads few kernels. It is sent only a few tests ahead, so that an
idle worker can take over half of what it has left. Only so many workers may run a GPU's cases, since each holds a
context on it.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from blackwell_cts.run.facts import Plan, Planned

_AHEAD = 2  # a worker starts a test only once it has the next one, or has been told that there is none
_AHEAD_WHEN_QUICK = 5  # so that it seldom waits for the controller
_QUICK_SECONDS = 0.05
_MOST_IN_A_FAMILY = 4  # workers, while other families have files left: a family's files share kernels
_MOST_IN_THE_SCREEN = 3  # its cases take turns on the GPU, so more workers would only wait


@dataclass(eq=False)
class Batch:
    """Tests of one kind that have not been dealt, by their places in the collection."""

    kind: Planned
    tests: deque[int] = field(default_factory=deque)
    is_taken: bool = False
    seconds_each: float = 0.0  # a guess, from its worker's recent tests


class Dealer:
    def __init__(self, collection: Sequence[str], plan: Plan, most_contexts: dict[str, int]) -> None:
        self._collection = collection
        self._plan = plan
        self._most_contexts = most_contexts  # for each GPU
        self._workers_on: dict[str, set[Hashable]] = defaultdict(set)
        self._batches: list[Batch] = []
        self._batch_of: dict[Hashable, Batch] = {}
        self.add(range(len(collection)))
        # Each GPU of a node begins elsewhere, so that its workers do not wait for the compiles of another's.
        ordinal = int(next(iter(most_contexts), "gpu:0").removeprefix("gpu:"))
        start = len(self._batches) * (ordinal % 8) // 8
        self._batches = self._batches[start:] + self._batches[:start]

    @property
    def is_empty(self) -> bool:
        return not any(batch.tests for batch in self._batches)

    def add(self, tests: Iterable[int]) -> None:
        batches: dict[tuple[str, Planned], Batch] = {}
        for test in tests:
            node_id = self._collection[test]
            case = self._plan.cases.get(node_id, Planned())
            source = "" if case.exclusive else node_id.partition("[" if case.heavy else "::")[0]
            kind = case._replace(grade=case.grade if any(case.stage) else "", applies=True)
            batches.setdefault((source, kind), Batch(kind)).tests.append(test)
        self._batches += batches.values()

    def leave(self, worker: Hashable) -> None:
        if batch := self._batch_of.pop(worker, None):
            batch.is_taken = False
        for workers in self._workers_on.values():
            workers.discard(worker)

    def has_more_for(self, worker: Hashable) -> bool:
        return any(self._may_take(worker, batch) for batch in self._batches)

    def deal(self, worker: Hashable, queued: int, last_seconds: float | None, most: int | None = None) -> list[int]:
        """The tests to add to a worker's queue. `last_seconds` is the time of the one that it has just ended."""
        batch, tests = self._batch_of.get(worker), []
        if batch and last_seconds is not None:
            batch.seconds_each = (batch.seconds_each + last_seconds) / 2
        is_quick = last_seconds is not None and last_seconds < _QUICK_SECONDS
        wanted = most or (_AHEAD_WHEN_QUICK if is_quick else _AHEAD)
        for _ in range(wanted - queued if queued <= _AHEAD else 0):
            if not (batch := batch if batch and batch.tests else self._take_batch(worker)):
                break
            tests.append(batch.tests.popleft())
        return tests

    def _take_batch(self, worker: Hashable) -> Batch | None:
        self._batches = [batch for batch in self._batches if batch.tests]
        allowed = (batch for batch in self._batches if self._may_take(worker, batch))
        if not (batch := min(allowed, key=lambda batch: self._rank(worker, batch), default=None)):
            return None
        if batch.is_taken:
            later_half = [batch.tests.pop() for _ in range((len(batch.tests) + 1) // 2)]
            batch = Batch(batch.kind, deque(reversed(later_half)))
            self._batches.append(batch)
        batch.is_taken = True
        self._batch_of[worker] = batch
        self._workers_on[batch.kind.device].add(worker)
        return batch

    def _may_take(self, worker: Hashable, batch: Batch) -> bool:
        if not batch.tests or batch.kind.device not in self._most_contexts:
            return bool(batch.tests)
        if batch.kind.exclusive and batch.is_taken:  # a second worker would only wait for its turn
            return self._batch_of.get(worker) is batch
        workers = self._workers_on[batch.kind.device]
        return worker in workers or len(workers) < self._most_contexts[batch.kind.device]

    def _rank(self, worker: Hashable, batch: Batch) -> tuple[object, ...]:
        """A worker takes the batch for which this is least."""
        kind, workers = batch.kind, self._workers_on[batch.kind.device]
        in_family = sum(self._batch_of[other].kind.family == kind.family for other in workers - {worker})
        is_screen = kind.family == "screen"
        is_crowded = in_family >= (_MOST_IN_THE_SCREEN if is_screen else _MOST_IN_A_FAMILY)
        return (
            worker not in workers,  # it keeps to its device,
            kind.device not in self._most_contexts,  # or else helps a GPU,
            len(workers),  # the least served one
            kind.stage,
            is_crowded or not is_screen,  # the screen keeps the GPU busy while other cases keep the host so
            not kind.exclusive,  # these go early, while the other workers have much to do on the host
            batch.is_taken,  # it splits another's batch only if none is free,
            -len(batch.tests) * batch.seconds_each,  # and then the longest
            not kind.smoke,
            is_crowded,
            not kind.heavy,  # so that the run does not end on a heavy case
        )
