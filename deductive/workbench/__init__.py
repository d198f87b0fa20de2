"""What a grammar's writer asks of it: sentences, its perplexity, and its faults."""
