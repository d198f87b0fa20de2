"""Parsing with labels that are split into subsymbols, as in a latent-variable grammar.

The dense back end sums over the unsplit labels, and the likely part of that chart is extracted as a forest. The
inside-outside algorithm then runs over that forest, with a vector of subsymbols at each node.
"""
