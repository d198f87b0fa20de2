"""The numba functions that generated agenda kernels call."""
