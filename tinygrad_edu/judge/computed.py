"""These are gradients that a learner's code has computed, and the room that right code gets."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np

from ..delta.problem import Problem
from ..sheet.network import NetworkSheet, TrainingSettings
from ..sheet.notation import Notation
from ..sheet.precision import Precision
from ..support.tables import Array, Mask
from .digits import is_single_precision
from .gradients import Gradients, as_answers, finite_sizes
from .rounding import rounded
from .search import Answers, Search

# An epsilon in a logarithm or a denominator, or a finite difference, moves a gradient by less than
# this share of the largest one in its layer.
_APPROXIMATION = 3e-3
_DECIMALS = range(4, 10)  # results with fewer decimals would not tell the mistakes apart
_STEPS = Notation(sign=-1, rate_in_change=True)  # its changes are −lr·∂E/∂w


class ComputedGradients(Gradients):
    """Code rounds no step on the way, but it may approximate, and it may round its results."""

    def __init__(self, arrays: Mapping[str, Array], problem: Problem, lr: float | None) -> None:
        super().__init__(arrays, problem, lr)
        # From code, a NaN is a wrong number, and not one that was left out.
        for key in arrays:
            self.is_given[problem.network.keys[key]] = True
        self.numbers[self.is_given & np.isnan(self.numbers)] = np.inf

    @functools.cached_property
    def half_unit(self) -> Array:
        """How far off each number may be, if the code has the exact formulas."""
        return self.noise + _half_of_last_decimal(self.numbers[self.is_given])

    @functools.cached_property
    def tolerance(self) -> Array:
        """How far off each number may be, if the code approximates."""
        tolerance = self.half_unit.copy()
        sizes = finite_sizes(self.numbers)
        for layer in self.problem.network.layers:
            tolerance[layer.places] += _APPROXIMATION * sizes[layer.places].max()
        return tolerance

    def are_nearly(self, gradients: Array) -> bool:
        """Tell whether the learner's numbers are these, or an approximation of them."""
        return bool(self.agree(gradients, self.tolerance).all())

    def room(self, is_exact: bool) -> Array:
        """Return how far off each number may be, for code that is exact or for code that is not."""
        return self.half_unit if is_exact else self.tolerance

    def are_right(self, is_exact: bool = False) -> Mask:
        """Tell for each number whether the learner has the right one."""
        exactly = self.agree(self.right, self.half_unit)
        if is_exact or exactly.all():
            return exactly
        return self.agree(self.right, self._room_of_right_code)

    @functools.cached_property
    def _room_of_right_code(self) -> Array:
        """The `tolerance`, widened since the patterns' δs may cancel while their errors do not."""
        room = self.tolerance.copy()
        run = self.problem.run()
        run.backward()
        for numbers in run.layers:
            largest_delta = np.abs(numbers.delta).max()
            room[numbers.layer.places] += _APPROXIMATION * self.problem.scale * largest_delta
        return room

    @functools.cached_property
    def search(self) -> Search:
        """The search for known mistakes on this net."""
        return Search(self.sheet, self.answers(self.half_unit).numbers)


class UpdateGradients(ComputedGradients):
    """These are the gradients that an update implies: (old weight − new weight) / lr."""

    def __init__(self, new: Mapping[str, Array], problem: Problem, lr: float) -> None:
        old = problem.weights
        keys = problem.network.keys
        super().__init__({key: (old[keys[key]] - new[key]) / lr for key in new}, problem, lr)
        self._rate = lr
        # A step is a small difference of two large numbers, so it has their error.
        for key, array in new.items():
            self.noise[keys[key]] += 4 * _machine_epsilon(array) * np.abs(old).max() / abs(lr)

    @functools.cached_property
    def sheet(self) -> NetworkSheet:
        """The right working, with the steps in "dw" and "db", so that a wrong rate shows there."""
        return NetworkSheet(self.problem, _STEPS, TrainingSettings(self._rate))

    def answers(self, tolerance: Array) -> Answers:
        """Return the learner's steps by the cells of the sheet, for the search."""
        return as_answers(self.sheet, -self._rate * self.numbers, abs(self._rate) * tolerance)


def _machine_epsilon(array: Array) -> float:
    """Return that of float32 if the numbers have been through it, and else that of float64."""
    return float(np.finfo(np.float32 if is_single_precision(array) else np.float64).eps)


def _half_of_last_decimal(numbers: Array) -> float:
    """Return what rounding may have changed, or 0 if the numbers do not look rounded."""

    def have_at_most(decimals: int) -> bool:
        return bool((numbers == rounded(numbers, Precision(decimals, is_decimals=True))).all())

    if not have_at_most(max(_DECIMALS)):  # this is the usual case, so it is tested first
        return 0.0
    decimals = next(count for count in _DECIMALS if have_at_most(count))
    return 0.51 * 10.0**-decimals
