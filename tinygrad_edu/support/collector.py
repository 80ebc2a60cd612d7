"""Pausing Python's garbage collector, which would look through a large graph again and again."""

import functools
import gc
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
Result = TypeVar("Result")


def collector_paused(f: Callable[P, Result]) -> Callable[P, Result]:
    """A graph has many objects, and no cycles. With this, the time to make one is linear."""

    @functools.wraps(f)
    def paused(*args: P.args, **options: P.kwargs) -> Result:
        if not gc.isenabled():
            return f(*args, **options)
        try:
            gc.disable()
            return f(*args, **options)
        finally:
            gc.enable()

    return paused
