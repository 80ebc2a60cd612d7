"""This file notices answers that were worked from other givens than the student's own.

Errors are carried forward, so a copy of a classmate's work would earn half the marks. But many
wrong answers are no proof of that. The proof is other givens from which those answers do follow.
`Classmates` looks for them among the variants of the class. `has_other_givens` solves for them.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from ....sheet.evaluation import evaluate
from ....support.tables import Array, Mask
from ..exercise import Exercise, questions_of
from .roster import Student

AnswersByName = Mapping[str, float]  # in the order of the blanks
_Triple = tuple[tuple[str, float], ...]  # the names and the rounded answers of 3 blanks in a row

_LEAST_EVIDENCE = 3  # so many answers must follow from the other givens, beyond what chance gives
_SHARED_SETTINGS = ("rate", "momentum", "decay")  # these givens are the same in all variants
# These two keep the time for each student the same in a class of any size.
_MOST_STUDENTS_PER_TRIPLE = 4
_MOST_SUSPECTS = 3
_MOST_GIVENS_TO_FIT = 100
_FITTING_STEPS = 25
_WIDEST_SAFE_TOLERANCE = 0.01  # with a wider one, other givens explain many a slip by chance


class Classmates:
    """This finds the classmate whose variant some answers fit.

    To try every variant would take too long. So a dict has all the triples of answers that each
    student should give or did give, and only the few who share the most triples are tried.
    """

    def __init__(self, exercises: Mapping[Student, Exercise]) -> None:
        self._exercises = exercises
        self._by_triple: dict[_Triple, list[Student]] = {}
        for student, exercise in exercises.items():
            self.remember(student, {blank.name: blank.value for blank in exercise.blanks})

    def remember(self, student: Student, answers: AnswersByName) -> None:
        """Note a student's answers, right or wrong, since a copy of them has their mistakes too."""
        for triple in _triples(answers):
            students = self._by_triple.setdefault(triple, [])
            if len(students) < _MOST_STUDENTS_PER_TRIPLE and student not in students:
                students.append(student)

    def whose_variant_fits(self, answers: AnswersByName, own: Exercise | None) -> Student | None:
        """Return a student whose variant these answers fit far better than they fit their `own`."""
        as_own = None if own is None else _Attempt(own, answers)
        if as_own is not None and as_own.count_not_following(as_own.givens) < _LEAST_EVIDENCE:
            return None
        for suspect in self._suspects(answers):
            if self._exercises[suspect] is own:
                continue
            as_copy = _Attempt(self._exercises[suspect], answers)
            if as_own is None:
                unexplained_before = len(as_copy.informative)
            elif as_own.is_other_variant(as_copy):
                unexplained_before = as_own.count_unexplained()
            else:
                continue
            unexplained = as_copy.count_unexplained()
            explained = unexplained_before - unexplained
            if explained >= _LEAST_EVIDENCE and unexplained <= unexplained_before / 4:
                return suspect
        return None

    def _suspects(self, answers: AnswersByName) -> list[Student]:
        """Return the students whose answers are the most like these."""
        votes: Counter[Student] = Counter()
        for triple in _triples(answers):
            votes.update(self._by_triple.get(triple, []))
        return [student for student, _ in votes.most_common(_MOST_SUSPECTS)]


def _triples(answers: AnswersByName) -> Iterator[_Triple]:
    rounded = [(name, round(answer, 2)) for name, answer in answers.items()]
    return zip(rounded, rounded[1:], rounded[2:])


def has_other_givens(exercise: Exercise, answers: AnswersByName) -> bool:
    """Say whether these answers were worked from givens that are mostly not the exercise's."""
    attempt = _Attempt(exercise, answers)
    count = len(attempt.givens)
    if count > _MOST_GIVENS_TO_FIT:
        return False
    if attempt.count_not_following(attempt.givens) < count / 2 + _LEAST_EVIDENCE:
        return False

    fitted = _fitted_givens(attempt)
    changed = attempt.count_changed(fitted)
    not_following = attempt.count_not_following(fitted)
    if not_following > 0 and attempt.tolerance > _WIDEST_SAFE_TOLERANCE:
        return False
    # A given that is free to change can always be made to explain one answer, which proves nothing.
    explained = attempt.count_unexplained() - not_following
    return changed > 2 and explained - changed >= _LEAST_EVIDENCE


def _fitted_givens(attempt: _Attempt) -> Array:
    """Find the givens from which the most answers follow, by the Gauss-Newton method."""

    def residuals(givens: Array) -> Array:
        return np.nan_to_num(attempt.residuals(givens), posinf=0, neginf=0).clip(-1e6, 1e6)

    givens = attempt.givens.copy()
    nudge = 1e-6
    for scale in np.geomspace(1, attempt.tolerance, _FITTING_STEPS):
        now = residuals(givens)  # (blanks,)
        nudged = np.array([residuals(givens + nudge * one) for one in np.eye(len(givens))])
        jacobian = (nudged - now).T / nudge  # (blanks, givens)
        # An answer that stays far off is a slip. As the scale shrinks, it counts for less and less.
        weights = 1 / np.hypot(now, scale)
        givens -= np.linalg.lstsq(jacobian * weights[:, None], now * weights, rcond=1e-6)[0]
    return givens


class _Attempt:
    """These are a student's answers, taken as an attempt at one exercise.

    `givens` has that exercise's inputs, targets and weights, as one flat array.
    """

    def __init__(self, exercise: Exercise, answers: AnswersByName) -> None:
        self._solutions = questions_of(exercise).solutions
        self._answers = np.array([answers.get(blank.name, np.nan) for blank in exercise.blanks])
        self._written = self._solutions.as_cells(self._answers)

        decimals = exercise.decimals
        if all(round(answer, decimals - 1) == answer for answer in answers.values()):
            decimals -= 1  # this student gives one decimal too few
        self.tolerance = 2.5 * 10.0**-decimals

        # Zeros and repeats follow from any givens, so only the other answers are counted.
        sizes, first_positions = np.unique(abs(self._answers), return_index=True)
        self.informative = first_positions[sizes > self.tolerance]

        givens = self._solutions.sheet.givens
        self._given_cells = [cell for cell in givens if cell.role not in _SHARED_SETTINGS]
        self.givens: Array = np.concatenate([givens[cell] for cell in self._given_cells], axis=None)

    def residuals(self, givens: Array) -> Array:
        """Return how far each answer is from what these givens and the earlier answers lead to."""
        sheet = self._solutions.sheet
        written = dict(self._written)
        start = 0
        for cell in self._given_cells:
            end = start + math.prod(sheet.shapes[cell])
            written[cell] = givens[start:end].reshape(sheet.shapes[cell])
            start = end
        return np.asarray(self._solutions.as_answers(evaluate(sheet, written)) - self._answers)

    def count_not_following(self, givens: Array) -> int:
        """Count the answers that do not follow from these givens."""
        return int(self._is_far(self.residuals(givens)).sum())

    def count_unexplained(self) -> int:
        """Count the answers that follow neither from the givens, nor from the likeliest mistake."""
        does_not_follow = self._is_far(self.residuals(self.givens))
        fewest = int(does_not_follow.sum())
        for mistaken in self._solutions.mistaken.values():
            is_unexplained = does_not_follow & self._is_far(mistaken.answers - self._answers)
            fewest = min(fewest, int(is_unexplained.sum()))
        return fewest

    def count_changed(self, givens: Array) -> int:
        """Count the givens that differ. Return 0 if they are so few that they may be misread."""
        changed = int((abs(givens - self.givens) > 4 * self.tolerance).sum())
        return changed if changed >= max(2, len(givens) / 3) else 0

    def is_other_variant(self, other: _Attempt) -> bool:
        """Say whether the other is at the same kind of exercise, with clearly different givens."""
        if len(self.informative) != len(other.informative) or len(self.givens) != len(other.givens):
            return False
        return self.count_changed(other.givens) > 0

    def _is_far(self, residuals: Array) -> Mask:
        return ~(abs(residuals[self.informative]) <= self.tolerance)  # NaN counts as far
