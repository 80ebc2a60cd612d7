"""These are gradients that a learner has typed in, and the room that they get for rounding.

There are five tolerances, from the tightest to the widest:

    half_unit         only the results were rounded, and all of them alike
    half_own_unit     only the results were rounded, but each perhaps in its own way
    agree_with        every step was rounded, by roughly one of the habits in rounding.py
    tolerance         every step was rounded, by any mixture of the habits
    widest_tolerance  the same, in numbers that a mistake has made larger
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..delta.problem import Problem
from ..sheet.evaluation import evaluate
from ..sheet.network import NetworkSheet
from ..sheet.precision import Precision
from ..support.tables import Array, Mask
from .digits import DigitsShown, last_digit_unit
from .gradients import Gradients
from .rounding import HABITS, numbers_under, rounded, widen

_HALF = 0.51  # a little over ½, so that an exact half may be rounded either way
_MOST_DIGITS_ON_PAPER = 7
_MOST_TERMS_ON_PAPER = 2000


class _OnPaper(NamedTuple):
    """This is what a sheet gives when worked on paper. Each array has a number per parameter."""

    results: list[Array]  # the exact gradients, and then those under each habit of rounding
    spread: Array  # how far the habits stray from the exact ones
    unit: Array  # what 1 in the last place is worth, or 0 where nothing needs rounding


class TypedGradients(Gradients):
    """They may have been worked out on paper, with every step rounded."""

    def __init__(self, arrays: Mapping[str, Array], problem: Problem, lr: float | None) -> None:
        super().__init__(arrays, problem, lr)
        self._shown_by_key = {key: DigitsShown.of(array) for key, array in arrays.items()}
        self._shown = DigitsShown.joined(self._shown_by_key.values())
        self._digits = self._shown.most_digits
        self._decimals = self._shown.most_decimals

    @functools.cached_property
    def half_unit(self) -> Array:
        """How far off each number may be, if all the results were rounded alike."""
        return self.noise + _HALF * last_digit_unit(self.numbers, self._digits, self._decimals)

    @functools.cached_property
    def half_own_unit(self) -> Array:
        """How far off each number may be, if each array or number was rounded in its own way."""
        half = self.half_unit.copy()
        for key, array in self.arrays.items():
            shown = self._shown_by_key[key]
            # 0.4 among longer numbers is more likely 0.40 than rounded to one decimal.
            unit = last_digit_unit(array, max(shown.most_digits, 2), max(shown.most_decimals, 2))
            if len(shown.decimals) == array.size:  # every number was read, and not just a sample
                own_unit = 10.0 ** -np.maximum(shown.decimals, 2).reshape(array.shape)
                unit = np.where(array == 0, unit, np.maximum(unit, own_unit))
            places = self.problem.network.keys[key]
            half[places] = np.maximum(half[places], self.noise[places] + _HALF * unit)
        return half

    def agree_with(self, sheet: NetworkSheet) -> Mask:
        """Tell for each number whether the sheet gives it, under the habit that suits its array.

        Nobody keeps to one habit throughout, so a number may stray from that one by as much as the
        habits differ. But where rounding has wrecked a result, as in a saturated unit, being
        somewhere between the habits is not enough.
        """
        if sheet is self.sheet:
            paper = self._right_on_paper
        else:
            paper = self._on_paper(sheet, sheet.by_place(evaluate(sheet), "change"))
        agrees = np.ones(len(self.right), bool)
        for key, array in self.arrays.items():
            places = self.problem.network.keys[key]
            results = np.array([result[places] for result in paper.results])  # (habits, …)
            tolerance = self.half_own_unit[places]
            if array.any():
                unit = paper.unit[places]
                largest = np.abs(results).max(axis=tuple(range(1, results.ndim)), keepdims=True)
                stray = np.minimum(paper.spread[places], 3 * unit + 0.05 * largest)
                tolerance = tolerance + unit + stray
            agrees_by_habit = np.abs(array - results) <= tolerance
            agrees[places] = max(agrees_by_habit, key=np.count_nonzero)
        return agrees

    @functools.cached_property
    def tolerance(self) -> Array:
        """How far off each number may be, if every step was rounded."""
        paper = self._right_on_paper
        tolerance = self.half_own_unit.copy()
        for key, array in self.arrays.items():
            if array.any():  # a whole array of zeros is no slip in the last digit
                places = self.problem.network.keys[key]
                tolerance[places] += paper.spread[places] + paper.unit[places]
        return tolerance

    @property
    def widest_tolerance(self) -> Array:
        """The `tolerance` for mistaken numbers. Where they are larger, so is their rounding."""
        tolerance = self.tolerance.copy()
        for key, array in self.arrays.items():
            places = self.problem.network.keys[key]
            theirs = np.abs(array).max()
            right = np.abs(self.right[places]).max()
            if theirs:
                unit = max(precision.last_place(theirs) for precision in self._precisions)
                growth = min(theirs / right, 10.0) if theirs > right > 0 else 1.0
                tolerance[places] = growth * tolerance[places] + 2 * unit
        return tolerance

    def are_nearly(self, gradients: Array) -> bool:
        """Tell whether the learner's numbers are these, but for a little in their last digits."""
        return bool(self.agree(gradients, self._a_few_last_digits).all())

    @functools.cached_property
    def _a_few_last_digits(self) -> Array:
        return np.minimum(self.tolerance, 8 * self.half_unit)

    # The rest works the sheet as the learner may have done on paper.

    @property
    def may_be_on_paper(self) -> bool:
        """Whether the numbers are so short that every step may have been rounded."""
        return bool(self._precisions)

    @functools.cached_property
    def _precisions(self) -> list[Precision]:
        """What the learner may have worked in: the decimals that they show, or the digits."""
        # A few short numbers are no sign that anyone worked to fewer than three digits.
        fewest_digits = 2 if self.nonzero > 3 and self._decimals > 2 else 3
        both = [
            Precision(self._working_decimals(), is_decimals=True),
            Precision(max(self._digits, fewest_digits)),
        ]
        return [precision for precision in both if precision.count <= _MOST_DIGITS_ON_PAPER]

    def _working_decimals(self) -> int:
        """Go by the biases, whose gradient is δ itself: a weight's may be an unrounded product."""
        network = self.problem.network
        of_biases = [
            shown
            for key, shown in self._shown_by_key.items()
            if network.is_bias[network.keys[key]].all()
        ]
        if of_biases:
            decimals = DigitsShown.joined(of_biases).most_decimals
            if 2 <= decimals <= self._decimals:
                return decimals
        return max(self._decimals, 2)

    @functools.cached_property
    def _keeps_digits(self) -> bool:
        """Whether the numbers are more alike in their significant digits than in their decimals."""
        with_all_digits = np.count_nonzero(self._shown.digits == self._digits)
        with_all_decimals = np.count_nonzero(self._shown.decimals == self._decimals)
        is_on_paper = 2 < self._digits <= _MOST_DIGITS_ON_PAPER
        return is_on_paper and bool(with_all_digits > with_all_decimals)

    @functools.cached_property
    def _right_on_paper(self) -> _OnPaper:
        return self._on_paper(self.sheet, self.right)

    def _on_paper(self, sheet: NetworkSheet, exact: Array) -> _OnPaper:
        """Work a sheet under each habit of rounding. `exact` has its gradients with none."""
        habits = [habit for habit in HABITS if habit.rounds]
        if len(exact) * len(self.problem.X) > _MOST_TERMS_ON_PAPER:
            habits = [habit for habit in habits if not habit.rounds_terms]
        results = [exact]
        spread = np.zeros(len(exact))
        unit = np.zeros(len(exact))
        for precision in self._precisions:
            for habit in habits:
                result = sheet.by_place(numbers_under(sheet, habit, precision), "change")
                results.append(result)
                widen(spread, result, exact)
            # Where nothing needs rounding, the last digit must be right too.
            is_rounded = spread + np.abs(rounded(exact, precision) - exact) > 1e-12 * np.abs(exact)
            unit = np.maximum(unit, np.where(is_rounded, precision.last_place(exact), 0.0))
        if self._keeps_digits:  # a last digit of 1.02 is worth ten of 9.98's
            spread += 10.0 ** (1 - self._digits) / 2 * np.abs(exact)
        # In one number the roundings may happen to cancel, so its neighbours count too.
        for bank in sheet.banks:
            spread[bank.places] += spread[bank.places].mean()
        return _OnPaper(results, spread, unit)
