"""A model whose optimiser has faults. Each is a pattern in the PTX, and what the optimised code does in its place."""

import re

from blackwell_cts.model import ModelDevice
from conformance.codegen.finding import parsed

# As `saturated_negation` in known.toml: it is wrong only for -2^31.
KNOWN = (
    r"neg\.s32 (\w+), (\w+); cvt\.sat\.s16\.s32 (\w+), \1;",
    r"sub.sat.s32 \1, 0, \2; cvt.sat.s16.s32 \3, \1;",
)
# The same instructions, and wrong for nearly every input.
LIKE_THE_KNOWN = (KNOWN[0], r"cvt.sat.s16.s32 \3, \2;")
NEW = (r"(brev\.b32 (\w+), \w+; )popc(\.b32 \w+, \2;)", r"\1clz\3")
NEW_BESIDE_A_ROOT = (NEW[0] + r"(?=(?s:.*)sqrt\.rn)", NEW[1])


class Miscompiling(ModelDevice):
    def __init__(self, *faults, at_every_level=False):
        super().__init__("sm_90a", sm_count=2)
        self._faults, self._at_every_level = faults, at_every_level
        self._sound = {}

    def compile(self, source, options=()):
        module = super().compile(source, options)
        wrong = module.ptx
        for pattern, replacement in self._faults:
            wrong = re.sub(pattern, replacement, wrong)
        self._sound[wrong] = module.ptx
        return module if wrong == module.ptx else super().load_ptx(wrong)

    def load_ptx(self, text, options=()):
        assert options == ["-O0"]
        return super().load_ptx(text if self._at_every_level else self._sound[text], options)


def chain(*steps, **inputs):
    """Each input's values repeat across the threads."""
    (made,) = parsed("\n".join(steps))
    for name, values in inputs.items():
        made.values[name][:] = (values * len(made.values[name]))[: len(made.values[name])]
    return made


def known_chain():
    return chain("neg.s32 s32_w1, s32_a1", "cvt.sat.s16.s32 s16_w2, s32_w1", s32_a1=[5, 1 << 31])


def new_chain():
    steps = "xor.b32 b32_w1, b32_a1, 0x00000010", "brev.b32 b32_w2, b32_w1", "popc.b32 b32_w3, b32_w2"
    return chain(*steps, "add.s32 s32_w4, b32_w3, b32_a2", b32_a1=[0x13], b32_a2=[7])


def sound_chain():
    return chain("abs.f32 f32_w1, f32_a1", "sqrt.rn.f32 f32_w2, f32_w1", f32_a1=[0x40800000])
