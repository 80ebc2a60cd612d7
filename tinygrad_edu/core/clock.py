"""The clock that numbers each node at its birth."""

import itertools

clock = itertools.count()
CONSTANT = -1  # the birth of a constant, which needs no place in the order
