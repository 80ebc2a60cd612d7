"""The known mistakes in a computation graph. Each is a rewrite of some formulas of its sheet."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from .. import ops
from ..engine import Value
from ..sheet.evaluation import evaluate
from ..sheet.expressions import Expr, Item, OpCall, Ref, replaced
from ..sheet.graph import GraphSheet
from ..support.tables import Array

WrongFormulas = dict[Ref, Expr]  # the cells that a learner works by another formula


class GraphMistake(NamedTuple):
    """The advice that mends a mistake, and the ways to make it, the usual first."""

    advice: str
    ways: Callable[[GraphSheet], Iterator[WrongFormulas]]


def _edges(sheet: GraphSheet) -> Iterator[tuple[Value, int, Ref, Expr]]:
    """Each node with the position of an input, the cell of that share, and its local slope."""
    for user, position, *_ in sheet.shares:
        cell = sheet.share(user, position)
        if isinstance(formula := sheet.cells[cell], OpCall):
            yield user, position, cell, formula.operands[1]


def _missing_chain(sheet: GraphSheet) -> Iterator[WrongFormulas]:
    yield {cell: slope for user, _, cell, slope in _edges(sheet) if user is not sheet.output}


def _own_operand(sheet: GraphSheet) -> Iterator[WrongFormulas]:
    yield {
        cell: sheet.gradient(user) * sheet.value(user.inputs[position])
        for user, position, cell, _ in _edges(sheet)
        if user.op in (ops.mul, ops.dot)
    }


def _wrong_branch(sheet: GraphSheet) -> Iterator[WrongFormulas]:
    """A maximum's sides are swapped, or both get the gradient. A relu that is off lets it pass."""
    swapped: WrongFormulas = {}
    to_all: WrongFormulas = {}
    for user, _, cell, slope in _edges(sheet):
        if user.op in (ops.relu, ops.maximum, ops.minimum, ops.largest):
            swapped[cell] = to_all[cell] = sheet.gradient(user)
            if len(user.inputs) == 2:
                swapped[cell] = sheet.gradient(user) * (1.0 - slope)
    yield from (swapped, to_all)


def _overwritten_gradient(sheet: GraphSheet) -> Iterator[WrongFormulas]:
    """One path is kept: usually the last to arrive, as with `=` in place of `+=`."""
    sums = {
        cell: formula.operands
        for cell, formula in sheet.cells.items()
        if cell.role == "gradient" and isinstance(formula, OpCall)
    }
    for kept in range(-1, max(map(len, sums.values()), default=0) - 1):
        yield {cell: shares[min(kept, len(shares) - 1)] for cell, shares in sums.items()}


def _log_base(sheet: GraphSheet) -> Iterator[WrongFormulas]:
    def to_base_ten(part: Expr) -> Expr:
        is_log = isinstance(part, OpCall) and part.op in (ops.log, ops.log1p, ops.xlogy)
        return OpCall(ops.div, (part, math.log(10))) if is_log else part

    formulas = {cell: replaced(formula, to_base_ten) for cell, formula in sheet.cells.items()}
    yield {cell: new for cell, new in formulas.items() if new is not sheet.cells[cell]}


def _sign(sheet: GraphSheet) -> Iterator[WrongFormulas]:
    """The minus is lost from the slope of −a, a − b, a / b or cos(a)."""
    with_minus = ((ops.neg, 0), (ops.sub, 1), (ops.div, 1), (ops.cos, 0))
    yield {
        cell: -(sheet.gradient(user) * slope)
        for user, position, cell, slope in _edges(sheet)
        if (user.op, position) in with_minus
    }


GRAPH_MISTAKES = {
    "missing_chain": GraphMistake(
        "an input gets the gradient of the node that uses it, times the local slope",
        _missing_chain,
    ),
    "own_operand": GraphMistake(
        "the slope of $a · b$ with respect to $a$ is the other factor, $b$",
        _own_operand,
    ),
    "wrong_branch": GraphMistake(
        "a maximum or a minimum passes the gradient only to the input that it took, and a relu "
        "only to an input above 0",
        _wrong_branch,
    ),
    "overwritten_gradient": GraphMistake(
        "a node that is used several times gets the sum of what comes back from each use",
        _overwritten_gradient,
    ),
    "log_base": GraphMistake(
        "log is the natural logarithm, which is ln on a calculator",
        _log_base,
    ),
    "sign": GraphMistake(
        "the slopes of $−b$, $a − b$, $a / b$ and $cos(b)$ with respect to $b$ each have a minus",
        _sign,
    ),
}


def mistaken_sheets(sheet: GraphSheet) -> dict[str, GraphSheet]:
    """The sheet with each mistake that can be made in it, made throughout in the usual way."""
    usual = {cause: next(mistake.ways(sheet), {}) for cause, mistake in GRAPH_MISTAKES.items()}
    return {cause: sheet.with_formulas(rewrite) for cause, rewrite in usual.items() if rewrite}


def causes_in_graph(
    sheet: GraphSheet, written: Mapping[Ref, Array], wrong: Collection[Item], tolerance: float
) -> dict[str, Item]:
    """For marking: each mistake that was made, and the first of the `wrong` answers that it gives.

    `written` has all the learner's answers, with NaN for a blank. Errors are carried forward.
    Small whole numbers often fit several mistakes. Then the one that explains most is named, and
    none if that leaves a tie.
    """
    answers = {ref: written[ref].item() for ref in sheet.cells if ref in written}
    answers = {ref: answer for ref, answer in answers.items() if not math.isnan(answer)}
    if not wrong or not any(answers.values()):
        return {}

    def fitting(formulas: GraphSheet) -> set[Ref]:
        numbers = evaluate(formulas, written)
        return {ref for ref, x in answers.items() if abs(numbers[ref].item() - x) <= tolerance}

    follows = fitting(sheet)
    left = [ref for ref in answers if Item(ref) in wrong and ref not in follows]
    fits = [
        (cause, fitting(sheet.with_formulas(rewrite)))
        for cause, mistake in GRAPH_MISTAKES.items()
        for rewrite in mistake.ways(sheet)
        if rewrite
    ]
    causes: dict[str, Item] = {}
    while fits := [(cause, cells) for cause, cells in fits if not cells.isdisjoint(left)]:
        # A mistake is less likely for each place where the learner could have made it and did not.
        scores = [(len(cells.intersection(left)), -len(follows - cells)) for _, cells in fits]
        best = [fit for fit, score in zip(fits, scores) if score == max(scores)]
        cause, cells = best[0]
        first = next(ref for ref in left if ref in cells)
        if all(other == cause for other, its_cells in best if first in its_cells):
            causes.setdefault(cause, Item(first))
        left = [ref for ref in left if ref not in cells]
    order = list(answers)
    return dict(sorted(causes.items(), key=lambda pair: order.index(pair[1].ref)))
