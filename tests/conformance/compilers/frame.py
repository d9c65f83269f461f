"""Edits another compiler's PTX as `every_sm.cuh` would: each CTA records its %smid, and each copy has its output."""

import re

_MOST_COPIES = 192

_RECORD_SM = """
{ .reg .b32 block, y, count, sm; .reg .b64 census; .reg .pred is_first;
  mov.u32 block, %ctaid.z; mov.u32 count, %nctaid.y; mov.u32 y, %ctaid.y; mad.lo.u32 block, block, count, y;
  mov.u32 count, %nctaid.x; mov.u32 y, %ctaid.x; mad.lo.u32 block, block, count, y;
  ld.param.u64 census, [every_sm]; mad.wide.u32 census, block, 4, census;
  mov.u32 y, %tid.x; setp.eq.u32 is_first, y, 0; mov.u32 sm, %smid; @is_first st.u32 [census + 4], sm; }
"""
_TO_OWN_COPY = """
{{ .reg .b32 z; .reg .b{bits} copy, stride;
  mov.u32 z, %ctaid.z; cvt.u{bits}.u32 copy, z; {load_stride} mad.lo.u{bits} {address}, copy, stride, {address}; }}
"""


def can_be_framed(ptx):
    """Whether the PTX can be copied along z. It must not use that axis, nor cluster launch control."""
    return not re.search(r"%n?(ctaid|clusterid)\.z|clusterlaunchcontrol", ptx)


def framed(ptx, entry, output, is_map):
    """Parameter number `output` becomes a `PerSmMap` if it was a tensor map, and otherwise a `PerSm`."""
    name = f"{entry}_param_{output}"
    if is_map:
        declaration = f".param .align 64 .b8 {name}[{128 * _MOST_COPIES}]"
        use, stride = rf"mov\.b(?P<bits>32|64)\s+(?P<address>%\w+), {name};", "mov.u{bits} stride, 128;"
    else:
        declaration = f".param .align 8 .b8 {name}[16]"
        use = rf"ld\.param\.[bu](?P<bits>64)\s+(?P<address>%\w+), \[{name}\];"
        stride = f"ld.param.u64 stride, [{name} + 8];"
    edits = {
        rf"\.param [^,\n]* {name}\b(\[128\])?": lambda _: declaration,
        use: lambda match: (
            match[0] + _TO_OWN_COPY.format(load_stride=stride.format(**match.groupdict()), **match.groupdict())
        ),
        rf"(\.entry {entry}\()([^{{]*\{{)": lambda match: (
            f"{match[1]}.param .align 8 .b8 every_sm[16],{match[2]}{_RECORD_SM}"
        ),
    }
    for pattern, edit in edits.items():
        ptx, count = re.subn(pattern, edit, ptx)
        assert count, f"{entry} has no {pattern}"
    return ptx
