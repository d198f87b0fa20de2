"""Labels with subsymbols: a coarse chart gives a forest, over which values are vectors and weights are blocks."""
