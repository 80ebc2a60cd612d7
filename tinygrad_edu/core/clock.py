"""The clock numbers each node at its birth, so sorting by birth puts a graph in order."""

import itertools

clock = itertools.count()  # `next(clock)` gives 0, 1, 2, …
CONSTANT = -1  # a constant, like the 2 in `2 * x`, has this birth: it needs no place in the order
