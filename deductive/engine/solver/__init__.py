"""The engine's public face: `Solver` and `Chart`, the choice of a back end, and the passes of a strategy."""
