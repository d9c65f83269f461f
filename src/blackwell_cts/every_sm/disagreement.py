"""Copies that gave different results: which SMs are to blame, and how to say so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.compare import Mismatch, describe_bits
from blackwell_cts.every_sm.arguments import PerSm
from blackwell_cts.every_sm.copies import NOT_STARTED
from blackwell_cts.sm_ids import named

_MOST_JUDGED = 8

Suspects: TypeAlias = set[frozenset[int]]  # groups of SMs; in each, at least one SM is at fault


class OddSms(Mismatch):
    """Some SMs behaved differently from the others on the same work. No mistake about the instruction explains that."""

    def __init__(
        self, message: str, suspects: Suspects, wrong: Array | None = None, again: Iterable[frozenset[int]] = ()
    ) -> None:
        """`again` has the SMs that were singled out in later launches, once for each."""
        super().__init__(message, np.zeros(0, bool) if wrong is None else wrong)
        self.suspects = suspects
        self.odd_sm_groups = [*_smallest(suspects), *again]

    @property
    def sms(self) -> list[int]:
        return sorted(_union(self.suspects))


class UnmeasuredMargin(OddSms):
    """Some SMs' cycle counts are outside a margin that has not been checked on a healthy GPU of this target."""


@dataclass(eq=False)
class Result:
    """One distinct result of a launch."""

    outputs: list[Array]  # the bytes of each
    sms: Array  # (copy, block), for the copies that gave it
    is_judged: bool = False
    error: AssertionError | None = None  # why it is wrong


@dataclass(frozen=True)
class Work:
    """What each copy of the kernel computed, and which of its blocks wrote which elements."""

    kernel: str
    outputs: list[PerSm]
    writer_blocks: list[Array | None]  # for each output, the block that wrote each element
    cluster_of_block: Array

    def flipped(self, a: Result, b: Result) -> list[Array]:
        """The compared bits in which two results differ, in the shape of each output."""
        return [
            _shaped((x ^ y) & (0xFF if output.mask is None else output.mask), output)
            for x, y, output in zip(a.outputs, b.outputs, self.outputs, strict=True)
        ]

    def suspects(self, odd: Result, usual: Result) -> Suspects:
        """The SMs that wrote the differing elements. The SMs of one cluster cannot be told apart."""
        groups = []  # of blocks
        for flipped, writer_block in zip(self.flipped(odd, usual), self.writer_blocks, strict=True):
            if writer_block is not None:
                clusters = self.cluster_of_block[np.broadcast_to(writer_block, flipped.shape)[flipped != 0]]
                groups += [self.cluster_of_block == cluster for cluster in np.unique(clusters)]
            elif flipped.any():
                groups.append(np.ones(len(self.cluster_of_block), bool))
        return {frozenset(copy[group].tolist()) - {NOT_STARTED} for copy in odd.sms for group in groups}


class SmsDisagree(OddSms):
    """The copies of one launch gave different results.

    `results` are the distinct results, the commonest first, and `reruns` are those of further launches.
    """

    def __init__(self, work: Work, results: list[Result], reruns: list[list[Result]]) -> None:
        self.results = results
        self.reruns = reruns
        self._work = work
        self._explain()

    @property
    def is_judged(self) -> bool:
        return self.results[0].is_judged

    def judge(self, check: Callable[[list[Array]], object]) -> None:
        """Check the results against a reference. `check` takes the outputs' bytes, and raises AssertionError."""
        for result in self.results[:_MOST_JUDGED]:
            result.is_judged = True
            try:
                check(result.outputs)
            except AssertionError as error:
                result.error = error
        self._explain()

    def _explain(self) -> None:
        """Write the message. It takes the commonest right result as the usual one, and in a tie suspects both sides."""
        candidates = [result for result in self.results if result.is_judged and not result.error] or self.results
        usual, *others = candidates
        odd = [result for result in self.results if result is not usual]
        suspects = self._suspects(odd, usual)
        if others and len(others[0].sms) == len(usual.sms):
            suspects = {frozenset(_union(suspects | self._work.suspects(usual, others[0])))}
        sms, copies = _union(suspects), sum(len(result.sms) for result in self.results)
        lines = [
            f"SMs disagree in {self._work.kernel}: another result came from {named(sms)}",
            f"{len(usual.sms)} of {copies} copies agree{self._standing(usual, odd)}.",
        ]
        if any(len(group) > 1 for group in suspects):
            lines.append("Each copy runs on several SMs, so some of those may be healthy.")
        detail, wrong = self._difference(odd[0], usual)
        again = [group for results in self.reruns for group in _smallest(self._suspects(results, usual))]
        if usual.error and 2 * len(usual.sms) <= copies:  # garbage from every SM, as when a kernel reads stale memory
            suspects, again = set(), []
        super().__init__("\n  ".join([*lines, self._recurrence(usual, sms), detail]), suspects, wrong, again)

    def _suspects(self, results: list[Result], usual: Result) -> Suspects:
        return {group for result in results for group in self._work.suspects(result, usual)}

    def _standing(self, usual: Result, odd: list[Result]) -> str:
        if not usual.is_judged:
            return ""
        if usual.error:
            return ", but their result is wrong too"
        if any(result.error for result in odd):
            return ", and their result is right"
        return ". The reference allows both results, but the SMs of one GPU must give the same bits"

    def _recurrence(self, usual: Result, sms: set[int]) -> str:
        again = [odd for results in self.reruns if (odd := _union(self._suspects(results, usual)))]
        launches = f"{len(self.reruns)} more launches"
        if not again:
            return f"It did not come back in {launches}: a race, or marginal hardware."
        if same := sms.intersection(*again):
            return f"The same SM again: {named(same)}, in {len(again)} of {launches}."
        return f"It moves, to {named(set().union(*again))} in {launches}: a race, or marginal hardware."

    def _difference(self, odd: Result, usual: Result) -> tuple[str, Array | None]:
        if odd.error and not usual.error:
            return str(odd.error) or repr(odd.error), getattr(odd.error, "wrong", None)
        flips = self._work.flipped(odd, usual)
        index = next((index for index, flipped in enumerate(flips) if flipped.any()), None)
        if index is None:
            return "The host reads the same bits from both: the device's own comparison went wrong.", None
        got, expected = (_shaped(result.outputs[index], self._work.outputs[index]) for result in (odd, usual))
        wrong = flips[index] != 0
        return str(describe_bits(got, expected, wrong, f"output {index}, against the other SMs'")), wrong


def _smallest(suspects: Suspects) -> Suspects:
    """The groups that contain no other group, so that an error which names an SM and its whole copy counts once."""
    return {group for group in suspects if not any(other < group for other in suspects)}


def _union(suspects: Suspects) -> set[int]:
    return {sm for group in suspects for sm in group}


def _shaped(data: Array, output: PerSm) -> Array:
    return bits(data.view(output.buffer.dtype)).reshape(output.buffer.shape)
