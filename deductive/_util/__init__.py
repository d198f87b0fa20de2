"""Small tools that know nothing of parsing: files, limits, messages, graphs and lazy imports."""
