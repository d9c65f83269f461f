"""Chains on a device: many to a kernel, whose PTX is assembled both with optimisation and at -O0."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import uint64
from blackwell_cts.paths import KERNELS

from ..screen.notation import declarations, width
from .chain import THREADS, Chain, type_of

_ROW_BYTES = THREADS * uint64.itemsize


@dataclass(frozen=True, eq=False)
class Trial:
    """A chain, and its canonical result in each thread at each level."""

    chain: Chain
    optimised: np.ndarray
    unoptimised: np.ndarray

    @property
    def is_wrong(self):
        """For each thread, whether either result is."""
        return (self.optimised != self.chain.right) | (self.unoptimised != self.chain.right)


def run(device, chains):
    """All the chains go in one kernel. `device.module` would keep every kernel of a soak loaded."""
    module = (device.build_module or device.compile)(KERNELS / "codegen/chains.cu", [f'-DCHAINS="{_ptx(chains)}"'])
    optimised = _results(module, chains)
    with _without_jit(device):
        unoptimised = _results(device.load_ptx(module.ptx, ["-O0"]), chains)
    return list(map(Trial, chains, optimised, unoptimised))


@contextmanager
def _without_jit(device):
    """The driver would compile the PTX with optimisation again."""
    jit, device.jit = device.jit, False
    try:
        yield
    finally:
        device.jit = jit


def _results(module, chains):
    device = module.device
    rows = [chain.values[name] for chain in chains for name in chain.inputs]
    inputs = device.array(np.array(rows or [[0]], uint64))
    results = device.output((len(chains), THREADS), uint64)
    launch_on_every_sm(module.kernel("chains"), per_sm(results), inputs, block=THREADS)
    return [chain.canonical(row) for chain, row in zip(chains, results.numpy(), strict=True)]


def _ptx(chains):
    """No two chains share an input, so the assembler finds nothing in common between them."""
    text, row = "", 0
    for number, chain in enumerate(chains):
        loads = [_load(name, index * _ROW_BYTES) for index, name in enumerate(chain.inputs, row)]
        statements = "; ".join([*loads, *chain.steps, _store(chain.result, number * _ROW_BYTES)])
        text += f"{{ {' '.join(declarations(statements))} {statements}; }}\\n"
        row += len(loads)
    return text


def _load(register, offset):
    if type_of(register) == "pred":
        return f"ld.global.b32 b32_u, [%1+{offset}]; setp.ne.b32 {register}, b32_u, 0"
    return f"ld.global.b{width(type_of(register))} {register}, [%1+{offset}]"


def _store(register, offset):
    if type_of(register) == "pred":
        return f"selp.b32 b32_u, 1, 0, {register}; st.global.b32 [%0+{offset}], b32_u"
    return f"st.global.b{width(type_of(register))} [%0+{offset}], {register}"
