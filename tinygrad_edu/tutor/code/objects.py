"""These helpers read the objects that a learner gives us: their results and their functions."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable

import numpy as np

from ...support.sequences import as_numpy
from ...support.tables import Array


def as_numbers(thing: object) -> Array | None:
    """Return a float64 copy of a real number or an array of them, and None for anything else."""
    with contextlib.suppress(ValueError, TypeError):  # a ragged list is no array
        array = np.asarray(as_numpy(thing))
        if array.dtype.kind in "biuf":  # bool, int, unsigned int or float
            return array.astype(np.float64)
    return None


def converted_to_numbers(thing: object) -> Array | None:
    """Do as `as_numbers` does, but also take any objects that NumPy can turn into floats."""
    if thing is None:  # NumPy would make a NaN of it
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return np.array(as_numpy(thing), dtype=np.float64)
    return None


def described(thing: object) -> str:
    """Say what an object is, for a message such as "Your function returns a sequence of 3"."""
    if thing is None:
        return "None"
    if isinstance(thing, np.ndarray):
        return f"an array of {thing.dtype}"
    if isinstance(thing, list):
        return f"a sequence of {len(thing)}"
    return f"an object of the type {type(thing).__name__}"


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    """Return a function's parameters. Compiled code may not tell, and counts as taking `*args`."""
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def is_required(parameter: inspect.Parameter) -> bool:
    """Return whether a caller must give this parameter."""
    is_starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_starred
