"""This file works out each blank: exactly, from a student's earlier answers, or with a mistake."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....judge import graph_mistakes
from ....judge.mistakes import MISTAKES, with_mistake
from ....judge.rounding import CUTTING, EXACT, Habit, numbers_under
from ....sheet.cells import Numbers, Sheet
from ....sheet.evaluation import Calculator, evaluate
from ....sheet.expressions import Item, Ref, Softmax
from ....sheet.graph import GraphSheet
from ....sheet.network import NetworkSheet
from ....sheet.precision import Precision
from ....support.tables import Array

_MOST_EXTRA_TOLERANCE = 10  # units of the last decimal


class MistakenSolution(NamedTuple):
    """This is a sheet whose formulas have one mistake in them, with the answers that it gives."""

    sheet: Sheet
    answers: Array


class Solutions:
    """These are the solutions to an exercise, whose blanks are the `items` of a `sheet`.

    Here and in marking/, `answers` is a flat array with a number for each blank, or NaN where there
    is none. A sheet keeps its numbers in another way: it has cells, and an array for each cell.
    """

    def __init__(
        self, sheet: NetworkSheet | GraphSheet, items: Sequence[Item], precision: Precision
    ) -> None:
        self.sheet = sheet
        self.items = items
        self.precision = precision
        self.unit = 10.0**-precision.count  # one unit of the last decimal, such as 0.0001

        # Lay the cells that have blanks end to end. Each cell then has a slice of one long array,
        # and each blank has a position in it.
        self._slices: dict[Ref, slice] = {}
        self._length = 0
        positions = []
        for item in items:
            rows, columns = sheet.shapes[item.ref]
            if item.ref not in self._slices:
                self._slices[item.ref] = slice(self._length, self._length + rows * columns)
                self._length += rows * columns
            start = self._slices[item.ref].start
            positions.append(start + int(item.row) * columns + int(item.column))
        self._positions = np.array(positions)

    def as_answers(self, numbers: Numbers) -> Array:
        """Pick the number for each blank out of the cells' arrays."""
        flat: Array = np.concatenate([numbers[cell] for cell in self._slices], axis=None)
        return flat.take(self._positions)

    def as_cells(self, answers: Array) -> Numbers:
        """Put each answer in its place in its cell's array. All other places get NaN."""
        flat = np.full(self._length, np.nan)
        flat[self._positions] = answers
        shapes = self.sheet.shapes
        return {cell: flat[own].reshape(shapes[cell]) for cell, own in self._slices.items()}

    @functools.cached_property
    def right(self) -> Array:
        """The exact answers."""
        return self.as_answers(evaluate(self.sheet))

    @functools.cached_property
    def givens(self) -> Array:
        """All the numbers that the sheet starts from, as one flat array."""
        return np.concatenate(list(self.sheet.givens.values()), axis=None)

    def worked_from(self, answers: Array, habit: Habit = EXACT) -> Array:
        """Return what each blank comes to, when it is worked from the earlier of these answers.

        Say that the blanks are q = 1 + 2 and L = 4·q. From the answers [5, NaN], they come to
        [3, 20]. Where an answer is NaN, the work goes on from that blank's own result. `habit`
        says how the student rounds along the way.
        """
        written = None if np.isnan(answers).all() else self.as_cells(answers)
        return self.as_answers(numbers_under(self.sheet, habit, self.precision, written))

    def worked_under_habits(self, answers: Array, habits: Iterable[Habit]) -> Array:
        """Return a row of `worked_from` for each habit."""
        return np.array([self.worked_from(answers, habit) for habit in habits])  # (habits, blanks)

    @functools.cached_property
    def from_zeros(self) -> Array:
        """What each blank comes to if all earlier answers are 0. A new weight is then the old."""
        return self.worked_from(np.zeros(len(self.items)))

    @functools.cached_property
    def mistaken(self) -> dict[str, MistakenSolution]:
        """The solution with each known mistake that can be made here, by the mistake's name."""
        sheets: Mapping[str, Sheet]
        if isinstance(self.sheet, GraphSheet):
            sheets = graph_mistakes.mistaken_sheets(self.sheet)
        else:
            sheets = mistaken_sheets(self.sheet, MISTAKES)
        return {
            cause: MistakenSolution(sheet, self.as_answers(evaluate(sheet)))
            for cause, sheet in sheets.items()
        }

    @functools.cached_property
    def known_wrong_answers(self) -> Array:
        """A row for `from_zeros` and for each mistake, with NaN where it gives the right answer."""
        rows = np.array([self.from_zeros, *(each.answers for each in self.mistaken.values())])
        return np.where(abs(rows - self.right) > self.unit, rows, np.nan)  # (1 + mistakes, blanks)

    @functools.cached_property
    def extra_tolerance(self) -> Array:
        """How far each answer may move, if a student rounds numbers that have no blank."""
        moved = abs(self.worked_under_habits(self.right, CUTTING) - self.right)
        tolerance: Array = np.nan_to_num(moved).max(axis=0) + self.softmax_tolerance
        return np.fmin(tolerance, _MOST_EXTRA_TOLERANCE * self.unit)

    @functools.cached_property
    def softmax_tolerance(self) -> Array:
        """How far each answer may move, if a student rounds the exponentials of a softmax."""
        tolerance = np.zeros(len(self.items))
        for cell, formula in self.sheet.cells.items():
            if isinstance(formula, Softmax):
                tolerance += self._tolerance_for_softmax(cell, formula)
        return np.fmin(tolerance, _MOST_EXTRA_TOLERANCE * self.unit)

    def _tolerance_for_softmax(self, cell: Ref, softmax: Softmax) -> Array:
        numbers = evaluate(self.sheet)
        scores = Calculator(numbers).value(softmax.inner)  # (classes, patterns)
        p = numbers[cell]  # (classes, patterns)

        # If each of n exponentials is off by ε, then p is off by ε·(1 + (n − 2)·p) / their sum at
        # most. Some students take the largest score off first, which can make that sum smaller.
        largest = scores.max(axis=0).clip(min=0)
        total = np.exp(scores - largest).sum(axis=0).clip(min=0.5)
        error = self.unit / 2 * (1 + (len(p) - 2) * p) / total
        zeros = {other: 0 * array for other, array in numbers.items()}
        tolerance = self.as_answers(zeros | {cell: error})

        # A probability that has no blank is not seen, so its error moves the later answers too.
        written = self.as_cells(self.right)
        has_no_blank = np.isnan(written.get(cell, np.full(p.shape, np.nan)))
        for row in np.flatnonzero(has_no_blank.any(axis=1)):
            moved = p.copy()
            moved[row] += np.where(has_no_blank[row], error[row] + self.unit / 2, 0)
            answers = self.as_answers(evaluate(self.sheet, written | {cell: moved}))
            tolerance += abs(answers - self.right)
        return tolerance


def mistaken_sheets(sheet: NetworkSheet, causes: Iterable[str]) -> dict[str, NetworkSheet]:
    """Return the sheet with each of these mistakes in it, for those that can be made on it."""
    sheets = {cause: with_mistake(sheet, cause) for cause in causes}
    return {cause: mistaken for cause, mistaken in sheets.items() if mistaken is not None}
