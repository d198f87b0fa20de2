"""Training of latent-variable models, by splitting and merging subsymbols."""
