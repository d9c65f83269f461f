"""The operands and modifiers that several families of instructions have in common."""

from collections.abc import Callable

from blackwell_cts.formats import uint8
from blackwell_cts.model.checks.ordering import Scope, Semantics
from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.decode.registers import Reader
from blackwell_cts.model.machine.mbarrier import MBarrier, locate_mbarrier
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import SINK, Address, Operand, Sum, Variable

SPACES = ("global", "const", "local", "param", "param::entry", "shared", "shared::cta", "shared::cluster")
SCOPES = {"cta": Scope.CTA, "cluster": Scope.CLUSTER, "gpu": Scope.GPU, "gl": Scope.GPU, "sys": Scope.GPU}
STRONG = ("relaxed", "acquire", "release", "acq_rel", "volatile")
_PRIORITIES = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
CACHE_HINTS = (
    *("ca", "cg", "cs", "lu", "cv", "wb", "wt", "L2::cache_hint", "L2::64B", "L2::128B", "L2::256B"),
    *(f"{level}::{priority}" for level in ("L1", "L2") for priority in _PRIORITIES),
)


def named_variable(op: Op, position: int) -> Variable | None:
    """The variable that an address operand is a constant offset from."""
    base = op.operands[position]
    while isinstance(base, Address | Sum):
        base = base.base
    return base if isinstance(base, Variable) else None


def take_space(op: Op, position: int) -> str:
    """The state space of an address operand, or "" if it is generic."""
    space = op.take(*SPACES, "param::func")
    if (variable := named_variable(op, position)) and not space.startswith("shared"):
        return op.symbols.variable(variable)[0]  # a function's parameters are kept in local memory
    return "local" if space == "param::func" else space


def take_semantics(op: Op, default: str, scope: Scope) -> Semantics:
    """Consume the .sem and .scope of a strong operation or a fence, given their defaults."""
    op.skip("weak", "mmio", *CACHE_HINTS)
    sem = op.take(*STRONG, "sc") or default
    both = sem in ("acq_rel", "sc")
    return Semantics(SCOPES.get(op.take(*SCOPES), scope), both or sem == "acquire", both or sem == "release")


def vector_source(op: Op, position: int | Operand, type: str) -> Reader:
    """Reads a register or a vector of them as a row of bytes for each active lane."""
    if SINK in op.items(position):
        raise op.unsupported("the sink _")
    read = op.rows(op.items(position), type)
    return lambda warp: warp.pick(read(warp).T.copy().view(uint8))


def barrier_operand(op: Op, position: int, space: str) -> Callable[[Warp, int], MBarrier]:
    """Reads the barrier that one lane names."""
    address = op.scalar(position, "address")
    return lambda warp, lane: MBarrier.at(warp, *locate_mbarrier(warp, space, address(warp, lane)))


def take_cta_group(op: Op) -> int:
    return int(op.need("cta_group::1", "cta_group::2")[-1])


def take_packed_width(op: Op) -> int:
    """Consume the source format of `.b8x16`. Returns the bits of each element that is expanded to a byte."""
    return 4 if op.need("b4x16_p64", "b6x16_p32") == "b4x16_p64" else 6
