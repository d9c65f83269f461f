"""The chains are repeatable and varied, and the model agrees with numpy on every form."""

import hashlib
import random

import pytest

from blackwell_cts import open_device
from conformance.codegen import generator
from conformance.codegen.chain import Chain, result_of, sources_of
from conformance.codegen.generator import KINDS, chains_of
from conformance.codegen.launch import run


def test_a_seed_gives_the_same_chains_with_every_python_and_numpy():
    """A change here changes what every case tests, so known.toml needs a new run on a GPU."""
    chains = [chain for kind in KINDS for chain in chains_of(kind, 0, 10)]

    text = repr([(chain.steps, chain.right.tolist()) for chain in chains])

    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "04e5a3284da839b6"


@pytest.mark.parametrize("kind", KINDS)
def test_every_step_leads_to_a_result_that_the_isa_defines(kind):
    for chain in chains_of(kind, 1, 40):
        read = {name for step in chain.steps for name in sources_of(step)}

        assert read.issuperset(map(result_of, chain.steps[:-1]))
        assert chain.is_defined.any()


def test_the_model_agrees_with_numpy_on_each_form_and_on_some_chains():
    forms = dict.fromkeys(form for kind in KINDS.values() for each in kind.lists for form in each)
    chains = [chain for kind in KINDS for chain in chains_of(kind, 0, 25)]
    for form in forms:
        draft = generator._Draft(random.Random(form))
        draft.add(form, None)
        chains.append(Chain(tuple(draft.steps), draft.values))

    with open_device("model:sm_100a") as model:
        trials = run(model, chains)

    assert [trial.chain.steps for trial in trials if trial.is_wrong.any()] == []
