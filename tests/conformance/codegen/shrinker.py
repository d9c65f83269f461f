"""From a chain that went wrong to every smallest part of it that does.

Each thread is followed apart, and every part of a chain is tried, so one fault in a chain does not hide another.
"""

import itertools
import re
from dataclasses import dataclass, replace

import numpy as np

from .chain import CONSTANT, THREADS, Chain, number_of, result_of, same_storage, setting, sources_of, type_of
from .finding import Finding
from .launch import Trial, run


@dataclass(frozen=True, eq=False)
class _Difference:
    trial: Trial
    threads: np.ndarray  # whether each is one of those that it is about
    company: list[Chain]  # in its kernel, which can decide whether the assembler runs some pass at all


def shrink(device, trial, kernel):
    """A finding for each thread of each smallest chain. `kernel` has the chains that ran together."""
    findings, unshrunk = [], [(_Difference(trial, trial.is_wrong, kernel), [])]
    while unshrunk:
        difference = _in_least_company(device, *unshrunk.pop())
        candidates = _simpler(difference.trial.chain, difference.threads)
        simpler = _least_wrong(device, candidates, difference.company) if candidates else []
        unshrunk += [(each, difference.company) for each in simpler]
        for thread in np.flatnonzero(_without(difference.threads, simpler)):
            findings.append(Finding(difference.trial, thread, difference.company))
    return findings


def _in_least_company(device, difference, parents_company):
    """Keep as little of its kernel as halving can, starting from its parent's if that will do. It must repeat."""
    chain = difference.trial.chain

    def first_to_show_it(*companies):
        for company in companies:
            kernel = company if chain in company else [chain, *company]
            trial = run(device, kernel)[kernel.index(chain)]
            if trial.is_wrong[difference.threads].all():
                return replace(difference, trial=trial, company=[other for other in company if other is not chain])
        return None

    if not (least := first_to_show_it([], *filter(None, [parents_company, difference.company]))):
        finding = Finding(difference.trial, difference.threads.argmax(), [])
        raise AssertionError(f"a wrong result did not come back when its kernel was launched again:\n{finding}")
    while smaller := first_to_show_it(*_lesser_companies(least.company)):
        least = smaller
    return least


def _lesser_companies(company):
    if len(company) != 1:
        return filter(None, [company[: len(company) // 2], company[len(company) // 2 :]])
    (other,) = company
    return [[Chain((step,), _all_values(other))] for step in other.steps if len(other.steps) > 1]


def _least_wrong(device, candidates, company):
    """In each thread, the candidates that go wrong, and that contain no other which does."""
    kernel, found = [chain for chain, _ in candidates] + company, []
    for trial, (_, threads) in zip(run(device, kernel), candidates, strict=False):
        contained = [each for each in found if _results(each.trial.chain) <= _results(trial.chain)]
        if (threads := _without(threads & trial.is_wrong, contained)).any():
            found.append(_Difference(trial, threads, kernel))
    return found


def _without(threads, differences):
    return threads & ~np.any([each.threads for each in differences], axis=0)


def _results(chain):
    return set(map(result_of, chain.steps))


def _all_values(chain):
    return chain.values | {name: chain.bits_of(name) for name in _results(chain)}


def _simpler(chain, threads):
    """Simpler chains, the shortest first, each with the threads in which its registers hold what they do in `chain`.

    They are its parts, and itself with an input for a constant, a constant for a step, or a step passed over.
    """
    values = _all_values(chain)
    candidates = [(Chain(steps, values), threads) for steps in _parts(chain.steps)]
    first = threads.argmax()
    for index, step in enumerate(chain.steps):
        before, after, result = chain.steps[:index], chain.steps[index + 1 :], result_of(step)
        for constant in CONSTANT.finditer(step) if sources_of(step) else ():
            name, bits = _input_for(constant[0], values)
            edited = step[: constant.start()] + name + step[constant.end() :]
            candidates.append((Chain((*before, edited, *after), values | {name: bits}), threads))
        if after and sources_of(step):
            fixed = (*before, setting(result, int(values[result][first])), *after)
            candidates.append((Chain(_live(fixed), values), threads & (values[result] == values[result][first])))
        for source in dict.fromkeys(sources_of(step)) if after else ():
            if same_storage(type_of(source), type_of(result)):
                bypassed = (*before, *(re.sub(rf"\b{result}\b", source, each) for each in after))
                candidates.append((Chain(_live(bypassed), values), threads & (values[result] == values[source])))
    return sorted((each for each in candidates if each[1].any()), key=lambda each: len(each[0].steps))


def _parts(steps):
    """Each choice of fewer steps that all lead to the last of them. What the others gave becomes an input."""
    choices = (part for count in range(1, len(steps)) for part in itertools.combinations(steps, count))
    return [part for part in choices if _live(part) == part and any(map(sources_of, part))]


def _live(steps):
    """The steps that the last one depends on."""
    needed, live = {result_of(steps[-1])}, []
    for step in reversed(steps):
        if result_of(step) in needed:
            needed.update(sources_of(step))
            live.append(step)
    return tuple(reversed(live))


def _input_for(constant, values):
    name = f"b{4 * len(constant[2:])}_a{max(map(number_of, values)) + 1}"
    return name, np.full(THREADS, int(constant[2:], 16), np.uint64)
