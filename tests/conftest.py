import gc

# numba's compiler makes millions of objects that last, and the collector would walk them again and again.
gc.set_threshold(200_000)

# A new process takes longest to compile a kernel, so these wait until the cache has most. Short files fill the end.
LATER = ["docs", "cli", "treebank", "files", "logic", "semirings", "tree"]


def pytest_collection_modifyitems(items):
    turns = {f"test_{name}.py": turn for turn, name in enumerate(LATER, 1)}
    items.sort(key=lambda item: turns.get(item.path.name, 0))
