"""Marking one sheet as a fair teacher would: a slip costs one mark, and the rest is carried."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...delta.mistakes import MISTAKES
from ...sheet.writing.markup import to_text
from ...support.report import Report
from .slips import every_slip
from .typed import may_be_thousands, plain_name, read_number
from .working import HONEST, Key, Numbers, Style, Working

if TYPE_CHECKING:
    from .exercise import Exercise

# In units of the last decimal. A learner who keeps more digits than they write down carries a
# slightly different number forward, so what is carried gets more room.
_RIGHT, _CARRIED = 1 + 1e-6, 2.5


class Marks(Report):
    """`marks` has "right", "carried", "wrong" or "blank" for each name.

    `score` is the share that is right or carried, and `causes` names the known mistakes that were
    made. `notes` says which answers could not be read.
    """

    marks: dict[str, str]
    score: float
    causes: list[str]
    notes: list[str]


def marked(exercise: Exercise, cells: Iterable[tuple[Any, Any]]) -> tuple[Marks, list[str]]:
    """The report on some (name, answer) pairs, and a message for each name that is no blank's."""
    blanks = dict(zip(exercise.keys, exercise.blanks))
    given, notes, unknown = _read(exercise, cells)
    marks = _marks(exercise.working, given)
    causes = _causes(exercise.working, given, marks)
    counts = Counter(marks.get(key, "blank") for key in blanks)
    earned = counts["right"] + counts["carried"]
    notes = [note for key, note, matters in notes if matters or marks.get(key) == "wrong"]
    lines = [
        f"{earned} of {len(blanks)} marks: "
        + ", ".join(f"{counts[m]} {m}" for m in ("right", "carried", "wrong", "blank") if counts[m])
        + "."
        + " A carried answer follows from your own earlier ones." * bool(counts["carried"])
    ]
    for cause, keys in causes.items():
        lines.append(f"{cause} (first at {blanks[keys[0]].name}): {MISTAKES[cause].what}.")
        lines.append(f"  The rule: {to_text(exercise.advice(cause))}.")
    wrong = [(x, blanks[key].value) for key, x in given.items() if marks[key] == "wrong"]
    if short := sum(
        x in {round(value, n) for n in range(2, exercise.decimals)} for x, value in wrong
    ):
        lines.append(
            f"Of the wrong answers, {short} would be right to fewer decimals. "
            f"The sheet asks for {exercise.decimals}."
        )
    rows = [
        (b.name, given.get(k, ""), round(b.value, exercise.decimals), marks.get(k, "blank"))
        for k, b in blanks.items()
    ]
    flagged = [i for i, row in enumerate(rows) if row[-1] == "wrong"]
    columns = ("blank", "yours", "right", "mark")
    report = Marks(earned == len(blanks), "\n".join(lines + notes), columns, rows, flagged)
    report.marks, report.score = {row[0]: row[-1] for row in rows}, earned / len(blanks)
    report.causes, report.notes = list(causes), notes
    return report, unknown


def _read(exercise: Exercise, cells: Iterable[tuple[Any, Any]]) -> tuple[Numbers, Any, list[str]]:
    by_name = {plain_name(b.name): (key, b) for key, b in zip(exercise.keys, exercise.blanks)}
    given: Numbers = {}
    notes: list[tuple[Key, str, bool]] = []  # the last says whether it stands whatever the mark
    unknown = []
    for name, cell in cells:
        key, blank = by_name.get(plain_name(name), ((), None))
        try:
            if (number := read_number(cell)) is None:
                continue
            if given.get(key, number) != number:
                raise ValueError(f"it is given twice, as {given.pop(key):g} and as {number:g}")
        except ValueError as error:
            if blank is not None:
                notes.append((key, f"{blank.name} is left unmarked: {error}.", True))
                continue
        if blank is None:
            near = difflib.get_close_matches(plain_name(name), by_name, 1)
            hint = f" Is it {by_name[near[0]][1].name}?" if near else ""
            unknown.append(f"No blank is named {name!r}.{hint}")
        elif number is not None:
            if may_be_thousands(cell):
                number = min(number, 1000 * number, key=lambda x, b=blank: abs(x - b.value))  # type: ignore[misc]
                notes.append((key, f"{blank.name}: {cell!r} is read as {number:g}.", False))
            given[key] = number
    return dict(sorted(given.items(), key=lambda item: exercise.order[item[0]])), notes, unknown


def _near(working: Working, given: Numbers, sheets: list[Numbers], units: float) -> set[Key]:
    room = units * working.unit
    return {key for key, x in given.items() if any(abs(x - s[key]) <= room for s in sheets)}


def _marks(working: Working, given: Numbers) -> dict[Key, str]:
    """Right is what follows from right answers alone, and carried what follows from all of them."""
    right: set[Key] = set()
    while True:
        from_right = [working.follow({key: given[key] for key in right}, s) for s in HONEST]
        if (more := _near(working, given, from_right, _RIGHT)) <= right or more == given.keys():
            right |= more
            break
        right |= more
    marks = {key: "right" if key in right else "wrong" for key in given}
    if len(right) == len(given):
        return marks
    from_all = [working.follow(given, style) for style in HONEST]
    for style in HONEST[:2]:  # with all the digits kept, but for the slips
        followed = _near(working, given, from_all, _CARRIED)
        slips = {key: x for key, x in given.items() if key not in followed}
        from_all.append(working.follow(slips, style))
        from_right.append(working.follow({}, style))
    # A slip has hidden digits too, and a step such as the log of a small number magnifies them.
    half = working.unit / 2
    ends = [working.follow({k: x + h for k, x in slips.items()}) for h in (-half, half)]
    between = {k for k, x in given.items() if (x - ends[0][k]) * (x - ends[1][k]) <= 0}
    carried = {
        key
        for key in (_near(working, given, from_all, _CARRIED) | between) - right
        if any(abs(a[key] - b[key]) > working.unit / 4 for a, b in zip(from_all, from_right))
    }
    # A 0 follows from a 0, and a copy from its original, with no work done. They earn their marks
    # only on a sheet that shows more work than errors.
    repeats = Counter(map(abs, given.values()))
    idle = {key for key, x in given.items() if abs(x) <= working.unit or repeats[abs(x)] > 1}
    if len(given) - len(right | carried) > max(1, len((right | carried) - idle)):
        carried -= idle
    return marks | dict.fromkeys(carried, "carried")


def _causes(working: Working, given: Numbers, marks: Mapping[Key, str]) -> dict[str, list[Key]]:
    """A mistake is named if, in some layer, it gives every answer that it would change."""
    wrong = {key for key, mark in marks.items() if mark == "wrong"}
    if not wrong or not any(given.values()):
        return {}
    own, found = working.follow(given), list[tuple[str, set[Key], bool]]()

    def consider(cause: str, sheet: Numbers, is_common: bool = True) -> None:
        changed = {key: x for key, x in given.items() if not abs(sheet[key] - own[key]) < 1e-12}
        if changed and _near(working, changed, [sheet], _CARRIED) == changed.keys():
            found.append((cause, wrong & changed.keys(), is_common))

    for layers, slip in every_slip(working):
        consider(slip.cause, working.follow(given, Style(), [(layers, slip)]), slip.is_common)
    old = working.run.weights.tolist()
    consider("sign", {k: 2 * old[k[1]] - x if k[0] == "weight" else x for k, x in own.items()})
    for places in working.run.network.keys.values():
        keys = [key for place in places.ravel().tolist() if (key := ("change", place)) in given]
        right = np.array([own[key] for key in keys])
        if len(wrong.intersection(keys)) > 1 and right.any() and any(given[key] for key in keys):
            factor = right @ [given[key] for key in keys] / (right @ right)
            consider("scaled", own | {key: factor * own[key] for key in keys}, is_common=False)

    # The fewest causes that cover what can be explained. Those that do equally well are all named.
    causes: dict[str, list[Key]] = {}
    while True:
        covers: dict[tuple[str, bool], set[Key]] = {}
        for cause, keys, is_common in found:  # type: ignore[assignment]
            covers.setdefault((cause, is_common), set()).update(wrong.intersection(keys))
        ranks = {each: (len(keys), each[1], each[0] != "scaled") for each, keys in covers.items()}
        best = max(ranks.values(), default=(0,))
        if not best[0]:
            return causes
        for each in (each for each, rank in ranks.items() if rank == best):
            causes.setdefault(each[0], [key for key in given if key in covers[each]])
            wrong = wrong - covers[each]
