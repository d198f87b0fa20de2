"""What a parser does around the engine: reading its sentences, and saying how sure a tree is or why there is none."""
