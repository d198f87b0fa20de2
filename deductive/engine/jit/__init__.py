"""What all compiled kernels share: vector types, memory, the cache, and every use of numba."""
