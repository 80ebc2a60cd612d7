"""The true slopes of a forward pass along one direction, each with a bound on its error.

The forward pass runs at five points in a row. Their third and fourth differences are near 0 where
it is smooth. A kink, a jump, a step that is too long and rounding all make them large, so one
measure, the roughness, tells how far a slope can be trusted.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....support.tables import Array, Mask

OutputsAlong = Callable[[float], Array]  # the outputs, at some distance along a direction

USUAL_STEP = 1e-5
STEPS = (1e-1, 1e-2, 1e-3, 1e-4, USUAL_STEP, 1e-6, 1e-7, 1e-8)
# The machine epsilon of each type, which is the gap between 1 and the next float.
FLOAT16 = 2.0**-10
FLOAT32 = 2.0**-23
FLOAT64 = 2.0**-52


class Slopes(NamedTuple):
    """The slope of every output. An error is infinite where nothing is known."""

    values: Array
    errors: Array
    step: float
    noise: Array  # how much rounding there is in each output
    is_linear: bool = False


class Stencil(NamedTuple):
    """What the five points at one step show."""

    step: float
    slopes: Array
    roughness: Array
    has_changed: Mask
    is_straight: bool

    def with_noise(self, noise: Array) -> Slopes:
        """The slopes, if each output holds this much rounding."""
        errors = (self.roughness + noise) / self.step
        is_known = np.isfinite(errors) & np.isfinite(self.slopes)
        values, errors = np.where(is_known, self.slopes, 0), np.where(is_known, errors, np.inf)
        return Slopes(values, errors, self.step, noise, self.is_straight)


def stencil(line: OutputsAlong, out: Array, step: float) -> Stencil:
    """`out` is `line(0)`."""
    far_left, left, right, far_right = (line(k * step) - out for k in (-2, -1, 1, 2))
    slopes = (8 * (right - left) - (far_right - far_left)) / (12 * step)
    third = (far_right - far_left) - 2 * (right - left)
    fourth = (far_right + far_left) - 4 * (right + left)
    has_changed = np.abs(far_left) + np.abs(far_right) > 0
    is_straight = bool((np.abs(far_right + far_left) <= 1e-8 * typical(far_right)).all())
    return Stencil(step, slopes, np.abs(third) + np.abs(fourth), has_changed, is_straight)


def one_sided(line: OutputsAlong, out: Array, step: float, noise: Array) -> Slopes:
    """The slopes from one call, which is enough where the forward pass is linear."""
    change = line(step) - out
    return Stencil(step, change / step, 1e-8 * np.abs(change), change != 0, True).with_noise(noise)


def slopes_along(line: OutputsAlong, out: Array, epsilon: float) -> Slopes:
    """The slopes at the usual step if that suits nearly all outputs, and else at the best ones."""
    usual = stencil(line, out, USUAL_STEP)
    is_smooth = usual.roughness < 1e-7 * USUAL_STEP * typical(usual.slopes)
    if epsilon <= FLOAT64 and is_smooth.mean() >= 0.98:
        measured = typical(usual.roughness[is_smooth])
        return usual.with_noise(_rounding(out, usual.has_changed, FLOAT64) + measured)
    return best_slopes(line, out, epsilon)


def best_slopes(line: OutputsAlong, out: Array, epsilon: float) -> Slopes:
    """Try steps of all sizes, and take for each output the one with the least error."""
    stencils: list[Stencil] = []
    for step in STEPS:
        finer = stencil(line, out, step)
        # In float32 a small step changes nothing, which would look like a sure slope of 0.
        if step < 1e-3 and finer.has_changed.sum() <= stencils[-1].has_changed.sum() / 2:
            break
        stencils.append(finer)

    # What is still rough at the finest steps is rounding, whatever type the code computes in.
    has_changed = stencils[-1].has_changed
    measured = max(typical(fine.roughness[fine.has_changed]) for fine in stencils[-3:])
    if len(stencils) < len(STEPS):  # the next step was lost in rounding, so that is about as large
        measured = max(measured, stencils[-1].step * typical(stencils[-1].slopes[has_changed]) / 2)
    if has_changed.any():
        noise = _rounding(out, has_changed, epsilon) + measured
    else:  # a saturated unit may have a slope that is too small to show
        noise = FLOAT16 * (np.abs(out) + 1) + measured
    if measured > 0.05 * typical(out) > 0:  # no step is small enough for this function
        noise = np.full_like(out, np.inf)

    estimates = [each.with_noise(noise) for each in reversed(stencils)]
    values, errors = estimates[0].values, estimates[0].errors
    for coarser in estimates[1:]:  # a long step can pass over a detail that a short one sees
        agrees = np.abs(coarser.values - values) <= 2 * (errors + coarser.errors)
        is_better = agrees & (coarser.errors < errors)
        values = np.where(is_better, coarser.values, values)
        errors = np.where(is_better, coarser.errors, errors)
    step = min(estimates, key=lambda estimate: np.median(estimate.errors)).step
    return Slopes(values, errors, step, noise)


def typical(numbers: Array) -> float:
    """The root mean square of the finite numbers, or 0 if there are none."""
    finite = numbers[np.isfinite(numbers)]
    return length(finite) / finite.size**0.5 if finite.size else 0.0


def length(numbers: Array) -> float:
    """The Euclidean length, even of numbers whose squares would overflow."""
    largest = float(np.abs(numbers).max(initial=0))
    if largest in (0, np.inf):
        return largest
    return largest * float(np.linalg.norm(numbers / largest))


def _rounding(out: Array, has_changed: Mask, epsilon: float) -> Array:
    """An output near 0 is often a difference of larger terms, and has their rounding."""
    return np.asarray(epsilon * (np.abs(out) + typical(out[has_changed])))
