"""Grammars from data: counting rules, training models on a treebank, and EM on raw sentences."""
