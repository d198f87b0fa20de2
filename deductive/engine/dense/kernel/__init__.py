"""The numba functions that generated dense kernels call. Read memory.py first: it defines their terms and fields."""
