"""Turns rules into a plan: which premises to join, in which order, where each item is stored, and the loops."""
