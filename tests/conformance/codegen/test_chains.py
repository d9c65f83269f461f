"""Random chains of instructions give what numpy does, both when optimised and at -O0."""

import itertools
import time

import pytest

from blackwell_cts.device import cache
from blackwell_cts.marks import cases, marked, needs, provisional, spec

from .generator import KINDS, chains_of
from .search import Search

pytestmark = [
    pytest.mark.codegen,
    spec("ptx", "instructions"),
    provisional(),
    provisional("the assembler makes other code for Blackwell", when="f32x2"),
]


@cases(
    *(
        marked({"kind": name, "seed": seed}, needs(*kind.needs))
        for name, kind in KINDS.items()
        for seed in range(kind.fixed_seeds)
    )
)
def test_no_chain_meets_a_new_miscompile(device, observe, kind, seed):
    search = Search(device)

    search.run(chains_of(kind, seed))

    search.conclude(observe)


@pytest.mark.soak
def test_new_seeds_meet_no_new_miscompile(device, observe, screen, soak):
    """A seed decides its kind, so that a soak which starts from it makes the same chains."""
    kinds = [name for name, kind in KINDS.items() if all(map(device.has, kind.needs))]
    search, deadline = Search(device), time.monotonic() + soak.seconds

    with cache.bypassed():
        for count in itertools.count():
            seed = (screen.seed + count) % 2**32
            search.run(chains_of(kinds[seed % len(kinds)], seed), origin=f"\n// From --screen-seed {seed}")
            if time.monotonic() >= deadline:
                break

    search.conclude(observe)
