"""This holds a learner's gradients beside the right ones.

How far off they may be depends on where they come from: see typed.py and computed.py.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Mapping

import numpy as np

from ..delta.problem import Problem
from ..sheet.expressions import Ref
from ..sheet.network import NetworkSheet, TrainingSettings
from ..sheet.notation import Notation
from ..support.tables import Array, Mask
from .search import Answers

_PLAIN_GRADIENTS = Notation(sign=-1)  # its changes are ∂E/∂w, whatever the learner's course has
_FLOAT32_NOISE = 2e-6  # learners' code may well run in single precision


class Gradients(abc.ABC):
    """`arrays` has the learner's ∂E/∂w for some of the keys of `state_dict`.

    The other arrays here have a number for each parameter. `numbers` are the learner's, with NaN
    for those left out, and `right` the true ones. `noise` is what single precision may change.
    """

    def __init__(self, arrays: Mapping[str, Array], problem: Problem, lr: float | None) -> None:
        self.arrays = arrays
        self.problem = problem
        self.lr = lr
        self.right = right_gradients(problem)
        self.numbers = np.full(len(self.right), np.nan)
        self.noise = np.zeros(len(self.right))
        for key, array in arrays.items():
            places = problem.network.keys[key]
            sizes = finite_sizes(array)
            self.numbers[places] = array
            self.noise[places] = _FLOAT32_NOISE * (sizes + sizes.max()) + 1e-15
        self.is_given = ~np.isnan(self.numbers)

    @property
    @abc.abstractmethod
    def half_unit(self) -> Array:
        """How far off each number may be if only the results were rounded: 0.005 for 0.12."""

    @property
    @abc.abstractmethod
    def tolerance(self) -> Array:
        """How far off each number may be, if the steps on the way were inexact too."""

    @abc.abstractmethod
    def are_nearly(self, gradients: Array) -> bool:
        """Tell whether the learner's numbers are these, but for a little in their last digits."""

    @functools.cached_property
    def sheet(self) -> NetworkSheet:
        """The right working of one step. Its cells "dw" and "db" have ∂E/∂w."""
        return NetworkSheet(self.problem, _PLAIN_GRADIENTS, TrainingSettings(self.lr))

    @functools.cached_property
    def nonzero(self) -> int:
        """How many of the learner's numbers are not 0."""
        return int(np.count_nonzero(self.numbers[self.is_given]))

    def agree(self, gradients: Array, tolerance: Array) -> Mask:
        """Tell for each number whether the learner has it. What is left out always agrees."""
        return np.asarray((np.abs(self.numbers - gradients) <= tolerance) | ~self.is_given)

    def answers(self, tolerance: Array) -> Answers:
        """Return the learner's numbers by the cells of the sheet, for the search."""
        return as_answers(self.sheet, self.numbers, tolerance)

    def wrong_cells(self, is_right: Mask) -> list[Ref]:
        """Return the cells that have a wrong number, given a verdict for each parameter.

        Only these may be called "scaled": in a right array, a factor would only undo another slip.
        """
        return [
            self.sheet.bank_ref("change", number)
            for number, bank in enumerate(self.sheet.banks)
            if not is_right[bank.places].all()
        ]


def right_gradients(problem: Problem) -> Array:
    """Return each parameter's ∂E/∂w by the closed form, which is quicker than making a sheet."""
    return -problem.changes(np.sum([run.backward() for run in problem.runs()], axis=0))


def as_answers(sheet: NetworkSheet, numbers: Array, tolerance: Array) -> Answers:
    """Sort a number for each parameter into the sheet's cells. NaN stands for one left out."""
    numbers_by_cell = {}
    tolerance_by_cell = {}
    for number, bank in enumerate(sheet.banks):
        if not np.isnan(numbers[bank.places]).all():
            ref = sheet.bank_ref("change", number)
            numbers_by_cell[ref] = numbers[bank.places]
            tolerance_by_cell[ref] = tolerance[bank.places]
    return Answers(numbers_by_cell, tolerance_by_cell)


def finite_sizes(array: Array) -> Array:
    """Return the absolute values, with 0 for inf and NaN, which must not widen a tolerance."""
    return np.where(np.isfinite(array), np.abs(array), 0.0)
