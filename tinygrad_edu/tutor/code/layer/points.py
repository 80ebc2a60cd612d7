"""The values at which a layer is tried.

The learner's own come first. But at a zero or a tie a layer may have no slope, and every
convention is right there, while zeros, ones and saturated units hide most mistakes. So ties are
broken, and other values follow if the first do not settle the matter. They all stay in the
range that the given values suggest, since code need not be right outside its domain.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....support.tables import Array
from .calls import InputValues
from .inputs import Input

GIVEN = "on your inputs"
NEARBY = "on your inputs, with other numbers in place of zeros and ties"
RANDOM = "on random inputs of the same shapes"
SMALL = "on small random inputs of the same shapes"


def points(
    inputs: list[Input], is_loss: bool, keeps_ties: bool
) -> Iterator[tuple[str, InputValues]]:
    """Each point to try, with the words that describe it. `keeps_ties` starts with them as well."""
    given, rng = {each: each.values for each in inputs}, np.random.default_rng(1)
    numbers = np.concatenate([values.ravel() for values in given.values()])
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    ties = distinct[(counts > 1) | (distinct == 0)]
    if keeps_ties or not ties.size:
        yield GIVEN, given
    # Zeros or ones say nothing about the domain: try both signs, and then positive numbers alone.
    # A loss often takes probabilities, and clips what is not one.
    lows = [0.1] if is_loss else [-0.9, 0.1]
    if ties.size:
        for low in lows if any(map(_is_placeholder, given.values())) else lows[:1]:
            yield NEARBY, {each: _untied(x, ties, low, rng) for each, x in given.items()}
    for low in lows:
        yield RANDOM, {each: _redrawn(x, low, rng) for each, x in given.items()}
    # A missing eps shows best where the numbers are small.
    small = {each: 0.1 * _redrawn(x, 0.1, rng) for each, x in given.items()}
    yield SMALL, {each: _summing_like(given[each], x) for each, x in small.items()}


def spread(values: Array) -> float:
    """How far the values lie apart, or else how large they are. A few huge ones do not count."""
    finite = values[np.isfinite(values)]
    if finite.size:
        for distances in (np.abs(finite - np.median(finite)), np.abs(finite)):
            if distances.any():
                return float(np.quantile(distances[distances > 0], 0.4, method="lower"))
    return 1.0


def signed_random(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Random numbers of both signs. None is near 0, so that every entry counts."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1.0, 1.0], shape))


def _is_placeholder(values: Array) -> bool:
    return bool((values == 0).all() or (values == 1).all())


def _untied(values: Array, ties: Array, low: float, rng: np.random.Generator) -> Array:
    """Tied values move a little toward 0, and zeros a little away from it."""
    if _is_placeholder(values):
        return _redrawn(values, low, rng)
    shift = rng.uniform(0.001, 0.02, values.shape)
    inward = values - np.sign(values) * shift * np.minimum(np.abs(values), spread(values))
    sides = rng.choice([-1.0, 1.0], values.shape) if (values < 0).any() else 1.0
    moved = np.where(values == 0, sides * shift * spread(values), inward)
    return _summing_like(values, np.where(np.isin(values, ties), moved, values))


def _redrawn(values: Array, low: float, rng: np.random.Generator) -> Array:
    if not _is_placeholder(values):
        low = -0.9 if (values < 0).any() else 0.1
    drawn = np.where(np.isfinite(values), rng.uniform(low, 0.9, values.shape), values)
    return _summing_like(values, drawn)


def _summing_like(values: Array, moved: Array) -> Array:
    """Probabilities still add up to 1."""
    for axis in reversed(range(values.ndim)):
        is_long = values.shape[axis] > 1
        if is_long and (values >= 0).all() and np.allclose(values.sum(axis), 1):
            return np.asarray(moved / moved.sum(axis, keepdims=True))
    return moved
