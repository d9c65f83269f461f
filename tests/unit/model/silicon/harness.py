"""Turns forms of an instruction into a kernel, and runs it.

A form is a line of PTX whose registers are named TYPE_LETTER. Letters a to j are operands from `values`, w to z are
results, and t and u are scratch. `own_global` and `own_shared` address 16 bytes for each thread.
"""

import itertools
import re

import numpy as np

from .values import COUNT, operand, width

BLOCK = 256
_REGISTER = re.compile(r"\b([a-z][a-z0-9]+)_([a-jt-z])\b")

_KERNEL = """
.version {version}
.target {target}
.address_size 64
.visible .entry forms(.param .u64 operands, .param .u64 results, .param .u64 scratch) {{
.shared .align 16 .b8 tile[{tile_bytes}];
.reg .b32 lane, thread, index, own_shared, warp_shared;
.reg .b64 source, sink, own_global, warp_global;
.reg .b16 flag;
{declarations}
mov.u32 lane, %laneid;
mov.u32 thread, %tid.x;
mov.u32 index, %ctaid.x;
mad.lo.u32 index, index, {block}, thread;
ld.param.u64 source, [operands];
ld.param.u64 sink, [results];
ld.param.u64 own_global, [scratch];
mad.wide.u32 source, index, 8, source;
mad.wide.u32 sink, index, 8, sink;
mad.wide.u32 own_global, index, 16, own_global;
mad.wide.s32 warp_global, lane, -16, own_global;
mov.u32 own_shared, tile;
mad.lo.u32 own_shared, thread, 16, own_shared;
mad.lo.s32 warp_shared, lane, -16, own_shared;
{body}
ret;
}}
"""


def each(template, **types):
    """The forms that a template stands for: `<x|y>` is either text, and each keyword is any of its words."""
    forms = []
    for chosen in itertools.product(*(words.split() for words in types.values())):
        text = template
        for name, word in zip(types, chosen, strict=True):
            text = re.sub(rf"(?<![A-Za-z]){name}(?![A-Za-z])", word, text)
        parts = [part.split("|") if i % 2 else [part] for i, part in enumerate(re.split("[<>]", text))]
        forms += map("".join, itertools.product(*parts))
    return forms


def registers(text, letters):
    return sorted({found for found in _REGISTER.findall(text) if found[1] in letters}, key=lambda found: found[::-1])


def results_of(forms):
    """The form, type and letter of each row that `run` returns."""
    return [(form, *result) for form in forms for result in registers(form, "wxyz")]


def kernel(forms, target, version="8.8"):
    text = "\n".join(forms)
    declarations = [
        f".reg .{'pred' if type == 'pred' else f'b{width(type)}'} {type}_{letter};"
        for type, letter in registers(text, "abcdefghijtuwxyz")
    ]
    offsets = itertools.count(0, 8 * COUNT)
    body = [_load(*register, next(offsets)) for register in registers(text, "abcdefghij")]
    offsets = itertools.count(0, 8 * COUNT)
    for form in forms:
        body += [
            form if form.endswith("; }") else f"{form};",
            *(_store(*register, next(offsets)) for register in registers(form, "wxyz")),
        ]
    parts = {"declarations": "\n".join(declarations), "body": "\n".join(body)}
    return _KERNEL.format(version=version, target=target, block=BLOCK, tile_bytes=16 * BLOCK, **parts)


def _load(type, letter, offset):
    if type == "pred":
        return f"ld.global.b16 flag, [source+{offset}]; setp.ne.b16 pred_{letter}, flag, 0;"
    return f"ld.global.b{width(type)} {type}_{letter}, [source+{offset}];"


def _store(type, letter, offset):
    if type == "pred":
        return f"selp.b16 flag, 1, 0, pred_{letter}; st.global.b16 [sink+{offset}], flag;"
    return f"st.global.b{width(type)} [sink+{offset}], {type}_{letter};"


def run(device, forms, version="8.8", blocks=COUNT // BLOCK):
    """The bits of every result, as a row of uint64 with an element for each thread."""
    operands = device.array([operand(*register) for register in registers("\n".join(forms), "abcdefghij")])
    results = device.array(np.zeros((len(results_of(forms)), COUNT), np.uint64))
    scratch = device.empty(16 * COUNT, np.uint8)
    module = device.load_ptx(kernel(forms, device.target, version))
    module.kernel("forms").launch(operands, results, scratch, grid=blocks, block=BLOCK)
    return results.numpy()
