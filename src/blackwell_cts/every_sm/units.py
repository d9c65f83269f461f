"""The hardware units and modes that a kernel uses, by which failures on one SM are summed up."""

import functools
import re

from blackwell_cts.scalar_instructions import SCALAR_INSTRUCTIONS

_TENSOR, _BULK = r"cp\.async\.bulk\.tensor\.\dd", r"cp\.async\.bulk"

# Each name, and the opcodes that have it. `\1` is a modifier from the opcode. General names come before their modes.
UNITS = {
    "mbarrier": r"mbarrier\.",
    "TMA load": rf"{_TENSOR}\.shared",
    "TMA store": rf"{_TENSOR}\.global",
    "TMA reduce": r"cp\.reduce\.async\.bulk\.tensor",
    r"TMA \1": rf"{_TENSOR}\..*?(im2col(?:::w(?:::128)?)?|gather4|scatter4|cta_group::2)",
    "bulk load": rf"{_BULK}\.shared::\w+\.global",
    "bulk store": rf"{_BULK}\.global",
    "bulk reduce": r"cp\.reduce\.async\.bulk\.(?:global|shared)",
    "bulk copy between blocks": rf"{_BULK}\.shared::cluster\.shared",
    "multicast": r"cp\.async\.bulk.*multicast",
    "tensormap.replace": r"tensormap\.replace",
    "cp.async": r"cp\.async\.c[ag]",
    "st.async or red.async": r"(?:st|red)\.async",
    "clusterlaunchcontrol": r"clusterlaunchcontrol\.",
    r"tcgen05.\1": r"tcgen05\.(alloc|ld|st|cp|shift|commit|mma)\b",
    r"tcgen05.\1.\2": r"tcgen05\.(ld|st)\.sync\.aligned\.(16x\w+)",
    r"tcgen05.ld.\1": r"tcgen05\.ld\.(red)",
    r"tcgen05.mma.\1": r"tcgen05\.mma\b.*?\.(kind::\w+)",
    "tcgen05.mma.sp": r"tcgen05\.mma(?:\.ws)?\.sp\.",
    "tcgen05.mma.ws": r"tcgen05\.mma\.ws\.",
    "tcgen05.mma.cta_group::2": r"tcgen05\.mma\b.*cta_group::2",
    "mma.sync": r"mma\.",
    r"mma.sync.\1": r"mma\..*?\.(?:f16|f32|f64|s32)\.(\w+)",
    "mma.sync.block_scale": r"mma\..*block_scale",
    "mma.sp": r"mma\.(?:.*\.)?sp\b",
    "wgmma": r"wgmma\.mma_async",
    r"wgmma.\1": r"wgmma\.mma_async.*\.(\w*\d)\b",
    "wgmma.sp": r"wgmma\.mma_async\.sp\.",
    r"cvt.\1": r"cvt\..*?\b(e\dm\d|ue8m0|tf32|bf16)",
    "cvt.rs": r"cvt\.rs\.",
    "ex2": r"ex2\.",
    r"\1": r"(ldmatrix|stmatrix|movmatrix|wmma|(?:lg2|rcp|rsqrt|tanh)(?=\.approx))\.",
    "redux.sync": r"redux\.sync",
    "griddepcontrol": r"griddepcontrol\.",
}

_OPCODE = re.compile(r"(?<![\w.%])[a-z]\w*\.[\w.:]+")


@functools.lru_cache(maxsize=1024)
def units_of(ptx: str, kernel: str) -> frozenset[str]:
    """The units that a kernel's PTX uses. An instruction counts even if this launch branches round it."""
    body = re.split(r"\.(?:entry|func|section)\b", ptx.partition(f".entry {kernel}(")[2], maxsplit=1)[0]
    distinct_words = " ".join(set(body.split()))
    return frozenset().union(*map(_units_of_opcode, set(_OPCODE.findall(distinct_words))))


@functools.cache
def _units_of_opcode(opcode: str) -> list[str]:
    patterns = [*UNITS.items(), *((row.unit or row.name, row.opcodes) for row in SCALAR_INSTRUCTIONS)]
    return [match.expand(name) for name, pattern in patterns if (match := re.match(pattern, opcode))]
