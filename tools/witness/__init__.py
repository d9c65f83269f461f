"""The generators of the witnesses: PTX that other compilers make from the kernels in `sources`."""
