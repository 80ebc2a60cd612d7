"""Gradients may follow rightly from a wrong forward pass. This finds the outputs that give them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..sheet.cells import Numbers
from ..sheet.evaluation import evaluate
from ..sheet.passes import LayerCells
from ..support.tables import Array
from .gradients import Gradients

_MOST_FITTED = 24  # nobody works out more outputs than this by hand
_MOST_STEPS = 12
_NUDGE = 1e-6  # the step of a finite difference


class WrongOutput(NamedTuple):
    """This is the output that a learner seems to have used for a unit, in one pattern."""

    layer: int
    unit: int
    pattern: int
    theirs: float
    right: float


class _Unknown(NamedTuple):
    """The net of this unit in this pattern is to be fitted."""

    cells: LayerCells
    unit: int
    pattern: int

    def net_in(self, numbers: Numbers) -> float:
        return numbers[self.cells.net].item(self.unit, self.pattern)

    def out_in(self, numbers: Numbers) -> float:
        return numbers[self.cells.out].item(self.unit, self.pattern)


def wrong_outputs(gradients: Gradients) -> list[WrongOutput]:
    """Find one unit's output, or else all the network's, that would give the learner's numbers."""
    sheet = gradients.sheet
    if len(sheet.passes) > 1:
        return []
    right = evaluate(sheet)
    for unknowns in _sets_to_try(sheet.passes[0].layers, len(gradients.problem.X)):
        if len(unknowns) >= gradients.nonzero:  # with so many unknowns, anything would fit
            continue
        theirs = _fit(gradients, unknowns, right)
        if theirs is not None:
            return [
                WrongOutput(
                    each.cells.at, each.unit, each.pattern, each.out_in(theirs), each.out_in(right)
                )
                for each in unknowns
            ]
    return []


def _sets_to_try(layers: list[LayerCells], patterns: int) -> list[list[_Unknown]]:
    """Return each unit by itself, from the last layer down, and then all the outputs together."""
    units = [cells for cells in reversed(layers) if not cells.layer.pool]
    outputs = [cells for cells in units if cells.target is not None]

    def count(some: list[LayerCells]) -> int:
        return patterns * sum(cells.layer.size for cells in some)

    def unknowns(some: list[LayerCells]) -> list[_Unknown]:
        found = []
        for cells in some:
            for unit, pattern in np.ndindex(cells.layer.size, patterns):
                found.append(_Unknown(cells, unit, pattern))
        return found

    if count(outputs) > _MOST_FITTED:
        return []
    singly = units if count(units) <= _MOST_FITTED else outputs
    sets = [[each] for each in unknowns(singly)]
    if count(outputs) > 1:
        sets.append(unknowns(outputs))
    return sets


def _fit(gradients: Gradients, unknowns: list[_Unknown], right: Numbers) -> Numbers | None:
    """Move the unknown nets by the Gauss–Newton method until the sheet gives the learner's numbers.

    Return the sheet's numbers there, or None if no nets give them.
    """
    sheet = gradients.sheet

    def worked_from(nets: Array) -> Numbers:
        written = {
            each.cells.net: np.full(sheet.shapes[each.cells.net], np.nan) for each in unknowns
        }
        for each, net in zip(unknowns, nets):
            written[each.cells.net][each.unit, each.pattern] = net
        return evaluate(sheet, written)

    def residuals_of(numbers: Numbers) -> Array:
        """Return how many tolerances off each of the learner's gradients is."""
        misses = gradients.numbers - sheet.by_place(numbers, "change")
        return np.asarray((misses / gradients.tolerance)[gradients.is_given])

    nets = np.array([each.net_in(right) for each in unknowns])
    for _ in range(_MOST_STEPS):
        numbers = worked_from(nets)
        residuals = residuals_of(numbers)
        nudged = [residuals_of(worked_from(nets + nudge)) for nudge in _NUDGE * np.eye(len(nets))]
        jacobian = (residuals - np.array(nudged)).T / _NUDGE  # (gradients, unknowns)
        if not np.isfinite(jacobian).all():
            return None
        step = np.linalg.lstsq(jacobian, residuals, rcond=1e-6)[0]
        left_after_step = np.linalg.norm(residuals - jacobian @ step)
        if left_after_step > 0.9 * np.linalg.norm(residuals) - 1e-3:
            break  # no move of these nets gets much nearer
        longest_step = 1 + np.abs(nets)
        nets = nets + np.clip(step, -longest_step, longest_step)
    return numbers if gradients.are_nearly(sheet.by_place(numbers, "change")) else None
