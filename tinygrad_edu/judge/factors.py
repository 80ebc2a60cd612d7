"""This fits a factor: the constant by which our numbers must be multiplied to give a learner's."""

from __future__ import annotations

import numpy as np

from ..support.tables import Array

_MOST_DIGITS = 8


def fitted_factor(theirs: Array, ours: Array) -> float:
    """Return the c that takes c·ours nearest to theirs, by least squares, or 0 if there is none.

    A NaN in `theirs` is a blank, and is left out.
    """
    is_given = ~np.isnan(theirs)
    theirs, ours = theirs[is_given], ours[is_given]
    with np.errstate(all="ignore"):
        factor = float(np.divide(theirs @ ours, ours @ ours))
    return factor if np.isfinite(factor) else 0.0


def plainest_factor(theirs: Array, ours: Array, tolerance: Array | float) -> float | None:
    """Return the c of fewest digits for which c·ours is theirs, or None. It may be 0."""
    fitted = fitted_factor(theirs, ours)
    shortened = [to_digits(fitted, digits) for digits in range(1, _MOST_DIGITS + 1)]
    for factor in (0.0, *shortened):
        if (np.abs(theirs - factor * ours) <= tolerance).all():
            return factor
    return None


def to_digits(factor: float, digits: int) -> float:
    """Round a factor to so many significant digits."""
    return float(f"{factor:.{digits}g}")
