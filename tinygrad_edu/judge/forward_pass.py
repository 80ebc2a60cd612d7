"""Gradients that follow rightly from a wrong forward pass: which outputs did the learner have?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..sheet.cells import Numbers
from ..sheet.evaluation import evaluate
from ..sheet.passes import LayerCells
from ..support.tables import Array
from .gradients import Gradients

_MOST_FITTED = 24  # outputs, one at a time or all at once. Nobody works more by hand
_MOST_STEPS = 12
_NUDGE = 1e-6


class WrongOutput(NamedTuple):
    """The output that a learner seems to have used for a unit, in one pattern."""

    layer: int
    unit: int
    pattern: int
    theirs: float
    right: float


Place = tuple[LayerCells, int, int]  # a layer, a unit and a pattern


def wrong_outputs(gradients: Gradients) -> list[WrongOutput]:
    """One unit's output, or else all the network's, from which the learner's numbers follow."""
    sheet = gradients.sheet
    if len(sheet.passes) > 1:
        return []
    right = evaluate(sheet)
    for places in _suspects(sheet.passes[0].layers, len(gradients.problem.X)):
        # With as many unknowns as numbers, anything would fit.
        if len(places) < gradients.nonzero and (found := _fitted(gradients, places, right)):
            return [
                WrongOutput(
                    cells.at, j, p, found[cells.out].item(j, p), right[cells.out].item(j, p)
                )
                for cells, j, p in places
            ]
    return []


def _suspects(layers: list[LayerCells], patterns: int) -> Iterator[list[Place]]:
    places = [
        (cells, unit, pattern)
        for cells in reversed(layers)
        if not cells.layer.pool
        for unit in range(min(cells.layer.size, _MOST_FITTED + 1))
        for pattern in range(min(patterns, _MOST_FITTED + 1))
    ]
    outputs = [place for place in places if place[0].target is not None]
    if len(outputs) <= _MOST_FITTED:
        yield from ([place] for place in (places if len(places) <= _MOST_FITTED else outputs))
        if len(outputs) > 1:
            yield outputs


def _fitted(gradients: Gradients, places: list[Place], right: Numbers) -> Numbers | None:
    """Gauss and Newton's method moves these nets until the sheet gives the learner's numbers."""
    sheet, tolerance = gradients.sheet, gradients.tolerance

    def worked(nets: Array) -> tuple[Numbers, Array]:
        """The sheet from these nets on, and how many tolerances off each gradient is."""
        written = {cells.net: np.full(sheet.shapes[cells.net], np.nan) for cells, _, _ in places}
        for (cells, unit, pattern), net in zip(places, nets):
            written[cells.net][unit, pattern] = net
        numbers = evaluate(sheet, written)
        misses = (gradients.numbers - sheet.by_place(numbers, "change")) / tolerance
        return numbers, misses[gradients.is_given]

    nets = np.array([right[cells.net][unit, pattern] for cells, unit, pattern in places])
    for _ in range(_MOST_STEPS):
        numbers, misses = worked(nets)
        nudged = [worked(nets + nudge)[1] for nudge in _NUDGE * np.eye(len(nets))]
        slopes = (misses - np.array(nudged)).T / _NUDGE
        if not np.isfinite(slopes).all():
            return None
        step = np.linalg.lstsq(slopes, misses, rcond=1e-6)[0]
        if np.linalg.norm(misses - slopes @ step) > 0.9 * np.linalg.norm(misses) - 1e-3:
            break  # no move of these nets gets much nearer
        nets = nets + np.clip(step, -1 - np.abs(nets), 1 + np.abs(nets))
    return numbers if gradients.are_nearly(sheet.by_place(numbers, "change")) else None
