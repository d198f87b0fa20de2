"""Plans a system, compiles and caches its kernel, and runs it. It knows nothing of grammars, trees or files."""
