"""Gradients that a learner has typed in: the digits that they show, and the room for rounding."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from decimal import Decimal

import numpy as np

from ..delta.problem import Problem
from ..sheet.evaluation import evaluate
from ..sheet.network import NetworkSheet
from ..sheet.precision import Precision
from ..support.tables import Array, Index, Mask
from .gradients import Gradients
from .rounding import HABITS, numbers_under, rounded

_MOST_NUMBERS_READ = 2000  # of an array, to tell how it was rounded
_MOST_DIGITS_ON_PAPER = 7
_MOST_TERMS_ON_PAPER = 2000


class TypedGradients(Gradients):
    """They may have been worked out on paper, with every step rounded."""

    def __init__(self, arrays: Mapping[str, Array], problem: Problem, lr: float | None) -> None:
        super().__init__(arrays, problem, lr)
        self._shown = {key: _digits_and_decimals(array) for key, array in arrays.items()}
        self._digits, self._decimals = _most(np.hstack(list(self._shown.values())))

    @functools.cached_property
    def half_unit(self) -> Array:
        """How far off each number may be, if all the results were rounded alike."""
        return self.noise + 0.51 * _unit(self.numbers, self._digits, self._decimals)

    def are_nearly(self, gradients: Array) -> bool:
        """Whether the learner's numbers are these, but for a little in their last digits."""
        return bool(self.agree(gradients, self._nearly).all())

    @functools.cached_property
    def _nearly(self) -> Array:
        return np.minimum(self.tolerance, 8 * self.half_unit)

    @functools.cached_property
    def half_own_unit(self) -> Array:
        """Each array, and each number that was typed, may have been rounded in a way of its own."""
        half = self.half_unit.copy()
        for key, array in self.arrays.items():
            shown, places = self._shown[key], self.problem.network.keys[key]
            digits, decimals = _most(shown)
            # 0.4 among longer numbers is more likely 0.40 than rounded to one decimal.
            unit = _unit(array, max(digits, 2), max(decimals, 2))
            if shown.shape[1] == array.size:
                own = 10.0 ** -np.maximum(shown[1], 2).reshape(array.shape)
                unit = np.where(array == 0, unit, np.maximum(unit, own))
            half[places] = np.maximum(half[places], self.noise[places] + 0.51 * unit)
        return half

    @functools.cached_property
    def _precisions(self) -> list[Precision]:
        """What the learner may have worked in: the decimals that they show, or the digits."""
        network = self.problem.network
        biases = [s for key, s in self._shown.items() if network.is_bias[network.keys[key]].all()]
        # A bias's gradient is δ itself, while a weight's may be a product that was not rounded.
        decimals = _most(np.hstack(biases))[1] if biases else 0
        if not 2 <= decimals <= self._decimals:
            decimals = max(self._decimals, 2)
        # A few short numbers are no sign that anyone worked to fewer than three digits.
        fewest = 2 if self.nonzero > 3 and self._decimals > 2 else 3
        found = [Precision(decimals, is_decimals=True), Precision(max(self._digits, fewest))]
        return [precision for precision in found if precision.count <= _MOST_DIGITS_ON_PAPER]

    @functools.cached_property
    def _keeps_digits(self) -> bool:
        """Whether the numbers are more alike in their significant digits than in their decimals."""
        digits, decimals = np.hstack(list(self._shown.values()))
        is_alike = np.sum(digits == self._digits) > np.sum(decimals == self._decimals)
        return bool(is_alike) and 2 < self._digits <= _MOST_DIGITS_ON_PAPER

    @property
    def may_be_on_paper(self) -> bool:
        """Whether the numbers are so short that every step may have been rounded."""
        return bool(self._precisions)

    def _ways(self, sheet: NetworkSheet) -> tuple[list[Array], Array, Array]:
        """A sheet's gradients under each habit, their spread, and a unit of the last digit."""
        exact = self.right if sheet is self.sheet else sheet.by_place(evaluate(sheet), "change")
        has_terms = len(exact) * len(self.problem.X) <= _MOST_TERMS_ON_PAPER
        habits = [h for h in HABITS if h.rounds and (has_terms or not h.rounds_terms)]
        ways, spread, unit = [exact], np.zeros(len(exact)), np.zeros(len(exact))
        for precision in self._precisions:
            for habit in habits:
                ways.append(sheet.by_place(numbers_under(sheet, habit, precision), "change"))
                gap = np.abs(ways[-1] - exact)
                np.maximum(spread, gap, out=spread, where=np.isfinite(gap))
            # Where nothing needs rounding, the last digit must be right too.
            is_rounded = spread + np.abs(rounded(exact, precision) - exact) > 1e-12 * np.abs(exact)
            unit = np.maximum(unit, np.where(is_rounded, precision.last_place(exact), 0.0))
        if self._keeps_digits:  # a last digit of 1.02 is worth ten of 9.98's
            spread += 10.0 ** (1 - self._digits) / 2 * np.abs(exact)
        # In one number the roundings may happen to cancel, so its neighbours count too.
        for bank in sheet.banks:
            spread[bank.places] += spread[bank.places].mean()
        return ways, spread, unit

    @functools.cached_property
    def _right_ways(self) -> tuple[list[Array], Array, Array]:
        return self._ways(self.sheet)

    @functools.cached_property
    def tolerance(self) -> Array:
        """How far off each number may be, if every step was rounded."""
        _, spread, unit = self._right_ways
        tolerance = self.half_own_unit.copy()
        for key, array in self.arrays.items():
            if array.any():  # a whole array of zeros is no slip in the last digit
                own = self.problem.network.keys[key]
                tolerance[own] += spread[own] + unit[own]
        return tolerance

    @property
    def widest_tolerance(self) -> Array:
        """The same for numbers with mistakes in them. Where they are larger, so is their noise."""
        tolerance = self.tolerance.copy()
        for key, array in self.arrays.items():
            places = self.problem.network.keys[key]
            theirs, right = np.abs(array).max(), np.abs(self.right[places]).max()
            if theirs:
                unit = max(precision.last_place(theirs) for precision in self._precisions)
                gain = min(theirs / right, 10.0) if theirs > right > 0 else 1.0
                tolerance[places] = gain * tolerance[places] + 2 * unit
        return tolerance

    def agree_with(self, sheet: NetworkSheet) -> Mask:
        """Number by number, whether the sheet gives them, under the habit that suits each array.

        Nobody keeps to one habit throughout, so a number may stray from that one by as much as the
        habits differ. But where rounding has wrecked a result, as in a saturated unit, being
        somewhere between the habits is not enough.
        """
        ways, spread, unit = self._right_ways if sheet is self.sheet else self._ways(sheet)
        found = np.ones(len(self.right), bool)
        for key, array in self.arrays.items():
            own = self.problem.network.keys[key]
            results = np.array([way[own] for way in ways])
            tolerance = self.half_own_unit[own]
            if array.any():
                sizes = np.abs(results).max(axis=tuple(range(1, results.ndim)), keepdims=True)
                stray = np.minimum(spread[own], 3 * unit[own] + 0.05 * sizes)
                tolerance = tolerance + unit[own] + stray
            found[own] = max(np.abs(array - results) <= tolerance, key=np.count_nonzero)
        return found


def _unit(numbers: Array, digits: int, decimals: int) -> Array:
    """What one unit of the last digit is worth, under whichever rounding is coarser."""
    return np.maximum(10.0**-decimals, Precision(digits).last_place(numbers))


def _digits_and_decimals(array: Array) -> Index:
    """Two rows: each number's count of significant digits, and of decimals."""
    numbers = array.ravel()
    if len(numbers) > _MOST_NUMBERS_READ:
        # The smallest numbers have most decimals, and the largest most digits.
        ranked, half = np.sort(np.abs(numbers[numbers != 0])), _MOST_NUMBERS_READ // 2
        numbers = np.r_[0.0, ranked[:half], ranked[-half + 1 :]]
    with np.errstate(over="ignore"):
        is_single = (numbers.astype(np.float32) == numbers).all()
    texts = map(str, numbers.astype(np.float32)) if is_single else (f"{n:.15g}" for n in numbers)
    forms = [Decimal(text).normalize().as_tuple() for text in texts]
    shown = np.array([(len(form.digits), -int(form.exponent)) for form in forms]).T
    shown[0, (shown[0] == 1) & (shown[1] < 0)] = 2  # nobody writes 100 for 140
    shown[0, numbers == 0] = 0
    return shown


def _most(shown: Index) -> tuple[int, int]:
    """Zeros alone show no rounding: a sheet of them is not right to the nearest whole number."""
    digits, decimals = shown.max(axis=1).tolist()
    return (digits, max(decimals, 0)) if digits else (15, 300)
