"""This is the search that marking uses: it names a mistake for as many wrong answers as it can.

Unlike search.py, it need not explain everything, since a worksheet may well have a slip of the pen
beside a real mistake. And it tries one slip at a time, since errors are carried forward: each cell
is worked from the learner's own earlier answers, so each mistake shows where it is made.

Both functions are given all the learner's `written` answers, with NaN for a blank. They return
each mistake that was made, with the first of the `wrong` answers that it gives.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..sheet.evaluation import evaluate
from ..sheet.expressions import Item, Ref
from ..sheet.graph import GraphSheet
from ..sheet.network import NetworkSheet
from ..support.tables import Array
from .candidates import Candidates
from .factors import fitted_factor
from .graph_mistakes import GRAPH_MISTAKES
from .mistakes import MISTAKES
from .search import Answers
from .slips import Slip


class _Suspect(NamedTuple):
    """This stands for a mistake's common slips, or for its rare ones."""

    cause: str
    is_common: bool


def causes_in_network(
    sheet: NetworkSheet, written: Mapping[Ref, Array], wrong: Collection[Item], tolerance: float
) -> dict[str, Item]:
    """Name a mistake if, in some layer, it gives every answer that it would change.

    The one that explains most is taken first, and those that tie are all named.
    """
    if not wrong or not _shows_work(written):
        return {}
    candidates = Candidates(sheet, written, written)
    answers = Answers(written, dict.fromkeys(written, tolerance))
    explained: dict[_Suspect, set[Item]] = {}
    with np.errstate(all="ignore"):
        for suspect, items in _suspects(candidates, answers, set(wrong)):
            explained.setdefault(suspect, set()).update(items)

    def position(item: Item) -> tuple[int, int, int]:
        return candidates.dependencies.bit[item.ref], int(item.row), int(item.column)

    causes: dict[str, Item] = {}
    unexplained = set(wrong)
    while best := _best_suspects(explained, unexplained):
        for suspect in best:
            causes.setdefault(suspect.cause, min(explained[suspect] & unexplained, key=position))
        for suspect in best:
            unexplained -= explained[suspect]
    return causes


def _shows_work(written: Mapping[Ref, Array]) -> bool:
    """Tell whether any answer is neither blank nor 0. Some mistake would give zeros by chance."""
    return any(np.nan_to_num(numbers).any() for numbers in written.values())


def _suspects(
    candidates: Candidates, answers: Answers, wrong: set[Item]
) -> Iterator[tuple[_Suspect, set[Item]]]:
    """Yield each slip's suspect, with the wrong answers that the slip gives."""
    wrong_cells = candidates.dependencies.set_of(item.ref for item in wrong)
    for cause in MISTAKES:
        for slip in candidates.slips_of(cause):
            if candidates.reach[slip] & wrong_cells:
                yield _Suspect(cause, slip.is_common), wrong & _given_by(slip, candidates, answers)

    for ref in candidates.dependencies.in_order(wrong_cells):
        items = {item for item in wrong if item.ref == ref}
        if ref.role in ("dw", "db") and len(items) > 1:
            right = candidates.right.result(ref)
            factor = fitted_factor(answers.numbers[ref], right)
            if factor and answers.agree(ref, factor * right).all():
                yield _Suspect("scaled", is_common=False), items


def _given_by(slip: Slip, candidates: Candidates, answers: Answers) -> set[Item]:
    """Return the answers that a slip changes, if it gives every one of them, and else none."""
    numbers = candidates.rework(candidates.right, (slip,))
    items: set[Item] = set()
    for ref in candidates.dependencies.in_order(candidates.reach[slip] & candidates.cells):
        result = numbers.result(ref)
        is_changed = ~(np.abs(result - candidates.right.result(ref)) < 1e-12)  # NaN is a change
        if not answers.agree(ref, result)[is_changed].all():
            return set()
        items.update(Item(ref, row, column) for row, column in np.argwhere(is_changed).tolist())
    return items


def _best_suspects(explained: dict[_Suspect, set[Item]], unexplained: set[Item]) -> list[_Suspect]:
    """Return those that explain most. A common slip beats a rare one, and that beats "scaled"."""
    scores = {
        suspect: (len(items & unexplained), suspect.is_common, suspect.cause != "scaled")
        for suspect, items in explained.items()
        if items & unexplained
    }
    top = max(scores.values(), default=None)
    return [suspect for suspect, score in scores.items() if score == top]


class _GraphFit(NamedTuple):
    """One way to make the mistake `cause` gives the learner's answers in these `cells`."""

    cause: str
    cells: set[Ref]


def causes_in_graph(
    sheet: GraphSheet, written: Mapping[Ref, Array], wrong: Collection[Item], tolerance: float
) -> dict[str, Item]:
    """Name the mistake that explains most, and go on likewise with the answers that are left.

    A graph's small whole numbers often fit several mistakes by chance, so a tie names none.
    """
    if not wrong or not _shows_work(written):
        return {}
    answers = {ref: written[ref].item() for ref in sheet.cells if ref in written}
    answers = {ref: answer for ref, answer in answers.items() if not math.isnan(answer)}

    def cells_given_by(formulas: GraphSheet) -> set[Ref]:
        numbers = evaluate(formulas, written)
        return {ref for ref, x in answers.items() if abs(numbers[ref].item() - x) <= tolerance}

    worked_rightly = cells_given_by(sheet)
    unexplained = [ref for ref in answers if Item(ref) in wrong and ref not in worked_rightly]
    fits = []
    for cause, mistake in GRAPH_MISTAKES.items():
        for formulas in mistake.ways(sheet):
            if formulas:
                fits.append(_GraphFit(cause, cells_given_by(sheet.with_formulas(formulas))))

    first_cells: dict[str, Ref] = {}
    while best := _best_fits(fits, unexplained, worked_rightly):
        chosen = best[0]
        first = next(ref for ref in unexplained if ref in chosen.cells)
        is_tie = any(fit.cause != chosen.cause and first in fit.cells for fit in best)
        if not is_tie:
            first_cells.setdefault(chosen.cause, first)
        unexplained = [ref for ref in unexplained if ref not in chosen.cells]
    order = list(answers)
    causes = sorted(first_cells, key=lambda cause: order.index(first_cells[cause]))
    return {cause: Item(first_cells[cause]) for cause in causes}


def _best_fits(
    fits: list[_GraphFit], unexplained: list[Ref], worked_rightly: set[Ref]
) -> list[_GraphFit]:
    """Return those that explain most, and of those, the ones that the learner avoided least."""

    def score(fit: _GraphFit) -> tuple[int, int]:
        avoided = worked_rightly - fit.cells  # here the mistake could have been made, and was not
        return len(fit.cells.intersection(unexplained)), -len(avoided)

    useful = [fit for fit in fits if not fit.cells.isdisjoint(unexplained)]
    top = max(map(score, useful), default=None)
    return [fit for fit in useful if score(fit) == top]
