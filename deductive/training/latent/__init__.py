"""Latent subsymbols by splitting and merging (Petrov, Barrett, Thibaux and Klein 2006)."""
