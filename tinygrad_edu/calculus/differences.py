"""These functions measure a slope by finite differences, such as (f(x + h) − f(x − h)) / 2h.

No one step h suits every function. Too small a step drowns in rounding, and too large a step jumps
over the function's features. `quick_check` tries one step on all the slopes at once, which settles
most of them. For each of the rest, `estimate` tries many steps, and gives an error bar.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from ..support.tables import Array, Mask

Side = Literal["left", "right", "both"]
_EPSILON = sys.float_info.epsilon  # the relative rounding error of one operation on floats
_GROWTH = 2.3  # of each step; with a power of 2, rounding errors repeat and look like a real slope
_PRECISE = 1e-5  # an estimate is believed if its relative error is below this


class QuickCheck(NamedTuple):
    """This is the outcome of `quick_check`, with an entry in each array for each slope."""

    measured: Array
    error: Array  # how far that is from the expected slope
    agrees: Mask  # whether it bears the expected slope out, and shows no kink


def quick_step(x: Array) -> Array:
    """Return the step for `quick_check` at each x."""
    return 3e-4 * np.maximum(abs(x), 0.1)


def quick_check(nearby: Array, middle: Array, step: Array, expected: Array) -> QuickCheck:
    """Measure slopes by the five-point stencil, and compare them with those `expected`.

    `middle` is the function at x, and `nearby` is the function at −2, −1, 1 and 2 steps from x.
    """
    far_left, left, right, far_right = nearby - middle
    measured = (8 * (right - left) - (far_right - far_left)) / (12 * step)
    # This is the right slope minus the left one. The bend of a smooth curve cancels out of it.
    kink = (4 * (right + left) - (far_right + far_left)) / (2 * step)
    size = abs(expected)
    error = abs(measured - expected)
    rounding = np.minimum(4 * _EPSILON * abs(middle) / step, _PRECISE * size)
    agrees = (error <= 1e-7 * size + rounding) & (abs(kink) <= 1e-3 * size)
    return QuickCheck(measured, error, agrees)


class Estimate(NamedTuple):
    """This is a measured slope, give or take `error`."""

    slope: float
    error: float

    def admits(self, slope: float) -> bool:
        """Tell whether `slope` is the same, as far as this estimate can tell."""
        return abs(slope - self.slope) <= 8 * self.error + 1e-7 * abs(self.slope)

    @property
    def is_precise(self) -> bool:
        """Whether the error is tiny beside the slope."""
        return self.error < _PRECISE * abs(self.slope)

    def is_better_than(self, other: Estimate) -> bool:
        """Tell whether this has the smaller error, or is the only precise one of the two."""
        return self.error < other.error or (self.is_precise and not other.is_precise)


def estimate(f: Callable[[float], float], x: float, noise: float, side: Side) -> list[Estimate]:
    """Measure the slope of `f` at `x`, with steps that grow until the estimates settle.

    `noise` is the error in `f`, beyond the rounding of its result.

    The result usually has one estimate, and has none if `f` is not defined on that side. It has two
    if `f` is flat close to `x` and slopes further out: `f` may really be flat there, or rounding
    inside it may hide the slope. The flat one then comes first.
    """
    best: Estimate | None = None
    flat: Estimate | None = None
    for candidate in _estimate_for_each_step(f, x, noise, side):
        if best is None:
            best = candidate
        elif best.is_precise and not candidate.is_better_than(best):
            break  # the steps have grown past the best size
        elif best.is_precise and not best.admits(candidate.slope):
            break  # this step has jumped over some feature of f
        elif candidate.is_better_than(best):
            best = candidate
        if candidate.slope == 0.0 and (flat is None or candidate.error < flat.error):
            flat = candidate
    if best is None:
        return []
    if flat is not None and not flat.admits(best.slope):
        return [flat, best]
    return [best]


def steps_from(x: float) -> Iterator[float]:
    """Yield the steps that `estimate` may try, from tiny up to the size of x, or to 1."""
    scale = min(abs(x), 1.0) if x != 0.0 else 1.0
    step = max(1e-8 * scale, 8 * math.ulp(x))  # an ulp is the gap from x to the next float
    while step <= max(abs(x), 1.0):
        yield step
        step *= _GROWTH


def _estimate_for_each_step(
    f: Callable[[float], float], x: float, noise: float, side: Side
) -> Iterator[Estimate]:
    """Yield an estimate for each step, by Richardson extrapolation.

    A difference quotient is off by about c·h² if it is central, and by c·h if it is one-sided. The
    quotients for two steps show what c is, so that this error can be taken out. The error bar is
    the spread of three such results in a row, plus the effect of rounding.
    """
    power = 2 if side == "both" else 1
    widths: list[float] = []
    quotients: list[float] = []
    refined: list[float] = []
    for step in steps_from(x):
        low = x if side == "right" else x - step
        high = x if side == "left" else x + step
        f_low = f(low)
        f_high = f(high)
        if not math.isfinite(f_high - f_low):
            return
        widths.append(high - low)
        quotients.append((f_high - f_low) / (high - low))
        if len(quotients) > 1:
            near, far = quotients[-2:]
            refined.append(near + (near - far) / ((widths[-1] / widths[-2]) ** power - 1))
        if len(refined) > 2:
            spread = max(refined[-3:]) - min(refined[-3:])
            error_in_f = noise + _EPSILON * max(abs(f_low), abs(f_high))
            narrowest = widths[-4]  # of the four quotients behind those three results
            yield Estimate(refined[-3], float(spread + error_in_f / narrowest))
