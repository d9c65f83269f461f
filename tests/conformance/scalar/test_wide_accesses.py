"""ld, ld.global.nc and st of 256 bits. No cache operation, eviction priority or hint may change a byte."""

import itertools

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.marks import cases, needs, provisional, spec

from ..compiler_versions import needs_nvrtc
from ..measurements import MEASURED_SCALAR
from ..tma.copies import unique_bytes
from .accesses import THREADS, access, registers_of, width

pytestmark = [pytest.mark.scalar, needs("ld_st_256"), provisional()]

VECTORS = [f"{count}.{kind}{bits}" for kind in "busf" for count, bits in (("v8", 32), ("v4", 64))]
PRIORITIES = [
    "L1::evict_normal.L2::evict_last",
    "L1::evict_unchanged.L2::evict_first",
    "L1::evict_first.L2::evict_normal",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::cache_hint",
]
PREFETCHES = ["L2::64B", "L2::128B", "L2::256B"]
SINKS = {"v8": ["_r_rr_r_", "r______r"], "v4": ["_r_r", "rr_r"]}


def ordered(semantics):
    return ["weak", "volatile", "relaxed.cta", "relaxed.sys", f"{semantics}.cta", f"{semantics}.gpu"]


QUALIFIERS = {
    "ld": [*ordered("acquire"), *(f"global.{it}" for it in ["ca", "cg", "cs", "lu", "cv", *PRIORITIES, *PREFETCHES])],
    "ld.global.nc": [
        *(f"global.{operation}.nc" for operation in ("ca", "cg", "cs")),
        *(f"global.nc.{hint}" for hint in PRIORITIES + PREFETCHES),
    ],
    "st": [*ordered("release"), *(f"global.{hint}" for hint in ["wb", "cg", "cs", "wt", *PRIORITIES])],
}


def with_each_qualifier(instruction):
    """Forms with each qualifier, in which the types take turns, and then vectors with sinks (`_`)."""
    name = instruction.partition(".")[0]
    opcodes = map(".".join, zip(itertools.repeat(name), QUALIFIERS[instruction], itertools.cycle(VECTORS)))
    with_sinks = [(f"{instruction}.{vector}", kept) for vector in VECTORS[:2] for kept in SINKS[vector[:2]]]
    return [*((opcode, None) for opcode in opcodes), *with_sinks]


MEASURED = ["v8.u32", "v4.b64", "L2::evict_first.v8.u32", "L2::evict_last.v8.u32"]
USUAL = {
    "ld": [f"ld.global.{rest}" for rest in MEASURED],
    "ld.global.nc": ["ld.global.nc.v8.u32"],
    "st": [f"st.global.{rest}" for rest in MEASURED],
}


def elements(opcode, kept):
    """The indices of the vector's elements that are not a sink (`_`)."""
    return [index for index in range(256 // width(opcode)) if not kept or kept[index] == "r"]


def statement(opcode, kept=None):
    named = elements(opcode, kept)
    vector = "{" + ", ".join(f"r{index}" if index in named else "_" for index in elements(opcode, None)) + "}"
    operands = [vector, "[%0]"] if opcode.startswith("ld") else ["[%0]", vector]
    return f"{opcode} {', '.join(operands + ['%1'] * ('cache_hint' in opcode))}"


STATEMENTS = [
    *(statement(opcode) for opcodes in USUAL.values() for opcode in opcodes),
    *(statement(*form) for instruction in QUALIFIERS for form in with_each_qualifier(instruction)),
]


def assert_moves_its_elements(device, opcode, kept=None, compiled_with=STATEMENTS):
    """Threads have scattered places, with some left between them."""
    __tracebackhide__ = True
    registers, named = registers_of(opcode), elements(opcode, kept)
    memory = unique_bytes((THREADS + 32) * 32).reshape(THREADS + 32, -1, width(opcode) // 8)
    places = np.random.default_rng(0).permutation(len(memory))[:THREADS]

    after = access(device, compiled_with, statement(opcode, kept), memory, 32 * places, registers)

    for index in named:
        if opcode.startswith("ld"):
            registers[index] = memory[places, index]
        else:
            memory[places, index] = registers[index]
    for name, actual, expected in zip(("memory", "the registers"), after, (memory, registers), strict=True):
        assert_same_bits(actual, expected, f"{name} after {statement(opcode, kept)}")


@spec("ptx", "data-movement-and-conversion-instructions-ld")
@MEASURED_SCALAR
@cases(instruction=USUAL)
def test_each_register_has_its_own_part_of_the_32_bytes(device, instruction):
    for opcode in USUAL[instruction]:
        assert_moves_its_elements(device, opcode)


@spec("ptx", "data-movement-and-conversion-instructions-ld")
@cases(instruction=QUALIFIERS)
def test_every_type_and_qualifier_moves_the_same_bytes_and_a_sink_moves_none(device, instruction):
    for opcode, kept in with_each_qualifier(instruction):
        assert_moves_its_elements(device, opcode, kept)


@spec("ptx", "data-movement-and-conversion-instructions-st")
@needs_nvrtc("13.2")  # ptxas 13.0 and 13.1 crash on these
def test_cluster_scope_moves_the_same_bytes(device):
    opcodes = ["ld.acquire.cluster.global.v8.u32", "st.release.cluster.global.v8.u32"]

    for opcode in opcodes:
        assert_moves_its_elements(device, opcode, compiled_with=list(map(statement, opcodes)))
