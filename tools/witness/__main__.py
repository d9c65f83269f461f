"""Regenerates the witnesses' PTX and launch descriptions. It needs no GPU.

pip install triton==3.9.0 nvidia-cutlass==4.2.0.0 tilelang==0.1.16  # and nvcc 13.0 with GCC 12 or later
python -m tools.witness [NAME_PART ...]
python -m tools.grades.witnessed [NAME_PART ...]  # traces what they execute
"""

import argparse

from . import atom_witnesses, cutlass_witnesses, gluon_witnesses, tilelang_witnesses, triton_witnesses

WITNESSES = (
    triton_witnesses.WITNESSES | gluon_witnesses.WITNESSES | cutlass_witnesses.WITNESSES | tilelang_witnesses.WITNESSES
) | atom_witnesses.WITNESSES

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("parts", nargs="*", default=[""], metavar="NAME_PART", help="only names that contain one of these")
parts = parser.parse_args().parts
if unknown := [part for part in parts if not any(part in name for name in WITNESSES)]:
    parser.error(f"no witness's name contains {unknown}")
for name, witness in WITNESSES.items():
    if any(part in name for part in parts):
        print(name, flush=True)
        witness.generate(name)
