"""Pictures and walk-throughs of graphs and networks. None of them changes a `.grad`."""

from .pages.walk.graph_walk import explain
from .pages.walk.network_walk import explain_network
from .pages.walk.walkthrough import Walkthrough
from .pictures.graph_picture import draw
from .pictures.network_picture import draw_network
from .pictures.picture import Picture

__all__ = ["Picture", "Walkthrough", "draw", "draw_network", "explain", "explain_network"]
