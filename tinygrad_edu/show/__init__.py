"""This package shows graphs and networks. Nothing in it changes a weight or a `.grad`.

It does no calculus of its own: the numbers and formulas come from the engine and from `sheet`.

- `pictures/` draws still pictures: `draw`, `draw_network`, and the diagrams of exercises.
- `pages/` makes interactive web pages: `explain`, `explain_network`, `playground`, and the page
  on which a student answers an exercise.
"""

from .pages.walk.graph_walk import explain
from .pages.walk.network_walk import explain_network
from .pages.walk.walkthrough import Walkthrough
from .pictures.graph_picture import draw
from .pictures.network_picture import draw_network
from .pictures.picture import Picture

__all__ = ["Picture", "Walkthrough", "draw", "draw_network", "explain", "explain_network"]
