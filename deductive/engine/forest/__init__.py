"""A chart as a hypergraph, and what is read from one: proofs, k-best lists, samples and marginals."""
