"""One of the learner's gradients beside the true one, at one point.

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

TOLERANCE = 1e-5  # room for constants with six digits, and for a 1e-8 that guards a division
SAFETY = 6  # errors add up with random signs, so their sum stays within this many of their length
MOST_NUMBERS_KEPT = 2_000_000

Backward = Callable[[Array], Array]  # from dout to one gradient, both flat


class TriedPoint:
    """A point with its output and two douts. The gradients for a dout are computed once."""

    def __init__(
        self,
        layer: LearnersLayer,
        keys: Mapping[Input, Hashable],
        point: InputValues,
        out: Array,
        words: str,
    ) -> None:
        self.layer, self.keys, self.point, self.out, self.words = layer, keys, point, out, words
        self.rng = np.random.default_rng(0)
        first = np.where(np.isfinite(out), signed_random(out.shape, self.rng), 0).round(3)
        # Each output gets a dout of each sign, and a large one, in case the code clips or masks it.
        self.douts = [first, -first * self.rng.uniform(4, 12, out.shape)]
        self._known = [layer.gradients(point, dout) for dout in self.douts]

    def gradient(self, of: Input, dout: Array) -> Array:
        """The learner's gradient, flat. It is NaN if it has the wrong number of entries."""
        known = [found for usual, found in zip(self.douts, self._known) if usual is dout]
        gradients = known[0] if known else self.layer.gradients(self.point, dout)
        return _flat(gradients.get(self.keys[of]), of)


def _flat(gradient: object, of: Input) -> Array:
    """A gradient in the order of its input's entries."""
    if isinstance(gradient, np.ndarray | float) and np.size(gradient) == of.values.size:
        return np.ravel(gradient)
    return np.full(of.values.size, np.nan)


class Direction(NamedTuple):
    """A direction in which the input was moved, and the true slopes along it."""

    scales: Array  # how far each entry may move
    direction: Array
    slopes: Slopes


class Comparison:
    """The true slopes for one input, and the tests of a gradient against them."""

    def __init__(self, trial: TriedPoint, of: Input) -> None:
        self.trial, self.input = trial, of
        self.x = trial.point[of].ravel()
        self.theirs = [self.backward(dout) for dout in trial.douts]
        # Round inputs give round outputs in any type, so look at the output a little way off.
        nearby = self.line(np.where(np.isfinite(self.x), self.x, 0))(-1e-7)
        self.epsilon = max(trial.layer.epsilon, *map(_precision_of, [nearby, self.theirs[0]]))
        self.columns: dict[int, Slopes] = {}  # of the true Jacobian, by the input's entry
        self.entries = np.flatnonzero(np.isfinite(self.x))  # those that are judged
        self._read_probes()

    @property
    def has_nan(self) -> bool:
        """Whether the learner's gradient holds NaN or inf."""
        return not np.isfinite(self.theirs[0][self.entries]).all()

    def pass_over_nan(self) -> None:
        """Judge only the entries at which the learner has a number."""
        self.entries = self.entries[np.isfinite(self.theirs[0][self.entries])]

    def _read_probes(self) -> None:
        # Steps in proportion to each entry stay inside a domain, such as that of log, near 0.
        is_usable = np.isfinite(self.x) & np.isfinite(self.theirs[0])
        even = np.where(np.isfinite(self.x), spread(self.x), 0.0)
        relative = np.where(np.isfinite(self.x), np.minimum(np.abs(self.x), 3 * even), 0.0)
        self.probes = [self._probe(even, is_usable)]
        whole = self._probe(even, np.isfinite(self.x)) if self.has_nan else self.probes[0]
        self.is_smooth = bool(_is_trusted(whole.slopes).all())  # every output has a slope here
        if self.trial.layer.seconds("forward") < 0.02 or not self.is_smooth:
            self.probes.append(self._probe(relative, is_usable))

    def allow_for_float16(self) -> None:
        """Start again if long steps show a slope that short ones miss, as under a hidden cast."""
        _, direction, short = self.probes[0]
        long = differences.stencil(self.line(direction), self.trial.out, 0.05)
        room = 3 * (long.with_noise(short.noise).errors + short.errors)
        if (np.abs(long.slopes - short.values) > room).mean() > 0.25:
            self.epsilon = FLOAT16
            self._read_probes()

    def backward(self, dout: Array) -> Array:
        """The learner's gradient for this dout."""
        return self.trial.gradient(self.input, dout)

    def backward_of(self, layer: LearnersLayer) -> Backward:
        """The gradient for the same input from a changed copy of the layer."""
        key, point = self.trial.keys[self.input], self.trial.point
        return lambda dout: _flat(layer.gradients(point, dout).get(key), self.input)

    def line(self, direction: Array) -> OutputsAlong:
        """The forward pass, as a function of how far the input moves in this direction."""
        trial, shape = self.trial, self.input.values.shape

        def output(distance: float) -> Array:
            moved = (self.x + distance * direction).reshape(shape)
            return output_or_nan(trial.layer, {**trial.point, self.input: moved}, trial.out)

        return output

    def _probe(self, scales: Array, is_moved: Mask) -> Direction:
        direction = np.where(is_moved, scales * signed_random(self.x.shape, self.trial.rng), 0)
        slopes = differences.slopes_along(self.line(direction), self.trial.out, self.epsilon)
        return Direction(scales, direction, slopes)

    # Tests of all entries at once.

    @property
    def is_tested(self) -> bool:
        """Whether any slope could be found, even one of 0."""
        return any(
            probe.direction.any() and _is_trusted(probe.slopes).any() for probe in self.probes
        )

    @property
    def is_settled(self) -> bool:
        """Whether the slopes here are so clear, and so well met, that no other point is needed."""
        slopes = self.probes[0].slopes
        is_clear = slopes.errors < 1e-7 * typical(slopes.values)
        if is_clear.mean() < 0.98 or not np.isfinite(self.theirs[0]).all():
            return False
        is_flat = np.abs(slopes.values) < 1e-6 * typical(slopes.values)
        return is_flat.mean() < 0.8 and self.fits_directions(self.backward, tolerance=1e-10)

    def fits_directions(self, backward: Backward, tolerance: float = TOLERANCE) -> bool:
        """Whether a backward pass is right along the random directions."""
        return all(self._misfit(backward, probe, tolerance) <= 1 for probe in self.probes)

    def _misfit(self, backward: Backward, probe: Direction, tolerance: float = TOLERANCE) -> float:
        """The gap between g·v and dout·(J·v), as a multiple of what errors could explain."""
        is_trusted, worst = _is_trusted(probe.slopes), 0.0
        for dout in self.trial.douts:
            if not is_trusted.all():  # an output at a kink is given no say
                dout = np.where(is_trusted, dout, 0)
            theirs = np.where(probe.direction == 0, 0, backward(dout) * probe.direction)
            right, room = self._weighted(probe.slopes, dout, tolerance)
            room += tolerance * length(theirs)
            gap = abs(theirs.sum() - right)
            if gap > 0:
                worst = max(worst, gap / room if room else math.inf)
        return worst

    def _weighted(self, slopes: Slopes, dout: Array, tolerance: float) -> tuple[float, float]:
        """dout·slopes, and how far from it a right answer may be."""
        errors = np.where(dout == 0, 0, dout * slopes.errors)
        terms = dout * slopes.values
        return terms.sum(), SAFETY * length(errors) + tolerance * length(terms)

    # Tests of single entries.

    @property
    def is_sampled(self) -> bool:
        """Whether some entries have not been looked at one by one."""
        return len(self.columns) < len(self.entries)

    def read_columns(self, seconds: float) -> None:
        """Find every column of the true Jacobian, or as many as there is time for."""
        calls = 1 if self.probes[0].slopes.is_linear else 4
        each = calls * self.trial.layer.seconds("forward") + 1e-4
        count = int(min(seconds / each, MOST_NUMBERS_KEPT / self.trial.out.size))
        entries = self.entries
        if count < len(entries):
            entries = self.trial.rng.choice(entries, max(count, 1), replace=False)
        for entry in entries:
            self.column(int(entry))

    def column(self, entry: int) -> Slopes:
        """The slope of every output with respect to one entry of the input."""
        if entry not in self.columns:
            first, last = self.probes[0], self.probes[-1]
            column = self._read_column(entry, first, first.slopes.step)
            # The step that suits most entries may be too long for this one.
            if np.isinf(column.errors[np.isfinite(self.trial.out)]).any():
                column = self._read_column(entry, last, differences.USUAL_STEP)
            self.columns[entry] = column
        return self.columns[entry]

    def _read_column(self, entry: int, probe: Direction, step: float) -> Slopes:
        direction, out, known = np.zeros_like(self.x), self.trial.out, probe.slopes
        scale = direction[entry] = probe.scales[entry] or 1.0
        line = self.line(direction)
        if known.is_linear:
            slopes = differences.one_sided(line, out, step / 4, known.noise)
        else:
            slopes = differences.stencil(line, out, step).with_noise(known.noise)
        errors = np.where(_is_trusted(slopes), slopes.errors, np.inf)
        return slopes._replace(values=slopes.values / scale, errors=errors / scale)

    def row(self, output: int) -> Array:
        """A row of the learner's Jacobian: their gradient for a dout that is 1 at this output."""
        dout = np.zeros_like(self.trial.out)
        dout[output] = 1
        return self.backward(dout)

    def right(self, entry: int, dout: Array) -> tuple[float, float]:
        """One entry of the right gradient, and how far from it a right answer may be."""
        return self._weighted(self.column(entry), dout, TOLERANCE)

    def wrong_entries(self, backward: Backward) -> list[int]:
        """Those of the entries with a known column at which a backward pass is wrong."""
        wrong = set()
        for dout in self.trial.douts:
            gradient = backward(dout)
            rounding = (SAFETY * self.epsilon + TOLERANCE) * typical(gradient)
            for entry in self.columns:
                right, room = self.right(entry, dout)
                if np.isfinite(room) and not abs(gradient[entry] - right) <= room + rounding:
                    wrong.add(entry)
        return sorted(wrong)

    def fits(self, backward: Backward) -> bool:
        """Whether a backward pass is right in every test."""
        return not self.wrong_entries(backward) and self.fits_directions(backward)

    def find_wrong_entry(self) -> None:
        """Where a sample has missed the fault, halve a direction until one entry is left."""
        probe = max(self.probes, key=lambda probe: self._misfit(self.backward, probe))
        entries = np.flatnonzero(probe.direction)
        while len(entries) > 1:
            first, second = np.array_split(entries, 2)
            direction = np.zeros_like(self.x)
            direction[first] = probe.direction[first]
            found = differences.stencil(self.line(direction), self.trial.out, probe.slopes.step)
            half = Direction(probe.scales, direction, found.with_noise(probe.slopes.noise))
            entries = first if self._misfit(self.backward, half) > 1 else second
        self.column(int(entries[0]))


def _is_trusted(slopes: Slopes) -> Mask:
    """Whether an error is small beside the slopes, or is no more than rounding."""
    is_small = slopes.errors <= 0.02 * typical(slopes.values)
    is_rounding = slopes.errors <= 3 * slopes.noise / slopes.step
    return np.asarray((is_small | is_rounding) & np.isfinite(slopes.errors))


def _precision_of(numbers: Array) -> float:
    """Numbers that were computed in a shorter float show it, even if they come as float64."""
    for dtype in (np.float16, np.float32):
        if numbers.any() and (numbers.astype(dtype) == numbers).all():
            return float(np.finfo(dtype).eps)
    return FLOAT64
