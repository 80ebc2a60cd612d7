"""Which givens some answers were worked from: the student's own, a classmate's, or others still.

Errors are carried forward, so work on the wrong givens would earn half the marks. But a student's
many wrong answers are no proof of it. The proof is other givens from which those answers follow.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from ....sheet.cells import Numbers
from ....sheet.evaluation import evaluate
from ....support.tables import Array
from ..exercise import Exercise
from .roster import Student

_LEAST_PROOF = 3  # so many answers must follow from the other givens, beyond what chance explains
_MOST_PER_RUN, _MOST_SUSPECTS = 4, 3  # these keep the time per student the same in any class
_MOST_FITTED, _FITTING_STEPS = 100, 25
_COARSE = 0.01  # with a wider tolerance, other givens explain many a slip by chance
_SETTINGS = ("rate", "momentum", "decay")  # the givens that all variants share
Answers = Mapping[str, float]  # by the blanks' names
_Run = tuple[tuple[str, float], ...]


class Work:
    """A student's answers, in the order of the blanks of an exercise that they may be for."""

    def __init__(self, exercise: Exercise, answers: Answers) -> None:
        self.exercise, self.solutions = exercise, exercise.solutions
        self.answers = np.array([answers.get(blank.name, np.nan) for blank in exercise.blanks])
        fewer = exercise.decimals - 1
        is_short = all(round(answer, fewer) == answer for answer in answers.values())
        self.tolerance = 2.5 * 10.0 ** -(fewer if is_short else exercise.decimals)
        # Zeros and repeats follow from any givens, so they tell nothing.
        sizes, firsts = np.unique(abs(self.answers), return_index=True)
        self.telling = firsts[sizes > self.tolerance]
        self._written = self.solutions.in_cells(self.answers)
        self._refs = [ref for ref in self.solutions.sheet.givens if ref.role not in _SETTINGS]
        self.givens: Array = np.concatenate(
            [self.solutions.sheet.givens[ref] for ref in self._refs], axis=None
        )

    def gaps(self, givens: Array) -> Array:
        """How far each answer is from what these givens and the earlier answers lead to."""
        sheet, written, start = self.solutions.sheet, Numbers(self._written), 0
        for ref in self._refs:
            end = start + math.prod(sheet.shapes[ref])
            written[ref], start = givens[start:end].reshape(sheet.shapes[ref]), end
        return np.asarray(self.solutions.in_blanks(evaluate(sheet, written)) - self.answers)

    def astray(self, givens: Array) -> int:
        """How many answers do not follow from these givens."""
        return int(self._is_far(self.gaps(givens)).sum())

    def unexplained(self) -> int:
        """How many follow neither from the exercise's givens, nor from one known mistake."""
        is_astray = self._is_far(self.gaps(self.givens))
        gaps = (answers - self.answers for _, answers in self.solutions.mistaken.values())
        counts = (int((is_astray & self._is_far(each)).sum()) for each in gaps)
        return min(counts, default=int(is_astray.sum()))

    def count_changed(self, givens: Array) -> int:
        """How many givens differ, or 0 if they are so few that a student may have misread them."""
        changed = int((abs(givens - self.givens) > 4 * self.tolerance).sum())
        return changed if changed >= max(2, len(givens) / 3) else 0

    def could_be_for(self, other: Work) -> bool:
        """Whether the other is the same kind of exercise, on clearly different givens."""
        is_alike = (len(self.telling), len(self.givens)) == (len(other.telling), len(other.givens))
        return is_alike and self.count_changed(other.givens) > 0

    def _is_far(self, gaps: Array) -> NDArray[np.bool_]:
        return ~(abs(gaps[self.telling]) <= self.tolerance)


class Classmates:
    """Finds whose variant some answers fit, by looking up runs of three answers in a dict."""

    def __init__(self, exercises: Mapping[Student, Exercise]) -> None:
        self._exercises, self._by_run = exercises, dict[_Run, list[Student]]()
        for student, exercise in exercises.items():
            self.add(student, {blank.name: blank.value for blank in exercise.blanks})

    def add(self, student: Student, answers: Answers) -> None:
        """Note a student's answers. A copy of them has their mistakes too."""
        for run in _runs(answers):
            students = self._by_run.setdefault(run, [])
            if len(students) < _MOST_PER_RUN and student not in students:
                students.append(student)

    def suspects(self, answers: Answers) -> list[Student]:
        """Those whose answers are most like these."""
        votes = Counter(each for run in _runs(answers) for each in self._by_run.get(run, ()))
        return [student for student, _ in votes.most_common(_MOST_SUSPECTS)]

    def source_of(self, answers: Answers, own: Exercise | None) -> Student | None:
        """The student whose variant these answers fit, and far better than they fit their `own`."""
        work = None if own is None else Work(own, answers)
        if work is not None and work.astray(work.givens) < _LEAST_PROOF:
            return None
        for student in self.suspects(answers):
            exercise = self._exercises[student]
            if exercise is own:
                continue
            other = Work(exercise, answers)
            if work is not None and not work.could_be_for(other):
                continue
            before = len(other.telling) if work is None else work.unexplained()
            after = other.unexplained()
            if before - after >= _LEAST_PROOF and after <= before / 4:
                return student
        return None


def has_other_givens(exercise: Exercise, answers: Answers) -> bool:
    """Whether these answers were worked from givens that are mostly not the exercise's."""
    work = Work(exercise, answers)
    count = len(work.givens)
    if count > _MOST_FITTED or work.astray(work.givens) < count / 2 + _LEAST_PROOF:
        return False
    givens = _fitted(work)
    changed, astray = work.count_changed(givens), work.astray(givens)
    if astray and work.tolerance > _COARSE:
        return False
    # A given that is free to change can always be made to explain one answer.
    return changed > 2 and work.unexplained() - astray - changed >= _LEAST_PROOF


def _fitted(work: Work) -> Array:
    """The givens from which the most answers follow, by the Gauss-Newton method."""
    givens, nudge = work.givens.copy(), 1e-6

    def gaps(givens: Array) -> Array:
        return np.nan_to_num(work.gaps(givens), posinf=0, neginf=0).clip(-1e6, 1e6)

    # An answer that stays far off is a slip, and so it counts for less and less.
    for scale in np.geomspace(1, work.tolerance, _FITTING_STEPS):
        now = gaps(givens)
        slopes = np.array([gaps(givens + nudge * one) - now for one in np.eye(len(givens))]) / nudge
        weights = 1 / np.hypot(now, scale)
        givens -= np.linalg.lstsq((slopes * weights).T, now * weights, rcond=1e-6)[0]
    return givens


def _runs(answers: Answers) -> Iterator[_Run]:
    coarse = [(name, round(answer, 2)) for name, answer in answers.items()]
    return zip(coarse, coarse[1:], coarse[2:])
