"""A learner's gradients, beside the right ones.

How far off they may be depends on where they come from: see typed.py and computed.py.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Mapping

import numpy as np

from ..delta.problem import Problem
from ..sheet.network import NetworkSheet, TrainingSettings
from ..sheet.notation import Notation
from ..support.tables import Array, Mask
from .search import Answers

_PLAIN = Notation(sign=-1)  # its changes are ∂E/∂w, whatever the learner's course has
_FLOAT32_NOISE = 2e-6  # learners' code may well run in single precision


class Gradients(abc.ABC):
    """`arrays` has the learner's ∂E/∂w for some of the keys of `state_dict`.

    The other arrays here have a number for each parameter. `numbers` are the learner's, with NaN
    for those left out, and `right` the true ones. `noise` is what single precision may change.
    """

    def __init__(self, arrays: Mapping[str, Array], problem: Problem, lr: float | None) -> None:
        self.arrays, self.problem, self.lr = arrays, problem, lr
        self.right = right_gradients(problem)
        self.numbers = np.full(len(self.right), np.nan)
        self.noise = np.zeros(len(self.right))
        for key, array in arrays.items():
            places, size = problem.network.keys[key], finite_sizes(array)
            self.numbers[places] = array
            self.noise[places] = _FLOAT32_NOISE * (size + size.max()) + 1e-15
        self.is_given = ~np.isnan(self.numbers)

    @property
    @abc.abstractmethod
    def half_unit(self) -> Array:
        """How far off each number may be, if only the results were rounded."""

    @property
    @abc.abstractmethod
    def tolerance(self) -> Array:
        """How far off each number may be, if the steps on the way were inexact too."""

    @abc.abstractmethod
    def are_nearly(self, gradients: Array) -> bool:
        """Whether the learner's numbers are these, but for a little in their last digits."""

    @functools.cached_property
    def sheet(self) -> NetworkSheet:
        """The right working of one step. Its cells "dw" and "db" have ∂E/∂w."""
        return NetworkSheet(self.problem, _PLAIN, TrainingSettings(self.lr))

    @functools.cached_property
    def nonzero(self) -> int:
        """How many of the learner's numbers are not 0."""
        return int(np.count_nonzero(self.numbers[self.is_given]))

    def agree(self, gradients: Array, tolerance: Array) -> Mask:
        """Number by number, whether the learner has these. What is left out always agrees."""
        return np.asarray((np.abs(self.numbers - gradients) <= tolerance) | ~self.is_given)

    def answers(self, tolerance: Array) -> Answers:
        """The learner's numbers by the cells of the sheet, for the search."""
        return as_answers(self.sheet, self.numbers, tolerance)


def finite_sizes(array: Array) -> Array:
    """The absolute values, with 0 for inf and NaN, which must not widen a tolerance."""
    return np.where(np.isfinite(array), np.abs(array), 0.0)


def right_gradients(problem: Problem) -> Array:
    """∂E/∂w for each parameter, by the closed form, which is quicker than making a sheet."""
    return -problem.changes(np.sum([run.backward() for run in problem.runs()], axis=0))


def as_answers(sheet: NetworkSheet, numbers: Array, tolerance: Array) -> Answers:
    """From arrays that have a number for each parameter, with NaN where the learner has none."""
    places = {
        sheet.bank_ref("change", number): bank.places
        for number, bank in enumerate(sheet.banks)
        if not np.isnan(numbers[bank.places]).all()
    }
    return Answers(
        {ref: numbers[own] for ref, own in places.items()},
        {ref: tolerance[own] for ref, own in places.items()},
    )
