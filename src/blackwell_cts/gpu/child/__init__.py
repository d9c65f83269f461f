"""The process that holds the CUDA context. Nothing here is imported by its parent."""
