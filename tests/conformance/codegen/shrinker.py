"""From a chain that went wrong to every smallest part of it that does.

Each thread is followed apart, and every part of a chain is tried, so one chain can give several findings.
"""

import itertools
import re
from dataclasses import dataclass

import numpy as np

from .chain import CONSTANT, THREADS, Chain, number_of, result_of, same_storage, setting, sources_of, type_of
from .launch import Trial, run


@dataclass(frozen=True, eq=False)
class Difference:
    trial: Trial
    threads: np.ndarray  # whether each is one of those that went wrong


def shrink(device, trials):
    """The differences that no simpler chain shows. The simpler chains of all of them share kernels."""
    smallest, differences = [], [Difference(trial, trial.wrong != 0) for trial in trials]
    while differences:
        candidates = [_simpler(each.trial.chain, each.threads) for each in differences]
        tried = iter(run(device, [chain for some in candidates for chain, _ in some]))
        simpler = []
        for difference, some in zip(differences, candidates, strict=True):
            found = _least(difference, [(next(tried), threads) for _, threads in some])
            simpler += found
            if (left := _without(difference.threads, found)).any():
                smallest.append(Difference(difference.trial, left))
        differences = simpler
    return smallest


def _least(difference, candidates):
    """In each thread, the candidates that go wrong as their parent does, and that contain no other which does."""
    found = []
    for trial, threads in sorted(candidates, key=lambda candidate: len(candidate[0].chain.steps)):
        contained = [each for each in found if _results(each.trial.chain) <= _results(trial.chain)]
        if (threads := _without(threads & (trial.wrong != 0), contained)).any():
            found.append(Difference(trial, threads))
    return found


def _without(threads, differences):
    return threads & ~np.any([each.threads for each in differences], axis=0)


def _results(chain):
    return set(map(result_of, chain.steps))


def _simpler(chain, threads):
    """Simpler chains, each with the threads in which all its registers hold what they hold in `chain`."""
    values = chain.values | {name: chain.bits_of(name) for name in _results(chain)}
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
    return [(chain, threads) for chain, threads in candidates if threads.any()]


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
