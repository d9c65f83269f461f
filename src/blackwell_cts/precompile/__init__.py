"""`blackwell-cts precompile`: the kernels and the bytecode of a run on a GPU, compiled ahead of it with no GPU."""
