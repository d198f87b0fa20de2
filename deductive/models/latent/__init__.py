"""Training of latent-variable grammars, by splitting and merging subsymbols.

`skeleton` turns the trees into derivations, and `plain` makes the unsplit grammar. `training` runs the `cycles`, each
of which is rounds of EM: a kernel's E step gives the counts in `tables`, and `estimation` is the M step. `packing`
turns the last counts into the stored model.

A *block* is a rule of the unsplit grammar, with a number for each combination of its symbols' subsymbols. It has a
*row* for each pair of the children's subsymbols, and a column for each of the parent's.
"""
