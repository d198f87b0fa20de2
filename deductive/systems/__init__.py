"""The rule sets that parse with a grammar, and how a grammar feeds them."""
