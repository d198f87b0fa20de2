"""The agenda back end: interned items, an index for each join and a priority queue, all in arrays."""
