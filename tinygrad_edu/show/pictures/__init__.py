"""Pictures of graphs and networks, as SVG, PNG, PDF and DOT."""
