from . import Fault

TMEM = "sweep/test_every_sm.py::test_every_cell_of_tensor_memory_keeps_its_value[inverted=False]"
READ = "  read_cells(dumps + blockIdx.x * LANES * COLUMNS, base, COLUMNS);\n"
FLIP = "  if ({}threadIdx.x == 37) dumps[(blockIdx.x * LANES + 37) * COLUMNS + 300] ^= 1 << 9;\n"

FAULTS = [
    Fault(
        "one_sm_flips_a_bit",
        "kernels/sweep/tmem.cu",
        READ,
        READ + FLIP.format("smid() == 5 && "),
        (TMEM,),
        saying="on SM 5, and right on the other 7\n  Every SM ran the same code on the same data. If the same SM fails",
    ),
    Fault(
        "every_sm_flips_that_bit",
        "kernels/sweep/tmem.cu",
        READ,
        READ + FLIP.format(""),
        (TMEM,),
        saying="on every SM that it reached (8)\n  SMs do not all break at once, so do not replace the GPU yet",
    ),
    Fault(
        "one_sm_drops_a_multiply",
        "kernels/sweep/tcgen05.cu",
        "instruction, i > 0 || k > 0);",
        "instruction, i > 0 || k > (smid() == 2 ? 32 : 0));",
        ("sweep/test_every_sm.py::test_tcgen05_multiplies_integers_exactly[operands=tf32]",),
        saying="on SM 2, and right on the other 7",
    ),
]
