"""This file chooses the values at which a layer is tried.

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

# Random values stay below 1, where no unit saturates. They start at one of the two lows.
_HIGH = 0.9
_SIGNED_LOW = -0.9
_POSITIVE_LOW = 0.1
_SHRINK = 0.1  # makes the SMALL inputs
_TIE_SHIFTS = (0.001, 0.02)  # a tied value moves by a share of its size that lies between these
_SPREAD_QUANTILE = 0.4  # below the median, since half of the values may be huge, as in a mask


def points(
    inputs: list[Input], is_loss: bool, keeps_ties: bool
) -> Iterator[tuple[str, InputValues]]:
    """Yield the words that describe each point to try, and the point.

    Given values that hold zeros or ties are tried as they are only with `keeps_ties`.
    """
    rng = np.random.default_rng(1)
    given = {each: each.values for each in inputs}
    ties = _zeros_and_ties(inputs)
    if keeps_ties or not ties.size:
        yield GIVEN, given

    # Zeros or ones say nothing about the domain: try both signs, and then positive numbers alone.
    # A loss often takes probabilities, and clips what is not one.
    lows = [_POSITIVE_LOW] if is_loss else [_SIGNED_LOW, _POSITIVE_LOW]
    if ties.size:
        has_placeholder = any(_is_placeholder(each.values) for each in inputs)
        nearby_lows = lows if has_placeholder else lows[:1]
        for low in nearby_lows:
            yield NEARBY, {each: _untied(each.values, ties, low, rng) for each in inputs}
    for low in lows:
        yield RANDOM, {each: _redrawn(each.values, low, rng) for each in inputs}

    # A missing eps shows best where the numbers are small.
    small = {each: _SHRINK * _redrawn(each.values, _POSITIVE_LOW, rng) for each in inputs}
    yield SMALL, {each: _summing_like(each.values, small[each]) for each in inputs}


def _zeros_and_ties(inputs: list[Input]) -> Array:
    """Return the values that occur more than once among the inputs, and 0 if it occurs at all."""
    numbers = np.concatenate([each.values.ravel() for each in inputs])
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    return np.asarray(distinct[(counts > 1) | (distinct == 0)])


def spread(values: Array) -> float:
    """Return how far the values lie apart, or how large they are if they are all alike."""
    finite = values[np.isfinite(values)]
    if finite.size:
        for distances in (np.abs(finite - np.median(finite)), np.abs(finite)):
            if distances.any():
                return float(
                    np.quantile(distances[distances > 0], _SPREAD_QUANTILE, method="lower")
                )
    return 1.0


def signed_random(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return random numbers of both signs. None is near 0, so that every entry counts."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1.0, 1.0], shape))


def _is_placeholder(values: Array) -> bool:
    """Return whether the values are as np.zeros or np.ones makes them."""
    return bool((values == 0).all() or (values == 1).all())


def _untied(values: Array, ties: Array, low: float, rng: np.random.Generator) -> Array:
    """Move tied values a little toward 0, and zeros a little away from it."""
    if _is_placeholder(values):
        return _redrawn(values, low, rng)
    shift = rng.uniform(*_TIE_SHIFTS, values.shape)
    inward = values - np.sign(values) * shift * np.minimum(np.abs(values), spread(values))
    sides = rng.choice([-1.0, 1.0], values.shape) if (values < 0).any() else 1.0
    moved = np.where(values == 0, sides * shift * spread(values), inward)
    return _summing_like(values, np.where(np.isin(values, ties), moved, values))


def _redrawn(values: Array, low: float, rng: np.random.Generator) -> Array:
    """Return random values with the signs that these have. A placeholder's start at `low`."""
    if not _is_placeholder(values):
        low = _SIGNED_LOW if (values < 0).any() else _POSITIVE_LOW
    drawn = np.where(np.isfinite(values), rng.uniform(low, _HIGH, values.shape), values)
    return _summing_like(values, drawn)


def _summing_like(values: Array, moved: Array) -> Array:
    """Return `moved`, scaled to add up to 1 if the given `values` are probabilities."""
    for axis in reversed(range(values.ndim)):
        is_long = values.shape[axis] > 1
        if is_long and (values >= 0).all() and np.allclose(values.sum(axis), 1):
            return np.asarray(moved / moved.sum(axis, keepdims=True))
    return moved
