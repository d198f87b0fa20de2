"""Grammars as text. Each notation gives a listing of a file, and the listings merge into rules."""
