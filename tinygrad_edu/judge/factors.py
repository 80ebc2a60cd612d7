"""Fitting a factor: the constant by which some numbers must be multiplied to give a learner's."""

from __future__ import annotations

import numpy as np

from ..support.tables import Array

_MOST_DIGITS = 8


def fitted_factor(theirs: Array, ours: Array) -> float:
    """The factor that takes `ours` nearest to `theirs`, where that is not NaN, or else 0."""
    is_given = ~np.isnan(theirs)
    theirs, ours = theirs[is_given], ours[is_given]
    with np.errstate(all="ignore"):
        factor = float(np.divide(theirs @ ours, ours @ ours))
    return factor if np.isfinite(factor) else 0.0


def plainest_factor(theirs: Array, ours: Array, tolerance: Array | float) -> float | None:
    """The factor with the fewest digits that makes `theirs` of `ours`, or None. It may be 0."""
    fitted = fitted_factor(theirs, ours)
    shortened = [float(f"{fitted:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1)]
    for factor in (0.0, *shortened):
        if (np.abs(theirs - factor * ours) <= tolerance).all():
            return factor
    return None
