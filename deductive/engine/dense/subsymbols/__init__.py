"""Labels with subsymbols: a dense chart of plain labels gives a forest, over which values are vectors."""
