"""Finite differences give the true slopes of a forward pass, each with a bound on its error.

The forward pass runs at five evenly spaced points along one direction: a five-point stencil. The
third and fourth differences of the five outputs are near 0 where the function is smooth. For x²
at −2, −1, 0, 1, 2 both are 0, but for |x| the fourth is −4. A kink, a jump, a step that is too
long and rounding all make them large. So their size, the *roughness*, tells how far a slope can be
trusted.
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

CLEAR_ERROR = 1e-7  # a slope is clear if its error is below this share of a typical slope
NEARLY_ALL = 0.98  # of the outputs: in a large layer, a few always lie near a kink
_STRAIGHT = 1e-8  # a line that bends by less than this share of its rise counts as straight
_SHORT_STEP = 1e-3  # a step below this one may be lost in the rounding of float32
_HOPELESS_NOISE = 0.05  # with this share of an output as noise, no slope can be measured


class Slopes(NamedTuple):
    """This holds the slope of every output. An error is infinite where nothing is known."""

    values: Array
    errors: Array
    step: float
    noise: Array  # how much rounding there is in each output
    is_linear: bool = False


class Stencil(NamedTuple):
    """This is what five points, one `step` apart, show about each output."""

    step: float
    slopes: Array
    roughness: Array
    has_changed: Mask  # whether the output moved at all
    is_straight: bool  # whether all the outputs are linear here

    def with_noise(self, noise: Array) -> Slopes:
        """Return the slopes with their errors, given how much rounding each output holds."""
        errors = (self.roughness + noise) / self.step
        is_known = np.isfinite(errors) & np.isfinite(self.slopes)
        return Slopes(
            values=np.where(is_known, self.slopes, 0),
            errors=np.where(is_known, errors, np.inf),
            step=self.step,
            noise=noise,
            is_linear=self.is_straight,
        )


def stencil(line: OutputsAlong, out: Array, step: float) -> Stencil:
    """Run the forward pass at two steps to each side. `out` is `line(0)`, the fifth point."""
    far_left, left, right, far_right = (line(k * step) - out for k in (-2, -1, 1, 2))
    slopes = (8 * (right - left) - (far_right - far_left)) / (12 * step)
    third = (far_right - far_left) - 2 * (right - left)
    fourth = (far_right + far_left) - 4 * (right + left)
    has_changed = np.abs(far_left) + np.abs(far_right) > 0
    is_straight = bool((np.abs(far_right + far_left) <= _STRAIGHT * typical(far_right)).all())
    return Stencil(step, slopes, np.abs(third) + np.abs(fourth), has_changed, is_straight)


def one_sided(line: OutputsAlong, out: Array, step: float, noise: Array) -> Slopes:
    """Return the slopes from one call, which is enough where the forward pass is linear."""
    change = line(step) - out
    roughness = _STRAIGHT * np.abs(change)
    found = Stencil(step, change / step, roughness, has_changed=change != 0, is_straight=True)
    return found.with_noise(noise)


def slopes_along(line: OutputsAlong, out: Array, epsilon: float) -> Slopes:
    """Return the slopes at the usual step if it suits nearly all outputs, or else at the best.

    `epsilon` is the machine epsilon of the floats in which the forward pass computes.
    """
    usual = stencil(line, out, USUAL_STEP)
    is_smooth = usual.roughness < CLEAR_ERROR * USUAL_STEP * typical(usual.slopes)
    if epsilon <= FLOAT64 and is_smooth.mean() >= NEARLY_ALL:
        measured = typical(usual.roughness[is_smooth])
        return usual.with_noise(_rounding(out, usual.has_changed, FLOAT64) + measured)
    return _slopes_at_best_steps(line, out, epsilon)


def _slopes_at_best_steps(line: OutputsAlong, out: Array, epsilon: float) -> Slopes:
    """Try steps of all sizes, and take for each output the one with the least error."""
    stencils = _ever_finer_stencils(line, out)
    noise = _noise(stencils, out, epsilon)
    finest, *coarser_ones = [each.with_noise(noise) for each in reversed(stencils)]
    values, errors = finest.values, finest.errors
    for coarser in coarser_ones:
        # A long step can pass over a detail that a short one sees, so the two must agree.
        agrees = np.abs(coarser.values - values) <= 2 * (errors + coarser.errors)
        is_better = agrees & (coarser.errors < errors)
        values = np.where(is_better, coarser.values, values)
        errors = np.where(is_better, coarser.errors, errors)
    best_for_most = min([finest, *coarser_ones], key=lambda slopes: np.median(slopes.errors))
    return Slopes(values, errors, best_for_most.step, noise)


def _ever_finer_stencils(line: OutputsAlong, out: Array) -> list[Stencil]:
    """Return a stencil for each of the STEPS, until half of the outputs no longer move."""
    stencils: list[Stencil] = []
    for step in STEPS:
        finer = stencil(line, out, step)
        # In float32 a small step changes nothing, which would look like a sure slope of 0.
        if step < _SHORT_STEP and finer.has_changed.sum() <= stencils[-1].has_changed.sum() / 2:
            break
        stencils.append(finer)
    return stencils


def _noise(stencils: list[Stencil], out: Array, epsilon: float) -> Array:
    """Estimate how much rounding there is in each output."""
    finest = stencils[-1]
    # What is still rough at the finest steps is rounding, whatever type the code computes in.
    measured = max(typical(fine.roughness[fine.has_changed]) for fine in stencils[-3:])
    if len(stencils) < len(STEPS):  # the next step was lost in rounding, so that is about as large
        measured = max(measured, finest.step * typical(finest.slopes[finest.has_changed]) / 2)
    if measured > _HOPELESS_NOISE * typical(out) > 0:
        return np.full_like(out, np.inf)
    if finest.has_changed.any():
        return _rounding(out, finest.has_changed, epsilon) + measured
    # Nothing moved, but a saturated unit may have a slope that is too small to show.
    return np.asarray(FLOAT16 * (np.abs(out) + 1) + measured)


def typical(numbers: Array) -> float:
    """Return the root mean square of the finite numbers, or 0 if there are none."""
    finite = numbers[np.isfinite(numbers)]
    return length(finite) / finite.size**0.5 if finite.size else 0.0


def length(numbers: Array) -> float:
    """Return the Euclidean length, even of numbers whose squares would overflow."""
    largest = float(np.abs(numbers).max(initial=0))
    if largest in (0, np.inf):
        return largest
    return largest * float(np.linalg.norm(numbers / largest))


def _rounding(out: Array, has_changed: Mask, epsilon: float) -> Array:
    """Return the rounding that each output has from its type of float.

    An output near 0 is often a difference of larger terms, so a typical output's size is added.
    """
    return np.asarray(epsilon * (np.abs(out) + typical(out[has_changed])))
