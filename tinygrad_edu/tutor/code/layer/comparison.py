"""A `Comparison` tests one of the learner's gradients against the true slopes, at one point.

For any dout and any direction v, the right gradient g has g·v = dout·(J·v), and differences give
J·v. A random v tests all entries at once. A one-hot v gives a column of J, and tests one entry.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np

from ....support.tables import Array, Mask
from . import differences
from .calls import InputValues, LearnersLayer, output_or_nan
from .differences import FLOAT16, FLOAT64, OutputsAlong, Slopes, length, typical
from .inputs import Input
from .points import signed_random, spread

TOLERANCE = 1e-5  # allows for constants with six digits, and for a 1e-8 that guards a division
SAFETY = 6  # a sum of errors with random signs stays within this many standard deviations
MOST_NUMBERS_KEPT = 2_000_000  # of the true Jacobian, for each input

# These are shares of a typical slope.
_TRUSTED_ERROR = 0.02  # a slope with a larger error is at a kink, and is left out
_FLAT_SLOPE = 1e-6  # a smaller slope counts as 0
_EXACT = 1e-10  # a gradient that is this close hides no slip, not even a missing eps

# These are shares of the outputs.
_MOSTLY_FLAT = 0.8  # with so many slopes of 0, a mistake may not show at this point
_MANY_DISAGREE = 0.25  # so many outputs cannot all lie near a kink

_TINY_STEP = 1e-7  # turns a round number into one that needs all the digits of a float64
_LONG_STEP = 0.05  # moves even a float16
_SLOW_SECONDS = 0.02  # a forward pass that costs more gets one random direction, if that will do
_SECONDS_PER_COLUMN = 1e-4  # our own work, besides the calls of the forward pass

Backward = Callable[[Array], Array]  # from dout to one gradient, both flat


class TriedPoint:
    """This is a point, with the layer's output there and two random douts to test with.

    `keys` says which of the learner's gradients belongs to each input. `description` has the words
    for the point in a report, such as "on your inputs".
    """

    def __init__(
        self,
        layer: LearnersLayer,
        keys: Mapping[Input, Hashable],
        point: InputValues,
        out: Array,
        description: str,
    ) -> None:
        self.layer = layer
        self.keys = keys
        self.point = point
        self.out = out
        self.description = description
        self.rng = np.random.default_rng(0)
        # Each output gets a dout of each sign, and a large one, in case the code clips or masks it.
        small = np.where(np.isfinite(out), signed_random(out.shape, self.rng), 0).round(3)
        large = -small * self.rng.uniform(4, 12, out.shape)
        self.douts = [small, large]
        self._gradients = [layer.gradients(point, dout) for dout in self.douts]

    def gradient(self, of: Input, dout: Array) -> Array:
        """Return the learner's gradient, flat. Those for our two douts are computed only once."""
        for own_dout, gradients in zip(self.douts, self._gradients):
            if dout is own_dout:
                return _flat(gradients.get(self.keys[of]), of)
        return _flat(self.layer.gradients(self.point, dout).get(self.keys[of]), of)


def _flat(gradient: object, of: Input) -> Array:
    """Return the gradient as a flat array, or NaNs if it has the wrong number of entries."""
    if isinstance(gradient, np.ndarray | float) and np.size(gradient) == of.values.size:
        return np.ravel(gradient)
    return np.full(of.values.size, np.nan)


class Direction(NamedTuple):
    """This is a direction v in which the input was moved, with the true slopes J·v along it."""

    scales: Array  # how far each entry may move
    vector: Array
    slopes: Slopes


class Expected(NamedTuple):
    """This is a right number, and how far from it the learner's may be."""

    value: float
    tolerance: float


class Comparison:
    """This holds the true slopes for one input, and tests any backward pass against them."""

    def __init__(self, tried: TriedPoint, of: Input) -> None:
        self.tried = tried
        self.input = of
        self.x = tried.point[of].ravel()
        self.learners = [self.backward(dout) for dout in tried.douts]  # their gradient for each
        # Round inputs give round outputs in any type, so look at the output a little way off.
        nearby = self.line(np.where(np.isfinite(self.x), self.x, 0))(-_TINY_STEP)
        self.epsilon = max(tried.layer.epsilon, _epsilon_of(nearby), _epsilon_of(self.learners[0]))
        self.columns: dict[int, Slopes] = {}  # of the true Jacobian, by the input's entry
        self.entries = np.flatnonzero(np.isfinite(self.x))  # those that are judged
        self._draw_directions()

    @property
    def has_nan(self) -> bool:
        """Whether the learner's gradient holds NaN or inf."""
        return not np.isfinite(self.learners[0][self.entries]).all()

    def pass_over_nan(self) -> None:
        """Judge only the entries at which the learner has a number."""
        self.entries = self.entries[np.isfinite(self.learners[0][self.entries])]

    def _draw_directions(self) -> None:
        """Find the true slopes along one or two random directions."""
        is_finite = np.isfinite(self.x)
        is_usable = is_finite & np.isfinite(self.learners[0])
        equal_scales = np.where(is_finite, spread(self.x), 0.0)
        self.directions = [self._random_direction(equal_scales, is_usable)]

        moving_all = self.directions[0]
        if self.has_nan:
            moving_all = self._random_direction(equal_scales, is_finite)
        self.is_smooth = bool(_is_trusted(moving_all.slopes).all())  # every output has a slope here

        if self.tried.layer.seconds("forward") < _SLOW_SECONDS or not self.is_smooth:
            # Steps in proportion to each entry stay inside a domain, such as that of log, near 0.
            own_scales = np.where(is_finite, np.minimum(np.abs(self.x), 3 * equal_scales), 0.0)
            self.directions.append(self._random_direction(own_scales, is_usable))

    def allow_for_float16(self) -> None:
        """Start again with float16's precision, if long steps show slopes that short ones miss.

        That happens where the code casts to float16 inside, but returns a longer type.
        """
        direction = self.directions[0]
        short = direction.slopes
        long = differences.stencil(self.line(direction.vector), self.tried.out, _LONG_STEP)
        tolerance = 3 * (long.with_noise(short.noise).errors + short.errors)
        if (np.abs(long.slopes - short.values) > tolerance).mean() > _MANY_DISAGREE:
            self.epsilon = FLOAT16
            self._draw_directions()

    def backward(self, dout: Array) -> Array:
        """Return the learner's gradient for this dout."""
        return self.tried.gradient(self.input, dout)

    def backward_of(self, layer: LearnersLayer) -> Backward:
        """Return a function like `backward`, for a changed copy of the layer."""
        key, point = self.tried.keys[self.input], self.tried.point
        return lambda dout: _flat(layer.gradients(point, dout).get(key), self.input)

    def line(self, direction: Array) -> OutputsAlong:
        """Return the forward pass as a function of how far the input moves in this direction."""
        tried, shape = self.tried, self.input.values.shape

        def output(distance: float) -> Array:
            moved = (self.x + distance * direction).reshape(shape)
            return output_or_nan(tried.layer, {**tried.point, self.input: moved}, tried.out)

        return output

    def _random_direction(self, scales: Array, is_moved: Mask) -> Direction:
        vector = np.where(is_moved, scales * signed_random(self.x.shape, self.tried.rng), 0)
        slopes = differences.slopes_along(self.line(vector), self.tried.out, self.epsilon)
        return Direction(scales, vector, slopes)

    # Tests of all entries at once.

    @property
    def is_tested(self) -> bool:
        """Whether any slope could be found, even one of 0."""
        return any(
            direction.vector.any() and _is_trusted(direction.slopes).any()
            for direction in self.directions
        )

    @property
    def is_settled(self) -> bool:
        """Whether the gradient is so clearly right here that no other point is needed."""
        slopes = self.directions[0].slopes
        is_clear = slopes.errors < differences.CLEAR_ERROR * typical(slopes.values)
        if is_clear.mean() < differences.NEARLY_ALL or not np.isfinite(self.learners[0]).all():
            return False
        is_flat = np.abs(slopes.values) < _FLAT_SLOPE * typical(slopes.values)
        return is_flat.mean() < _MOSTLY_FLAT and self.fits_directions(self.backward, _EXACT)

    def fits_directions(self, backward: Backward, tolerance: float = TOLERANCE) -> bool:
        """Return whether a backward pass is right along the random directions."""
        return all(
            self._misfit(backward, direction, tolerance) <= 1 for direction in self.directions
        )

    def _misfit(
        self, backward: Backward, direction: Direction, tolerance: float = TOLERANCE
    ) -> float:
        """Return the gap between g·v and dout·(J·v), as a multiple of what errors could explain."""
        is_trusted = _is_trusted(direction.slopes)
        worst = 0.0
        for dout in self.tried.douts:
            if not is_trusted.all():  # an output at a kink is left out
                dout = np.where(is_trusted, dout, 0)
            terms = np.where(direction.vector == 0, 0, backward(dout) * direction.vector)
            right = self._dot(direction.slopes, dout, tolerance)
            allowed = right.tolerance + tolerance * length(terms)
            gap = abs(terms.sum() - right.value)
            if gap > 0:
                worst = max(worst, gap / allowed if allowed else math.inf)
        return worst

    def _dot(self, slopes: Slopes, dout: Array, tolerance: float) -> Expected:
        """Return the dot product of dout and the slopes."""
        errors = np.where(dout == 0, 0, dout * slopes.errors)
        terms = dout * slopes.values
        return Expected(terms.sum(), SAFETY * length(errors) + tolerance * length(terms))

    # Tests of single entries.

    @property
    def is_sampled(self) -> bool:
        """Whether some entries have not been looked at one by one."""
        return len(self.columns) < len(self.entries)

    def read_columns(self, seconds: float) -> None:
        """Find every column of the true Jacobian, or as many as there is time for."""
        calls = 1 if self.directions[0].slopes.is_linear else 4
        cost = calls * self.tried.layer.seconds("forward") + _SECONDS_PER_COLUMN
        count = int(min(seconds / cost, MOST_NUMBERS_KEPT / self.tried.out.size))
        entries = self.entries
        if count < len(entries):
            entries = self.tried.rng.choice(entries, max(count, 1), replace=False)
        for entry in entries:
            self.column(int(entry))

    def column(self, entry: int) -> Slopes:
        """Return the slope of every output with respect to one entry of the input."""
        if entry not in self.columns:
            first, last = self.directions[0], self.directions[-1]
            column = self._read_column(entry, first, first.slopes.step)
            # The step that suits most entries may be too long for this one.
            if np.isinf(column.errors[np.isfinite(self.tried.out)]).any():
                column = self._read_column(entry, last, differences.USUAL_STEP)
            self.columns[entry] = column
        return self.columns[entry]

    def _read_column(self, entry: int, like: Direction, step: float) -> Slopes:
        """Move one entry alone, with the scale and the noise that a random direction has shown."""
        scale = like.scales[entry] or 1.0
        one_hot = np.zeros_like(self.x)
        one_hot[entry] = scale
        line = self.line(one_hot)
        if like.slopes.is_linear:  # stay well inside the stretch that was seen to be straight
            slopes = differences.one_sided(line, self.tried.out, step / 4, like.slopes.noise)
        else:
            slopes = differences.stencil(line, self.tried.out, step).with_noise(like.slopes.noise)
        errors = np.where(_is_trusted(slopes), slopes.errors, np.inf)
        return slopes._replace(values=slopes.values / scale, errors=errors / scale)

    def row(self, output: int) -> Array:
        """Return a row of the learner's Jacobian: their gradient for a one-hot dout."""
        dout = np.zeros_like(self.tried.out)
        dout[output] = 1
        return self.backward(dout)

    def right(self, entry: int, dout: Array) -> Expected:
        """Return one entry of the right gradient for this dout."""
        return self._dot(self.column(entry), dout, TOLERANCE)

    def wrong_entries(self, backward: Backward) -> list[int]:
        """Return the entries at which a backward pass is wrong, of those whose column is known."""
        wrong = set()
        for dout in self.tried.douts:
            gradient = backward(dout)
            rounding = (SAFETY * self.epsilon + TOLERANCE) * typical(gradient)
            for entry in self.columns:
                right = self.right(entry, dout)
                is_close = abs(gradient[entry] - right.value) <= right.tolerance + rounding
                if np.isfinite(right.tolerance) and not is_close:
                    wrong.add(entry)
        return sorted(wrong)

    def fits(self, backward: Backward) -> bool:
        """Return whether a backward pass is right in every test."""
        return not self.wrong_entries(backward) and self.fits_directions(backward)

    def find_wrong_entry(self) -> None:
        """Find the column of a wrong entry by bisection, where the sample has missed them all."""
        worst = max(self.directions, key=lambda each: self._misfit(self.backward, each))
        entries = np.flatnonzero(worst.vector)
        while len(entries) > 1:
            first, second = np.array_split(entries, 2)
            vector = np.zeros_like(self.x)
            vector[first] = worst.vector[first]
            found = differences.stencil(self.line(vector), self.tried.out, worst.slopes.step)
            half = Direction(worst.scales, vector, found.with_noise(worst.slopes.noise))
            entries = first if self._misfit(self.backward, half) > 1 else second
        self.column(int(entries[0]))


def _is_trusted(slopes: Slopes) -> Mask:
    """Return, for each slope, whether its error is small or is no more than rounding."""
    is_small = slopes.errors <= _TRUSTED_ERROR * typical(slopes.values)
    is_rounding = slopes.errors <= 3 * slopes.noise / slopes.step
    return np.asarray((is_small | is_rounding) & np.isfinite(slopes.errors))


def _epsilon_of(numbers: Array) -> float:
    """Return the machine epsilon of the shortest float that holds these numbers exactly."""
    for dtype in (np.float16, np.float32):
        if numbers.any() and (numbers.astype(dtype) == numbers).all():
            return float(np.finfo(dtype).eps)
    return FLOAT64
