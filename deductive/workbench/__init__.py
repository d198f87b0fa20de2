"""Tools for a grammar's writer: checking it, sampling from it, and measuring its perplexity, speed and accuracy."""
