"""What can be asked of a chart besides its values. Each is written once, for the hypergraph of any back end."""
