"""Runs the chains of some seeds, and sorts what goes wrong into the known and the new."""

from collections import Counter

import numpy as np

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.errors import Miscompile
from blackwell_cts.report.miscompiles import CHAINS, KNOWN, NEW

from .known import name_of
from .launch import run
from .shrinker import shrink

_CHAINS_OF_A_KERNEL = 100


class Search:
    def __init__(self, device):
        self._device = device
        self._chains = 0
        self._known = Counter()  # how many chains met each
        self._new = {}  # the first of the findings that are alike, and where it came from

    def run(self, chains, origin=""):
        for first in range(0, len(chains), _CHAINS_OF_A_KERNEL):
            kernel = chains[first : first + _CHAINS_OF_A_KERNEL]
            trials = run(self._device, kernel)
            for trial in trials:
                if trial.is_wrong.any():
                    self._sort(shrink(self._device, trial, kernel), origin)
            _record_digest(trials)
            self._device.release()
        self._chains += len(chains)

    def _sort(self, findings, origin):
        names = [name_of(finding, self._device) for finding in findings]
        self._known.update(set(filter(None, names)))
        for finding, name in zip(findings, names, strict=True):
            if not name:
                self._new.setdefault((finding.opcodes, finding.do_levels_differ), (finding, origin))

    def conclude(self, observe):
        """Record what was found, and fail if any of it is new."""
        __tracebackhide__ = True
        observe(CHAINS, self._chains)
        if self._known:
            observe(KNOWN, dict(self._known))
        texts = {key: f"{finding}{origin}" for key, (finding, origin) in self._new.items()}
        if programs := {opcodes: text for (opcodes, do_levels_differ), text in texts.items() if do_levels_differ}:
            observe(NEW, programs)
            raise miscompile(self._device, [finding for finding, _ in self._new.values()], "\n\n".join(texts.values()))
        if texts:
            raise AssertionError("\n".join(["both levels of the assembler differ from numpy alike:", *texts.values()]))


def miscompile(device, findings, text):
    def reduced(device):
        for finding in findings:
            finding.check(device)

    compiler = f"{'the driver' if device.jit else 'ptxas'} of CUDA {device.assembler_version}"
    return Miscompile(f"{compiler} gets this wrong for {device.target}:\n{text}", reduced)


def _record_digest(trials):
    """Wrong results have been sorted already. Without them, the digest is the same with any known miscompiles."""
    results = [np.where(trial.is_wrong, trial.chain.right, trial.optimised) for trial in trials]
    assert_same_bits(np.array(results), np.array([trial.chain.right for trial in trials]))
