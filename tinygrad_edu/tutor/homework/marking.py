"""Marking one sheet as a fair teacher would: a slip costs one mark, and the rest is carried."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...judge.mistakes import MISTAKES
from ...judge.rounding import HABITS
from ...judge.search import causes_of_wrong_answers
from ...sheet.writing.markup import to_text
from ...support.report import Report
from ...support.tables import Array
from .blanks import Blank
from .solutions import Solutions
from .typed import may_be_thousands, plain_name, read_number

if TYPE_CHECKING:
    from .exercise import Exercise

# In units of the last decimal. A learner who keeps more digits than they write down carries a
# slightly different number forward, so what is carried gets more room.
_RIGHT, _CARRIED = 1 + 1e-6, 2.5
Mask = NDArray[np.bool_]  # for each blank, whether it is meant
Entries = Iterable[tuple[object, object]]  # names and answers, as they were typed


class Marks(Report):
    """`marks` has "right", "carried", "wrong" or "blank" for each name.

    `score` is the share that is right or carried, and `causes` names the known mistakes that were
    made. `notes` says which answers could not be read.
    """

    marks: dict[str, str]
    score: float
    causes: list[str]
    notes: list[str]


class _Note(NamedTuple):
    """A remark on how the answer in the blank `at` was read."""

    at: int
    text: str
    is_only_if_wrong: bool = False


def marked(exercise: Exercise, entries: Entries) -> tuple[Marks, list[str]]:
    """The report on some answers, and a message for each name that is no blank's."""
    blanks, decimals = exercise.blanks, exercise.decimals
    given, remarks, unknown = _read(blanks, entries)
    answers = np.array([given.get(at, np.nan) for at in range(len(blanks))])
    marks = marks_for(exercise.solutions, answers)
    wrong = [at for at, mark in enumerate(marks) if mark == "wrong"]
    causes = _causes(exercise.solutions, answers, wrong)
    notes = [note.text for note in remarks if note.at in wrong or not note.is_only_if_wrong]
    counts = Counter(marks)
    earned = counts["right"] + counts["carried"]
    tally = (f"{counts[m]} {m}" for m in ("right", "carried", "wrong", "blank") if counts[m])
    lines = [f"{earned} of {len(blanks)} marks: {', '.join(tally)}."]
    if counts["carried"]:
        lines[0] += " A carried answer follows from your own earlier ones."
    for cause, first in causes.items():
        lines.append(f"{cause} (first at {blanks[first].name}): {MISTAKES[cause].what}.")
        lines.append(f"  The rule: {to_text(exercise.advice(cause))}.")
    if short := sum(
        given[at] in {round(blanks[at].value, n) for n in range(2, decimals)} for at in wrong
    ):
        lines.append(
            f"Of the wrong answers, {short} would be right to fewer decimals. "
            f"The sheet asks for {decimals}."
        )
    rows = [
        (blank.name, given.get(at, ""), round(blank.value, decimals), marks[at])
        for at, blank in enumerate(blanks)
    ]
    columns = ("blank", "yours", "right", "mark")
    report = Marks(earned == len(blanks), "\n".join(lines + notes), columns, rows, wrong)
    report.marks = {blank.name: mark for blank, mark in zip(blanks, marks)}
    report.score, report.causes, report.notes = earned / len(blanks), list(causes), notes
    return report, unknown


def _read(
    blanks: Sequence[Blank], entries: Entries
) -> tuple[dict[int, float], list[_Note], list[str]]:
    """The answers by position, remarks on how they were read, and the names that are unknown."""
    positions = {plain_name(blank.name): at for at, blank in enumerate(blanks)}
    given, notes, unknown = dict[int, float](), [], []
    for name, entry in entries:
        at = positions.get(plain_name(name))
        try:
            if (number := read_number(entry)) is None:
                continue
            if at is not None and given.get(at, number) != number:
                raise ValueError(f"it is given twice, as {given.pop(at):g} and as {number:g}")
        except ValueError as error:
            if at is not None:
                notes.append(_Note(at, f"{blanks[at].name} is left unmarked: {error}."))
                continue
        if at is None:
            near = difflib.get_close_matches(plain_name(name), positions, 1)
            hint = f" Is it {blanks[positions[near[0]]].name}?" if near else ""
            unknown.append(f"No blank is named {name!r}.{hint}")
        elif number is not None:
            if may_be_thousands(entry):
                if abs(1000 * number - blanks[at].value) < abs(number - blanks[at].value):
                    number *= 1000
                notes.append(
                    _Note(at, f"{blanks[at].name}: {entry!r} is read as {number:g}.", True)
                )
            given[at] = number
    return given, notes, unknown


def marks_for(solutions: Solutions, answers: Array) -> list[str]:
    """Right is what follows from right answers alone, and carried what follows from all of them."""
    is_given = ~np.isnan(answers)
    marks = np.where(is_given, "wrong", "blank").astype(object)
    with np.errstate(all="ignore"):  # an answer may lead to inf, and then nothing is near
        is_right = _right(solutions, answers)
        marks[is_right] = "right"
        if (is_given & ~is_right).any():
            marks[_carried(solutions, answers, is_right)] = "carried"
    return list(marks)


def _only(answers: Array, which: Mask) -> Array:
    return np.where(which, answers, np.nan)


def _is_near(answers: Array, rows: Array, tolerance: float) -> Mask:
    """Whether each answer is near to the one in any of the rows."""
    return np.asarray((abs(answers - rows) <= tolerance).any(axis=0))


def _right(solutions: Solutions, answers: Array) -> Mask:
    """Each right answer is rounded in the learner's own way, which may make further ones right."""
    is_right, count = np.zeros(len(answers), bool), np.count_nonzero(~np.isnan(answers))
    while True:
        before = is_right.sum()
        results = solutions.following(_only(answers, is_right), HABITS)
        is_right |= _is_near(answers, results, _RIGHT * solutions.unit)
        if is_right.sum() in (before, count):
            return is_right


def _carried(solutions: Solutions, answers: Array, is_right: Mask) -> Mask:
    unit, nothing = solutions.unit, np.full(len(answers), np.nan)
    from_right = solutions.following(_only(answers, is_right), HABITS)
    from_all = solutions.following(answers, HABITS)
    for habit in (habit for habit in HABITS if not habit.rounds):  # all digits, but for the slips
        slips = _only(answers, ~_is_near(answers, from_all, _CARRIED * unit))
        from_all = np.vstack([from_all, solutions.following(slips, [habit])])
        from_right = np.vstack([from_right, solutions.following(nothing, [habit])])
    # A slip has hidden digits too, and a step such as the log of a small number magnifies them.
    low, high = (solutions.following(slips + half)[0] for half in (-unit / 2, unit / 2))
    follows = _is_near(answers, from_all, _CARRIED * unit) | (
        (answers - low) * (answers - high) <= 0
    )
    is_affected = (abs(from_all - from_right) > unit / 4).any(axis=0)
    is_carried = follows & is_affected & ~is_right
    # A 0 follows from a 0, and a copy from its original, with no work done. They earn their marks
    # only on a sheet that shows more work than errors.
    _, which, repeats = np.unique(abs(answers), return_inverse=True, return_counts=True)
    is_idle, earns = (abs(answers) <= unit) | (repeats[which] > 1), is_right | is_carried
    if (~np.isnan(answers) & ~earns).sum() > max(1, (earns & ~is_idle).sum()):
        is_carried &= ~is_idle
    return np.asarray(is_carried)


def _causes(solutions: Solutions, answers: Array, wrong: Sequence[int]) -> dict[str, int]:
    """Each known mistake that was made, with the position of the first answer that it spoils."""
    if not wrong:
        return {}
    positions = {solutions.items[at]: at for at in wrong}
    written, tolerance = solutions.in_cells(answers), _CARRIED * solutions.unit
    causes = causes_of_wrong_answers(solutions.sheet, written, positions, tolerance)
    return {cause: positions[item] for cause, item in causes.items()}
