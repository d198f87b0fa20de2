"""The numba library that generated kernels call. Nothing here knows a system."""
