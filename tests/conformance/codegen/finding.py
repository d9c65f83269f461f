"""One wrong result of one reduced chain, as text for a person and for the patterns of `known.toml`."""

import re
from dataclasses import dataclass

import numpy as np

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.reference.instructions.opcode import FLOAT
from blackwell_cts.reference.instructions.packing import floats

from ..screen.notation import REGISTER
from .chain import CONSTANT, THREADS, Chain, result_of, sources_of
from .launch import Trial, run

_INPUT = re.compile(r"^// (\w+) = (\w+)$", re.MULTILINE)
_BESIDE = "// Only in a kernel that also has: "


@dataclass(frozen=True, eq=False)
class Finding:
    trial: Trial
    thread: int
    company: list[Chain]  # without which it does not go wrong

    @property
    def chain(self):
        return self.trial.chain

    @property
    def is_wrong_unoptimised(self):
        return self.trial.unoptimised[self.thread] != self.chain.right[self.thread]

    @property
    def do_levels_differ(self):
        return self.trial.optimised[self.thread] != self.trial.unoptimised[self.thread]

    @property
    def opcodes(self):
        """Findings are alike if these are the same."""
        return " ".join(step.split()[0] for step in self.chain.steps if sources_of(step))

    @property
    def outline(self):
        """A line for each step, with `w` for its result and each source's value, as `known.toml` describes."""
        steps = self.chain.steps
        constants = {result_of(step) for step in steps if not sources_of(step)}
        return "\n".join(self._outlined(step, constants) for step in steps if sources_of(step))

    def _outlined(self, step, constants):
        type = re.search(rf"\.{FLOAT}$", step.split()[0])

        def value(match):
            if (name := match[0]) not in sources_of(step):
                return "w" if name == result_of(step) else "_"
            bits = self.chain.bits_of(name)[self.thread, None]
            if name not in constants and type and np.isnan(floats(bits, type[1])).any():
                return "nan"
            return f"{'#' * (name in constants)}{bits[0]:x}"

        return REGISTER.sub(value, CONSTANT.sub(lambda match: f"#{int(match[0][2:], 16):x}", step))

    def __str__(self):
        """PTX for a bug report, which `parsed` reads back."""
        chain, trial, thread = self.chain, self.trial, self.thread
        names = {name: re.sub("_.*", f"_a{n}", name) for n, name in enumerate(chain.inputs, 1)}
        names |= {name: re.sub("_.*", f"_w{n}", name) for n, name in enumerate(map(result_of, chain.steps), 1)}
        lines = [
            *(f"// {name} = {chain.values[name][thread]:#x}" for name in chain.inputs),
            *(f"{step};" for step in chain.steps),
            f"// {chain.result} must be {chain.right[thread]:#x}. "
            f"It is {trial.optimised[thread]:#x} when optimised, and {trial.unoptimised[thread]:#x} at -O0.",
        ]
        text = REGISTER.sub(lambda match: names.get(match[0], match[0]), "\n".join(lines))
        if len(self.company) > 1:
            return f"{text}\n// Only among {len(self.company)} other chains, which `blackwell-cts repro` writes out."
        return "\n".join([text, *(f"{_BESIDE}{step}" for other in self.company for step in other.steps)])

    def check(self, device):
        """Run it with this one input in every thread, and hold both levels to numpy."""
        __tracebackhide__ = True
        inputs = {name: np.full(THREADS, self.chain.values[name][self.thread]) for name in self.chain.inputs}
        trial, *_ = run(device, [Chain(self.chain.steps, inputs), *self.company])
        assert_same_bits(trial.optimised, trial.chain.right, "the optimised result")
        assert_same_bits(trial.unoptimised, trial.chain.right, "the result at -O0")


def parsed(text):
    """The chain of a printed finding, and then its company. An input that the text does not give is 0."""
    given, lines = {name: int(bits, 16) for name, bits in _INPUT.findall(text)}, text.splitlines()
    values = {match[0]: np.full(THREADS, given.get(match[0], 0), np.uint64) for match in REGISTER.finditer(text)}
    steps = tuple(line.removesuffix(";") for line in lines if not line.startswith("//"))
    beside = tuple(line.removeprefix(_BESIDE) for line in lines if line.startswith(_BESIDE))
    return [Chain(each, values) for each in (steps, beside) if each]
