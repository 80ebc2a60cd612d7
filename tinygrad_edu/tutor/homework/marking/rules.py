"""The rules of marking: a slip costs one mark, and what takes no work earns none."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ....judge.rounding import HABITS
from ....support.tables import Array
from ..setting.solutions import Solutions

# In units of the last decimal. A learner who keeps more digits than they write down carries a
# slightly different number forward, so what is carried gets more room.
RIGHT, CARRIED, SHORT = 1 + 1e-6, 2.5, 5 + 1e-6
FAILED_PER_WORKED = 4  # past so many wrong answers for each worked one, a sheet shows no work
Mask = NDArray[np.bool_]  # for each blank, whether it is meant

# The verdicts that earn no mark although the number is not simply wrong, and why.
REASONS = {
    "trivial": "an earlier slip of yours, such as a factor of 0 or 1, left nothing to work out",
    "repeated": "the same number stands in several blanks where it is wrong",
    "short": "with a decimal too few, it cannot be told from 0, or from what a mistake gives",
    "unworked": "it takes no arithmetic, and nothing else on the sheet leads to it",
}


def verdicts_for(solutions: Solutions, answers: Array) -> list[str]:
    """For each blank: "right", "carried", "wrong", "blank", or one of the `REASONS`.

    Right is what follows from right answers alone, and carried what follows from all of them.
    """
    is_given = ~np.isnan(answers)
    verdicts = np.where(is_given, "wrong", "blank").astype(object)
    with np.errstate(all="ignore"):  # an answer may lead to inf, and then nothing is near
        is_right = _right(solutions, answers)
        verdicts[is_right] = "right"
        if (is_given & ~is_right).any():
            is_short = _is_rounded_short(answers, solutions.right[None], solutions.unit)
            verdicts[is_short & ~is_right & (answers != 0)] = "short"
            is_carried = _carried(solutions, answers, is_right)
            verdicts[is_carried] = "carried"
            repeats = _are_same(answers, answers[verdicts == "wrong"], solutions.unit).sum(axis=1)
            verdicts[is_carried & (repeats > 1)] = "repeated"
            is_carried &= repeats < 2
            verdicts[_trivial(solutions, answers, is_right, is_carried)] = "trivial"
            verdicts[_unworked(solutions, verdicts)] = "unworked"
    return list(verdicts)


def _only(answers: Array, which: Mask) -> Array:
    return np.where(which, answers, np.nan)


def _is_near(answers: Array, rows: Array, tolerance: Array | float) -> Mask:
    """Whether each answer is near to the one in any of the rows."""
    return np.asarray((abs(answers - rows) <= tolerance).any(axis=0))


def _is_rounded_short(answers: Array, rows: Array, unit: float) -> Mask:
    """Whether each answer is the one in any of the rows, rounded to one decimal too few."""
    tens = answers / (10 * unit)
    return np.asarray((abs(tens - np.rint(tens)) < 1e-6) & _is_near(answers, rows, SHORT * unit))


def _are_same(answers: Array, numbers: Array, unit: float) -> Mask:
    """A row for each answer: which of the numbers it is, but for the sign."""
    return np.asarray(abs(abs(answers[:, None]) - abs(numbers)) < unit / 2)


def _right(solutions: Solutions, answers: Array) -> Mask:
    """Each right answer is rounded in the learner's own way, which may make further ones right."""
    is_right, count = np.zeros(len(answers), bool), np.count_nonzero(~np.isnan(answers))
    unit = solutions.unit
    while True:
        before = is_right.sum()
        results = solutions.following(_only(answers, is_right), HABITS)
        is_right |= _is_near(answers, results, RIGHT * unit + solutions.extra_room)
        is_short = _is_rounded_short(answers, results, unit) & (answers != 0) & ~is_right
        if is_short.any():
            is_right |= is_short & ~_is_near(answers, solutions.lookalikes, SHORT * unit)
        if is_right.sum() in (before, count):
            return is_right


def _carried(solutions: Solutions, answers: Array, is_right: Mask) -> Mask:
    """The answers that follow from the learner's own, where an earlier error changes the result."""
    unit, nothing = solutions.unit, np.full(len(answers), np.nan)
    from_right = solutions.following(_only(answers, is_right), HABITS)
    from_all = solutions.following(answers, HABITS)
    for habit in (habit for habit in HABITS if not habit.rounds):  # all digits, but for the slips
        slips = _only(answers, ~_is_near(answers, from_all, CARRIED * unit))
        from_all = np.vstack([from_all, solutions.following(slips, [habit])])
        from_right = np.vstack([from_right, solutions.following(nothing, [habit])])
    # A slip has hidden digits too, and a step such as the log of a small number magnifies them.
    low, high = (solutions.following(slips + half)[0] for half in (-unit / 2, unit / 2))
    follows = _is_near(answers, from_all, CARRIED * unit + solutions.extra_room)
    follows |= (answers - low) * (answers - high) <= 0
    follows |= _is_rounded_short(answers, from_all, unit) & (answers != 0)
    is_affected = (abs(from_all - from_right) > unit / 4).any(axis=0)
    return np.asarray(follows & is_affected & ~is_right)


def _trivial(solutions: Solutions, answers: Array, is_right: Mask, is_carried: Mask) -> Mask:
    """The carried answers whose steps the learner's own errors have emptied of work."""
    unit, right, result = solutions.unit, solutions.right, solutions.following(answers)[0]

    def uses(which: Mask) -> Mask:
        """The steps that would give another result if these answers were put right."""
        mended = solutions.following(np.where(which, right, answers))[0]
        return np.asarray(abs(result - mended) > 1e-12)

    # Zeros lead to 0, to σ(0) or to the old weight, which must be well apart from the right answer.
    idle = np.array([np.zeros(len(answers)), solutions.from_zeros])
    is_idle = _is_near(answers, idle, np.minimum(SHORT * unit, abs(right - idle) / 5))
    # Some steps are copies for everyone, as a bias's gradient is of δ.
    is_new_copy = _is_copy(solutions, answers) & ~_is_copy(solutions, right)
    is_0_or_1 = np.isin(answers, (0, 1, -1)) & ~is_right
    is_trivial = is_carried & (is_idle | is_new_copy) & uses(is_0_or_1)
    # A wrong number that is nearly 0 does the same. But to find a 0, as a relu's, does take work.
    is_wrong = ~np.isnan(answers) & ~is_right & ~is_carried
    is_found = (answers == 0) & (result == 0)
    while (more := is_carried & is_idle & ~is_found & ~is_trivial).any():
        more &= uses(is_wrong | is_trivial)
        if not more.any():
            break
        is_trivial |= more
    return np.asarray(is_trivial)


def _unworked(solutions: Solutions, verdicts: NDArray[np.object_]) -> Mask:
    """Answers that are right without arithmetic, as behind a relu that is off, amid wrong ones."""
    right, earns = solutions.right, np.isin(verdicts, ("right", "carried"))
    is_free = np.isin(right, (0, 1)) | (abs(right - solutions.from_zeros) < 1e-12)
    worked, failed = (earns & ~is_free).sum(), (~earns & (verdicts != "blank")).sum()
    return np.asarray(earns & is_free & (failed > FAILED_PER_WORKED * (worked + 1)))


def _is_copy(solutions: Solutions, answers: Array) -> Mask:
    """Whether each answer is one of the givens, or an earlier answer."""
    of_given = _are_same(answers, solutions.givens, solutions.unit).any(axis=1)
    of_earlier = np.tril(_are_same(answers, answers, solutions.unit), -1).any(axis=1)
    return np.asarray(of_given | of_earlier)
