"""Values, charts and trees, as text and for the terminal."""
