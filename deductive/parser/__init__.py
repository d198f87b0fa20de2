"""Parsing with a grammar: `Parser`, its charts and answers, prefix probabilities, and why a parse fails."""
