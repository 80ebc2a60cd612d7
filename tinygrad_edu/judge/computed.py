"""Gradients that a learner's code has computed, and how far off those of right code may be."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np

from ..delta.problem import Problem
from ..sheet.network import NetworkSheet, TrainingSettings
from ..sheet.notation import Notation
from ..sheet.precision import Precision
from ..support.tables import Array, Mask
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
        tolerance, sizes = self.half_unit.copy(), finite_sizes(self.numbers)
        for layer in self.problem.network.layers:
            tolerance[layer.places] += _APPROXIMATION * sizes[layer.places].max()
        return tolerance

    def are_nearly(self, gradients: Array) -> bool:
        """Whether the learner's numbers are these, or an approximation of them."""
        return bool(self.agree(gradients, self.tolerance).all())

    def room(self, is_exact: bool) -> Array:
        """How far off each number may be, for code that is exact or for code that is not."""
        return self.half_unit if is_exact else self.tolerance

    def are_right(self, is_exact: bool = False) -> Mask:
        """Number by number, whether the learner has the right one."""
        exactly = self.agree(self.right, self.half_unit)
        if is_exact or exactly.all():
            return exactly
        return self.agree(self.right, self._room_of_right_code)

    @functools.cached_property
    def _room_of_right_code(self) -> Array:
        """The patterns' δs may nearly cancel in a gradient, while their errors do not."""
        room, problem = self.tolerance.copy(), self.problem
        run = problem.run()
        run.backward()
        for layer, site in zip(problem.network.layers, run.layers):
            room[layer.places] += _APPROXIMATION * problem.scale * np.abs(site.delta).max()
        return room

    @functools.cached_property
    def search(self) -> Search:
        """The search for known mistakes on this net."""
        return Search(self.sheet, self.answers(self.half_unit).numbers)


class UpdateGradients(ComputedGradients):
    """The gradients that an update implies: (old weight − new weight) / lr."""

    def __init__(self, new: Mapping[str, Array], problem: Problem, lr: float) -> None:
        old, keys = problem.weights, problem.network.keys
        super().__init__({key: (old[keys[key]] - new[key]) / lr for key in new}, problem, lr)
        self._rate = lr
        # A step is a small difference of two large numbers, so it has their error.
        for key, array in new.items():
            self.noise[keys[key]] += 4 * _precision_of(array) * np.abs(old).max() / abs(lr)

    @functools.cached_property
    def sheet(self) -> NetworkSheet:
        """Its cells "dw" and "db" have the steps, so that a slip with the rate shows in them."""
        return NetworkSheet(self.problem, _STEPS, TrainingSettings(self._rate))

    def answers(self, tolerance: Array) -> Answers:
        """The learner's steps by the cells of the sheet, for the search."""
        return as_answers(self.sheet, -self._rate * self.numbers, abs(self._rate) * tolerance)


def _precision_of(array: Array) -> float:
    """That of float32 if the numbers have been through it, and else that of float64."""
    with np.errstate(over="ignore"):
        is_single = (array.astype(np.float32) == array).all()
    return float(np.finfo(np.float32 if is_single else np.float64).eps)


def _half_of_last_decimal(numbers: Array) -> float:
    """What rounding may have changed, or 0 if the numbers do not look rounded."""

    def have_at_most(decimals: int) -> bool:
        return bool((numbers == rounded(numbers, Precision(decimals, is_decimals=True))).all())

    if not have_at_most(_DECIMALS[-1]):
        return 0.0
    return 0.51 * 10.0 ** -next(filter(have_at_most, _DECIMALS))
