"""Lowers a plan to a kernel held as data: a tree of functions and loops, which an emitter turns into source."""
