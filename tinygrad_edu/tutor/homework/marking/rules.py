"""These are the rules of marking: a slip costs one mark, and what takes no work earns none.

They stand twice, because the practice page works offline and so cannot call Python.
show/pages/answer/marker-rules.js has the same functions in the same order. Change both:
tests/tutor/test_answer_page.py compares them.

`answers` has a number for each blank, or NaN where there is none. Each rule returns a mask, which
is True for the blanks that it applies to. The examples have the blanks q = 1 + 2 and L = 4·q.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ....judge.rounding import HABITS
from ....support.tables import Array, Mask
from ..setting.solutions import Solutions

# These tolerances are in units of the last decimal. The 1e-6 allows for a float's own rounding.
RIGHT_TOLERANCE = 1 + 1e-6
CARRIED_TOLERANCE = 2.5  # it is wider, since a student may carry more digits than they write
SHORT_TOLERANCE = 5 + 1e-6  # for an answer with one decimal too few
FAILED_PER_WORKED = 4  # with more wrong answers than this for each worked one, no work is shown

# These verdicts count as "wrong" although the number is not simply wrong, so the student gets a
# reason. Both the report and the practice page take it from here.
REASONS = {
    "trivial": "an earlier slip of yours, such as a factor of 0 or 1, left nothing to work out",
    "repeated": "the same number stands in several blanks where it is wrong",
    "short": "with a decimal too few, it cannot be told from 0, or from what a mistake gives",
    "unworked": "it takes no arithmetic, and nothing else on the sheet leads to it",
}


@np.errstate(all="ignore")  # an answer may lead to inf, and then nothing is near to it
def verdicts_for(solutions: Solutions, answers: Array) -> list[str]:
    """Return for each blank "right", "carried", "wrong", "blank", or one of the `REASONS`."""
    verdicts = np.where(np.isnan(answers), "blank", "wrong").astype(object)
    is_right = _right_among(solutions, answers)
    verdicts[is_right] = "right"
    if "wrong" not in verdicts:
        return list(verdicts)

    # Each rule may overrule those before it.
    verdicts[_short_among(solutions, answers, is_right)] = "short"
    verdicts[_carried_among(solutions, answers, is_right)] = "carried"
    is_repeated = _repeated_among(solutions, answers, verdicts == "carried", verdicts == "wrong")
    verdicts[is_repeated] = "repeated"
    verdicts[_trivial_among(solutions, answers, is_right, verdicts == "carried")] = "trivial"
    verdicts[_unworked_among(solutions, verdicts)] = "unworked"
    return list(verdicts)


def _right_among(solutions: Solutions, answers: Array) -> Mask:
    """Find the answers that follow from the givens and from other right answers.

    q = 3.0001 is right. Going on from there, L = 12.0004 is right too, although it is four units
    from the exact answer. So this goes round until it finds no more.
    """
    unit = solutions.unit
    tolerance = RIGHT_TOLERANCE * unit + solutions.extra_tolerance
    is_right = np.zeros(len(answers), bool)
    while True:
        results = solutions.worked_under_habits(_only(answers, is_right), HABITS)
        fits = _is_near(answers, results, tolerance)
        # One decimal fewer will do, unless a known mistake gives that answer too.
        is_short = _is_rounded_short(solutions, answers, results) & ~fits & ~is_right
        if is_short.any():  # it takes a while to work out all the mistakes
            known_wrong = solutions.known_wrong_answers
            fits |= is_short & ~_is_near(answers, known_wrong, SHORT_TOLERANCE * unit)
        is_newly_right = fits & ~is_right
        is_right |= is_newly_right
        is_undecided = ~is_right & ~np.isnan(answers)
        if not is_newly_right.any() or not is_undecided.any():
            return is_right


def _short_among(solutions: Solutions, answers: Array, is_right: Mask) -> Mask:
    """Find the answers that lack a decimal, and that a known mistake gives too."""
    return ~is_right & _is_rounded_short(solutions, answers, np.array([solutions.right]))


def _carried_among(solutions: Solutions, answers: Array, is_right: Mask) -> Mask:
    """Find the answers that are not right, but follow from the student's own earlier errors.

    After the slip q = 5, the answer L = 20 is carried.
    """
    unit = solutions.unit
    tolerance = CARRIED_TOLERANCE * unit
    with_errors = solutions.worked_under_habits(answers, HABITS)  # (habits, blanks)
    without_errors = solutions.worked_under_habits(_only(answers, is_right), HABITS)

    # Some students keep all digits in the calculator, so that only their slips are as written.
    no_answers = np.full(len(answers), np.nan)
    slips = no_answers
    for habit in HABITS:
        if not habit.rounds:
            slips = _only(answers, ~_is_near(answers, with_errors, tolerance))
            with_errors = np.vstack([with_errors, solutions.worked_from(slips, habit)])
            without_errors = np.vstack([without_errors, solutions.worked_from(no_answers, habit)])

    # A slip may have had more digits than were written, and a step such as the log of a small
    # number magnifies those. So try half a unit to each side of it.
    from_below = solutions.worked_from(slips - unit / 2)
    from_above = solutions.worked_from(slips + unit / 2)
    follows = _is_near(answers, with_errors, tolerance + solutions.extra_tolerance)
    follows |= (answers - from_below) * (answers - from_above) <= 0  # it lies between the two
    follows |= _is_rounded_short(solutions, answers, with_errors)
    is_affected: Mask = np.asarray((abs(with_errors - without_errors) > unit / 4).any(axis=0))
    return follows & is_affected & ~is_right


def _repeated_among(solutions: Solutions, answers: Array, is_carried: Mask, is_wrong: Mask) -> Mask:
    """Find the carried answers whose number also stands in two or more wrong blanks.

    Whoever writes 0.5 everywhere would otherwise earn each blank that copies an earlier one.
    """
    wrong_answers = answers[is_wrong]
    is_repeated = np.zeros(len(answers), bool)
    for at in np.flatnonzero(is_carried):
        is_repeated[at] = _are_same(answers[at], wrong_answers, solutions.unit).sum() >= 2
    return is_repeated


def _trivial_among(solutions: Solutions, answers: Array, is_right: Mask, is_carried: Mask) -> Mask:
    """Find the carried answers for which the student's own errors left nothing to work out.

    After the slip q = 0, the answer L = 0 is trivial. So is L = 4, after the slip q = 1.
    """
    right = solutions.right
    results = solutions.worked_from(answers)

    def depending_on(is_chosen: Mask) -> Mask:
        """Find the blanks whose result would change if the chosen answers were put right."""
        corrected = np.where(is_chosen, right, answers)
        return np.asarray(abs(results - solutions.worked_from(corrected)) > 1e-12)

    # Zeros lead to 0, to σ(0) or to the old weight. That must be well apart from the right answer.
    from_zeros = np.array([np.zeros(len(answers)), solutions.from_zeros])
    tolerance = np.minimum(SHORT_TOLERANCE * solutions.unit, abs(right - from_zeros) / 5)
    is_as_from_zeros = _is_near(answers, from_zeros, tolerance)

    # A wrong factor of 0 or ±1 turns a product into 0, or into a copy of its other factor.
    # Some steps are copies for everyone, as a bias's gradient is of δ, and those do not count.
    uses_wrong_0_or_1 = depending_on(np.isin(answers, (0, 1, -1)) & ~is_right)
    is_trivial = np.zeros(len(answers), bool)
    for at in np.flatnonzero(is_carried & uses_wrong_0_or_1).tolist():
        is_new_copy = _is_copy(solutions, answers, at) and not _is_copy(solutions, right, at)
        is_trivial[at] = is_as_from_zeros[at] or is_new_copy

    # A wrong number that is nearly 0 does the same. But to find a 0, as a relu's, does take work.
    is_wrong = ~np.isnan(answers) & ~is_right & ~is_carried
    is_worked_0 = (answers == 0) & (results == 0)
    is_suspect = is_carried & is_as_from_zeros & ~is_worked_0
    while (is_suspect & ~is_trivial).any():
        is_newly_trivial = is_suspect & ~is_trivial & depending_on(is_wrong | is_trivial)
        if not is_newly_trivial.any():
            break
        is_trivial |= is_newly_trivial
    return is_trivial


def _unworked_among(solutions: Solutions, verdicts: NDArray[np.object_]) -> Mask:
    """Find the answers that can be guessed, on a sheet where nearly all the others are wrong.

    Whoever writes 0 everywhere would otherwise earn each blank behind a relu that is off.
    """
    right = solutions.right
    earns_mark = np.isin(verdicts, ("right", "carried"))
    can_be_guessed = np.isin(right, (0, 1)) | (abs(right - solutions.from_zeros) < 1e-12)
    worked = np.count_nonzero(earns_mark & ~can_be_guessed)
    failed = np.count_nonzero(~earns_mark & (verdicts != "blank"))
    shows_no_work = failed > FAILED_PER_WORKED * (worked + 1)
    return np.asarray(shows_no_work & earns_mark & can_be_guessed)


def _only(answers: Array, is_chosen: Mask) -> Array:
    """Return the chosen answers, with NaN in place of the others."""
    return np.where(is_chosen, answers, np.nan)


def _is_near(answers: Array, rows: Array, tolerance: Array | float) -> Mask:
    """Say whether each answer is near to that blank's number in any of the rows."""
    return np.asarray((abs(answers - rows) <= tolerance).any(axis=0))


def _is_rounded_short(solutions: Solutions, answers: Array, rows: Array) -> Mask:
    """Say whether each answer is its blank's number in any row, to a decimal too few, and not 0."""
    tens = answers / (10 * solutions.unit)
    lacks_last_decimal = abs(tens - np.rint(tens)) < 1e-6
    is_near = _is_near(answers, rows, SHORT_TOLERANCE * solutions.unit)
    return np.asarray(lacks_last_decimal & (answers != 0) & is_near)


def _are_same(answer: float, numbers: Array, unit: float) -> Mask:
    """Say whether each of the numbers is the same as this answer, apart from its sign."""
    return np.asarray(abs(abs(answer) - abs(numbers)) < unit / 2)


def _is_copy(solutions: Solutions, answers: Array, at: int) -> bool:
    """Say whether one answer is 0, one of the givens, or one of the earlier answers."""
    earlier = np.concatenate([[0.0], solutions.givens, answers[:at]])
    return bool(_are_same(answers[at], earlier, solutions.unit).any())
