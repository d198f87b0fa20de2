"""The agenda back end: interned items, an index for each join and a priority queue, all in arrays.

A search runs in one of two modes. *By score*, each item keeps only its best hyperedge, and items are popped by
priority. When *recording*, every hyperedge is stored, and the items' values are found afterwards in any semiring.

`backend.py` chooses the mode. `model.py` has what all problems share, and `search.py` the memory of one problem.
`source.py` writes the kernel, which calls the functions in `kernel/`. `finished.py` reads the results.
`kernel/records.py` defines the terms node, record, tag, key and edge.
"""
