"""Pictures and walk-throughs of graphs and networks. None of them changes a `.grad`."""

from .graph_picture import draw
from .graph_walk import explain
from .network_picture import draw_network
from .network_walk import explain_network
from .picture import Picture
from .walkthrough import Walkthrough

__all__ = ["Picture", "Walkthrough", "draw", "draw_network", "explain", "explain_network"]
