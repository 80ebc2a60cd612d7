"""What the blanks come to: with honest rounding, from earlier answers, or with a known mistake."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....judge import graph_mistakes
from ....judge.mistakes import MISTAKES, with_mistake
from ....judge.rounding import (
    ALL_HABITS,
    CUTTING,
    EXACT,
    ON_PAPER,
    Habit,
    numbers_under,
    room_for_rounding,
)
from ....judge.search import causes_of_wrong_answers
from ....sheet.cells import Numbers, Sheet
from ....sheet.evaluation import Calculator, evaluate
from ....sheet.expressions import Item, Softmax
from ....sheet.graph import GraphSheet
from ....sheet.network import NetworkSheet
from ....sheet.precision import Precision
from ....support.tables import Array

_MOST_ROOM = 10  # units of the last decimal
_USUAL_HABITS = (ON_PAPER, Habit(rounds=True, rounds_terms=True), *CUTTING)


class Target(NamedTuple):
    """What to accept for a blank that is marked by itself, with no errors carried forward."""

    value: float
    tolerance: float
    mistakes: dict[str, tuple[float, float]]  # the value that each gives, and its tolerance

    def grouped(self) -> list[tuple[list[str], tuple[float, float]]]:
        """The mistakes, with those that give one and the same answer together."""
        groups: dict[float, tuple[list[str], tuple[float, float]]] = {}
        for cause, span in self.mistakes.items():
            groups.setdefault(round(span[0], 10), ([], span))[0].append(cause)
        return list(groups.values())


class Solutions:
    """`items` are the numbers of the `sheet` that have a blank.

    A set of answers is a flat array in their order, with NaN where there is no answer.
    """

    def __init__(
        self, sheet: NetworkSheet | GraphSheet, items: Sequence[Item], precision: Precision
    ) -> None:
        self.sheet, self.items, self.precision = sheet, items, precision
        self.unit = 10.0**-precision.count  # of the last decimal that is asked for
        # With the cells laid end to end, each has a stretch and each blank has a position.
        self._shapes = {item.ref: sheet.shapes[item.ref] for item in items}
        sizes = [rows * columns for rows, columns in self._shapes.values()]
        self._starts = dict(zip(self._shapes, itertools.accumulate(sizes, initial=0)))
        self._size = sum(sizes)
        self._positions = np.array(
            [
                self._starts[item.ref]
                + int(item.row) * self._shapes[item.ref][1]
                + int(item.column)
                for item in items
            ]
        )

    def in_blanks(self, numbers: Numbers) -> Array:
        """From the numbers of all the cells to a set of answers."""
        flat: Array = np.concatenate([numbers[ref] for ref in self._shapes], axis=None)
        return flat.take(self._positions)

    def in_cells(self, answers: Array) -> Numbers:
        """From a set of answers to the numbers of their cells."""
        flat, cells = np.full(self._size, np.nan), Numbers()
        flat[self._positions] = answers
        for ref, (rows, columns) in self._shapes.items():
            start = self._starts[ref]
            cells[ref] = flat[start : start + rows * columns].reshape(rows, columns)
        return cells

    def following(self, answers: Array, habits: Iterable[Habit] = (EXACT,)) -> Array:
        """What each blank gives from the earlier ones among these answers: a row for each habit."""
        written = None if np.isnan(answers).all() else self.in_cells(answers)
        found = (numbers_under(self.sheet, habit, self.precision, written) for habit in habits)
        return np.array([self.in_blanks(numbers) for numbers in found])

    @functools.cached_property
    def right(self) -> Array:
        """The exact answers."""
        return self.in_blanks(evaluate(self.sheet))

    @functools.cached_property
    def givens(self) -> Array:
        """All the numbers that the sheet starts from."""
        return np.concatenate([[0.0], *self.sheet.givens.values()], axis=None)

    @functools.cached_property
    def from_zeros(self) -> Array:
        """What each blank gives if every earlier answer is 0, such as the old weight."""
        return np.asarray(self.following(np.zeros(len(self.items)))[0])

    @functools.cached_property
    def lookalikes(self) -> Array:
        """A row of answers from zeros, and one for each mistake. What is right anyway is NaN."""
        rows = np.array([self.from_zeros, *(answers for _, answers in self.mistaken.values())])
        return np.where(abs(rows - self.right) > self.unit, rows, np.nan)

    @functools.cached_property
    def extra_room(self) -> Array:
        """How far each blank may be moved by the rounding of numbers that have no blank."""
        cut = abs(self.following(self.right, CUTTING) - self.right)
        room: Array = np.nan_to_num(cut).max(axis=0) + self.softmax_room
        return np.fmin(room, _MOST_ROOM * self.unit)

    @functools.cached_property
    def softmax_room(self) -> Array:
        """How far each blank may be moved by the rounding of a softmax's exponentials."""
        room, written = np.zeros(len(self.items)), self.in_cells(self.right)
        for ref, formula in self.sheet.cells.items():
            if not isinstance(formula, Softmax):
                continue
            numbers = evaluate(self.sheet)
            scores, p = Calculator(numbers).value(formula.inner), numbers[ref]
            # Each exponential is off by half a unit at most. Some take the largest score off first.
            total = np.exp(scores - scores.max(axis=0).clip(min=0)).sum(axis=0).clip(min=0.5)
            gap = self.unit / 2 * (1 + (len(p) - 2) * p) / total
            room += self.in_blanks({each: 0 * x for each, x in numbers.items()} | {ref: gap})
            own = written.get(ref, np.full(p.shape, np.nan))
            for row in np.flatnonzero(np.isnan(own).any(axis=1)):  # it has no blank to go on from
                moved = p.copy()
                moved[row] += np.isnan(own[row]) * (gap[row] + self.unit / 2)
                room += abs(
                    self.in_blanks(evaluate(self.sheet, written | {ref: moved})) - self.right
                )
        return np.fmin(room, _MOST_ROOM * self.unit)

    @functools.cached_property
    def mistaken(self) -> dict[str, tuple[Sheet, Array]]:
        """For each mistake that can be made here, the sheet with it and the answers it gives."""
        sheets: Mapping[str, Sheet]
        if isinstance(self.sheet, GraphSheet):
            sheets = graph_mistakes.mistaken_sheets(self.sheet)
        else:
            sheets = mistaken_sheets(self.sheet, list(MISTAKES))
        return {cause: (each, self.in_blanks(evaluate(each))) for cause, each in sheets.items()}

    def causes(self, answers: Array, wrong: Sequence[int], tolerance: float) -> dict[str, int]:
        """Each known mistake that was made, and the first of the `wrong` answers that it gives."""
        positions, written = {self.items[at]: at for at in wrong}, self.in_cells(answers)
        if isinstance(self.sheet, GraphSheet):
            found = graph_mistakes.causes_in_graph(self.sheet, written, positions, tolerance)
        else:
            # A mistake can make every δ 0, but it is far likelier that none was worked out.
            has_deltas = any(
                np.nan_to_num(x).any() for ref, x in written.items() if ref.role == "delta"
            )
            worked = [item for item in positions if has_deltas or item.ref.role != "delta"]
            found = causes_of_wrong_answers(self.sheet, written, worked, tolerance)
        return {cause: positions[item] for cause, item in found.items()}

    def targets(self) -> list[Target]:
        """A tolerance takes in all honest rounding, and a unit or two of the last decimal more."""
        right, room = self.right, self._tolerances(self.sheet, ALL_HABITS + CUTTING)
        room += self.softmax_room
        targets = [Target(*span, {}) for span in zip(right.tolist(), room.tolist())]
        for cause, (sheet, answers) in self.mistaken.items():
            own_room, gap = self._tolerances(sheet, _USUAL_HABITS), abs(answers - right)
            shows = np.isfinite(answers) & (gap > 1e-12) & (gap + own_room > room)
            for at in np.flatnonzero(shows).tolist():
                targets[at].mistakes[cause] = float(answers[at]), float(own_room[at])
        return targets

    def _tolerances(self, sheet: Sheet, habits: Iterable[Habit]) -> Array:
        # Over several patterns many exact halves come up, and a learner may round each either way.
        is_long = isinstance(sheet, NetworkSheet) and sum(map(len, sheet.batches)) > 1
        units = 2 if is_long else 1
        return units * self.unit + self.in_blanks(
            room_for_rounding(sheet, self.precision, habits=habits)
        )


def mistaken_sheets(sheet: NetworkSheet, causes: Sequence[str]) -> dict[str, NetworkSheet]:
    """The sheet with each of these mistakes, made in the usual way, if it can be made."""
    sheets = {cause: with_mistake(sheet, cause) for cause in causes}
    return {cause: each for cause, each in sheets.items() if each is not None}
