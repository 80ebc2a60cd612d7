"""This is the table of known mistakes in the backward pass of a graph of Values.

Each is a function that returns the ways to make it, the usual one first. A node passes a *share*
back to each of its inputs, and the right formula of a share is grad(node)·slope.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .. import ops
from ..engine import Value
from ..sheet.expressions import Expr, OpCall, Ref
from ..sheet.graph import GraphSheet
from .mistakes import with_logs_to_base_10

WrongFormulas = dict[Ref, Expr]  # the cells that a learner works by another formula


class GraphMistake(NamedTuple):
    """This has the advice that mends a mistake, and the ways to make it. causes.py describes it."""

    advice: str
    ways: Callable[[GraphSheet], list[WrongFormulas]]


class _Edge(NamedTuple):
    """This is the edge from the node `user` back to its input at this `position`."""

    user: Value
    position: int
    share: Ref  # the cell of what goes back along it
    slope: Expr


def _edges(sheet: GraphSheet) -> list[_Edge]:
    edges = []
    for each in sheet.shares:
        user, position = each.user, each.position
        share = sheet.share(user, position)
        formula = sheet.cells[share]
        if isinstance(formula, OpCall):  # it is just 0.0 where the product would be NaN
            edges.append(_Edge(user, position, share, slope=formula.operands[1]))
    return edges


def _missing_chain(sheet: GraphSheet) -> list[WrongFormulas]:
    """Right: share = grad(node)·slope.  Wrong: share = slope."""
    return [{edge.share: edge.slope for edge in _edges(sheet) if edge.user is not sheet.output}]


def _own_operand(sheet: GraphSheet) -> list[WrongFormulas]:
    """Right, for c = a·b: a gets grad(c)·b.  Wrong: a gets grad(c)·a."""
    wrong: WrongFormulas = {}
    for edge in _edges(sheet):
        if edge.user.op in (ops.mul, ops.dot):
            own_value = sheet.value(edge.user.inputs[edge.position])
            wrong[edge.share] = sheet.gradient(edge.user) * own_value
    return [wrong]


def _wrong_branch(sheet: GraphSheet) -> list[WrongFormulas]:
    """Right: the side that was taken gets the gradient.  Wrong: the other side does, or both do."""
    swapped: WrongFormulas = {}
    to_all: WrongFormulas = {}
    for edge in _edges(sheet):
        if edge.user.op in (ops.relu, ops.maximum, ops.minimum, ops.largest):
            gradient = sheet.gradient(edge.user)
            to_all[edge.share] = gradient
            has_two_sides = len(edge.user.inputs) == 2
            swapped[edge.share] = gradient * (1.0 - edge.slope) if has_two_sides else gradient
    return [swapped, to_all]


def _overwritten_gradient(sheet: GraphSheet) -> list[WrongFormulas]:
    """Right: grad += share.  Wrong: grad = share, so one is kept: usually the last to arrive."""
    sums = {
        cell: formula.operands
        for cell, formula in sheet.cells.items()
        if cell.role == "gradient" and isinstance(formula, OpCall)
    }
    if not sums:
        return []
    longest = max(len(shares) for shares in sums.values())
    return [
        {cell: shares[min(kept, len(shares) - 1)] for cell, shares in sums.items()}
        for kept in (-1, *range(longest - 1))
    ]


def _log_base(sheet: GraphSheet) -> list[WrongFormulas]:
    """Right: ln x.  Wrong: log₁₀ x."""
    formulas = {cell: with_logs_to_base_10(right) for cell, right in sheet.cells.items()}
    return [{cell: wrong for cell, wrong in formulas.items() if wrong is not sheet.cells[cell]}]


def _sign(sheet: GraphSheet) -> list[WrongFormulas]:
    """Right: b's slope in −b, a − b, a / b and cos(b) has a minus.  Wrong: the minus is lost."""
    position_of_b = {ops.neg: 0, ops.sub: 1, ops.div: 1, ops.cos: 0}
    wrong: WrongFormulas = {}
    for edge in _edges(sheet):
        if edge.user.op in position_of_b and edge.position == position_of_b[edge.user.op]:
            wrong[edge.share] = -(sheet.gradient(edge.user) * edge.slope)
    return [wrong]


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
    """Return a sheet for each mistake that can be made here, made throughout in the usual way."""
    sheets = {}
    for cause, mistake in GRAPH_MISTAKES.items():
        ways = mistake.ways(sheet)
        if ways and ways[0]:
            sheets[cause] = sheet.with_formulas(ways[0])
    return sheets
