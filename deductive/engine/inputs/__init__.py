"""A problem's inputs, from the forms in which users give them to columns of integers."""
