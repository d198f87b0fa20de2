"""Defaults that the command line shows without importing the engine."""

DEFAULT_MAX_LENGTH = 500
# How many problems are read ahead, to find those of one size.
WINDOW = 2048
