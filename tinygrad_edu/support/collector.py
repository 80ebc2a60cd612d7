"""This pauses Python's garbage collector, which would search a growing graph again and again.

The collector looks only for cycles, and a graph has none. Reference counting still frees the nodes.
"""

import functools
import gc
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def collector_paused(f: Callable[P, R]) -> Callable[P, R]:
    """Decorate `f` so that the collector is off while it runs."""

    @functools.wraps(f)
    def paused(*args: P.args, **options: P.kwargs) -> R:
        if not gc.isenabled():
            return f(*args, **options)
        try:
            gc.disable()
            return f(*args, **options)
        finally:
            gc.enable()

    return paused
