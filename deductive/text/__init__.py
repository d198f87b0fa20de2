"""Running text: its paragraphs, its sentences, their tokens, and where each stands among the characters."""
