"""This package draws still pictures of graphs and networks, as SVG, PNG, PDF and DOT.

DOT is Graphviz's language for nodes and edges. The files here write it, and Graphviz draws it.

- `picture.py` has `Picture`, which holds DOT text and runs Graphviz on it.
- `style.py` has the colours, and the labels of boxes and legends.

A graph of Values:

- `graph_picture.py` has `draw`.
- `folding.py` chooses which part of a large graph to draw.
- `clusters.py` groups the nodes by the module that made them.

A network of units:

- `network_picture.py` has `draw_network`.
- `network_layout.py` says where each unit stands.
- `network_parts.py` says what the units, lines and headings show. The walk-through uses it too.
- `network_drawing.py` writes those as DOT.

An exercise's small diagram, which needs no Graphviz:

- `diagram.py` has `Diagram`, which writes itself as SVG and as LaTeX.
- `network_diagram.py` makes one of a network, and `graph_diagram.py` makes one of a graph.
"""
