"""This file finds what to accept for a blank that is marked by itself, as in Moodle.

`mark` goes on from a student's own earlier answers, and so can be strict in each step. Moodle sees
one answer at a time. Its range must take in all that honest rounding can add up to on the way.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ....judge.rounding import (
    ALL_HABITS,
    CUTTING,
    EXACT,
    ON_PAPER,
    Habit,
    numbers_under,
    room_for_rounding,
    rounded,
)
from ....sheet.cells import Sheet
from ....sheet.network import NetworkSheet
from ....sheet.precision import Precision
from ....support.tables import Array
from ..marking.rules import verdicts_for
from ..setting.solutions import Solutions

_USUAL_HABITS = (ON_PAPER, Habit(rounds=True, rounds_terms=True), *CUTTING)


class AnswerRange(NamedTuple):
    """These are the answers within `tolerance` of `value`."""

    value: float
    tolerance: float


class BlankRanges(NamedTuple):
    """These are the answers that one blank can expect."""

    right: AnswerRange
    right_but_short: list[float]  # these lack a decimal and lie outside the range, but are right
    mistaken: dict[str, AnswerRange]  # by the name of the mistake that gives them


def answer_ranges(solutions: Solutions) -> list[BlankRanges]:
    """Return the ranges for each blank."""
    tolerances = _tolerances(solutions, solutions.sheet, ALL_HABITS + CUTTING)
    tolerances += solutions.softmax_tolerance
    blanks = []
    for value, tolerance, short_answers in zip(
        solutions.right.tolist(), tolerances.tolist(), _right_to_fewer_decimals(solutions)
    ):
        outside = [answer for answer in sorted(short_answers) if abs(answer - value) > tolerance]
        blanks.append(BlankRanges(AnswerRange(value, tolerance), outside, mistaken={}))

    # A mistake is listed for a blank if its own range reaches beyond the right one.
    for cause, (sheet, answers) in solutions.mistaken.items():
        own_tolerances = _tolerances(solutions, sheet, _USUAL_HABITS)
        gaps = abs(answers - solutions.right)
        shows = np.isfinite(answers) & (gaps > 1e-12) & (gaps + own_tolerances > tolerances)
        for at in np.flatnonzero(shows).tolist():
            blanks[at].mistaken[cause] = AnswerRange(float(answers[at]), float(own_tolerances[at]))
    return blanks


def _tolerances(solutions: Solutions, sheet: Sheet, habits: Iterable[Habit]) -> Array:
    """Return how far these habits can move each answer, plus a unit or two of the last decimal."""
    # Over several patterns many exact halves come up, and a student may round each either way.
    has_several_patterns = isinstance(sheet, NetworkSheet) and sum(map(len, sheet.batches)) > 1
    units = 2 if has_several_patterns else 1
    moved = room_for_rounding(sheet, solutions.precision, habits=habits)
    return units * solutions.unit + solutions.as_answers(moved)


def _right_to_fewer_decimals(solutions: Solutions) -> list[set[float]]:
    """Return for each blank the answers with one decimal too few that `mark` takes as right."""
    fewer = Precision(solutions.precision.count - 1, True)
    accepted: list[set[float]] = [set() for _ in solutions.items]
    for habit in (EXACT, ON_PAPER):
        answers = rounded(solutions.as_answers(numbers_under(solutions.sheet, habit, fewer)), fewer)
        for at, verdict in enumerate(verdicts_for(solutions, answers)):
            if verdict == "right":
                accepted[at].add(float(answers[at]))
    return accepted
