"""The Tensor Memory Accelerator."""
