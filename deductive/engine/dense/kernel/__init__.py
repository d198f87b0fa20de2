"""The numba functions that generated dense kernels call."""
