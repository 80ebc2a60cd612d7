"""`delta.check` compares autograd with the closed form, number by number."""

from __future__ import annotations

import numpy as np

from .. import losses
from ..core.functions import dot
from ..engine import Value, as_value
from ..losses import Loss
from ..nn.module import Module
from ..sheet.notation import Notation, notation_named
from ..support.report import MOST_ROWS_SHOWN, Report
from ..support.tables import Array
from .check_table import COLUMNS, CheckTable, Comparison
from .closed_form import Run
from .problem import Problem
from .wiring import Reading

TOLERANCE = 1e-12  # for numbers up to 1; it grows with the largest number of a pass


class Check(Report):
    """This report has a row for each δ, Δw and Δb. `max_error` is their largest difference."""

    def __init__(
        self, comparisons: list[Comparison], notation: Notation, forward_gap: float
    ) -> None:
        table = CheckTable(comparisons, notation)
        differences = table.differences()
        scales = np.repeat([each.scale for each in comparisons], table.lengths)
        wrong = np.flatnonzero(~(differences <= TOLERANCE * scales))  # NaN counts as wrong
        self.max_error = float(differences.max())

        verdict = f"disagree on {len(wrong):,} of" if len(wrong) else "agree on all"
        summary = (
            f"Autograd and the closed form {verdict} {differences.size:,} numbers; "
            f"the largest difference is {self.max_error:.1e}"
        )
        if not len(wrong) and self.max_error > TOLERANCE:
            summary += f", which is rounding among numbers as large as {scales.max():.0e}"
        if forward_gap:
            summary = f"The two forward passes disagree by {forward_gap:.1e}. {summary}"
        ok = not len(wrong) and not forward_gap
        super().__init__(ok, f"{summary}.", COLUMNS, table, wrong[:MOST_ROWS_SHOWN].tolist())


def check(
    model: Module,
    X: object,
    D: object,
    loss: Loss = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str | Notation = "article",
) -> Check:
    """Compare autograd with the closed form on every δ, Δw and Δb, per pattern and in all.

    The arguments are those of `batch`, and the table has the `notation`'s symbols and signs. The
    report is `ok` if the two agree but for rounding. The model's weights and gradients are left as
    they were.

    >>> from tinygrad_edu import datasets, nn
    >>> check(nn.MLP(2, [3, 1], "tanh", seed=0), *datasets.xor()).max_error < 1e-12
    True
    """
    course = notation_named(notation)
    problem = Problem(model, X, D, loss, l2, reduction, takes_functions=False)
    comparisons = []
    forward_gap = 0.0  # this stays 0 while the forward passes differ by no more than rounding
    for row, (reading, d) in enumerate(zip(problem.readings(), problem.given_D.tolist())):
        run = problem.run_on(reading.network, range(row, row + 1))
        error = as_value(loss(reading.outputs, d))
        comparison = _compare_backward(row, reading, error, run, problem.parameters.values)
        comparisons.append(comparison)
        gap = _forward_gap(reading, error, run)
        if not gap <= TOLERANCE * max(comparison.scale, abs(error.data)):
            forward_gap = max(gap, forward_gap)
    if len(comparisons) > 1 or problem.l2:
        comparisons.insert(0, _compare_in_all(problem, comparisons, reduction))
    return Check(comparisons, course, forward_gap)


def _forward_gap(reading: Reading, error: Value, run: Run) -> float:
    """Return the largest difference between the two passes, in the error or in an output."""
    autograd = [error.data, *(out.data for out in reading.outputs)]
    closed = np.append(run.errors, run.outs[run.network.outputs])
    return float(np.abs(closed - autograd).max())


def _compare_backward(
    row: int, reading: Reading, error: Value, run: Run, weights: list[Value]
) -> Comparison:
    """Go backward on one pattern in both ways."""
    changes = run.backward()
    deltas = np.concatenate([numbers.delta[:, 0] for numbers in run.layers])
    closed = np.concatenate([deltas, changes])

    gradients = _gradients(error, weights)
    # A unit with no node of its own for net has no δ to measure. The units below it test that δ.
    measured = [delta if net is None else -net.grad for net, delta in zip(reading.nets, deltas)]
    autograd = np.concatenate([measured, -gradients])

    # Rounding in an output reaches each Δw through the inputs, even where the miss is tiny.
    largest_out = np.abs(run.outs[run.network.first_unit :]).max(initial=1.0)
    largest_input = np.abs(run.X).max(initial=largest_out)
    scale = max(np.abs(closed).max(), largest_out * largest_input)
    return Comparison(row, run.network, autograd, closed, scale)


def _compare_in_all(problem: Problem, comparisons: list[Comparison], name: str) -> Comparison:
    """Return the sum or the mean over the patterns, with the penalty."""
    first = comparisons[0]
    units = len(first.closed) - problem.network.parameters
    autograd = problem.scale * _total([each.autograd for each in comparisons], units)
    closed = problem.scale * _total([each.closed for each in comparisons], units)

    weights = problem.parameters.values
    decaying = [w for w, is_bias in zip(weights, problem.network.is_bias) if not is_bias]
    if decaying:
        penalty = as_value(0.5 * problem.l2 * dot(decaying, decaying))
        autograd[units:] -= _gradients(penalty, weights)
        closed[units:] -= problem.decay
    scale = max(problem.scale * sum(each.scale for each in comparisons), np.abs(closed).max())
    return Comparison(name, first.network, autograd, closed, scale)


def _total(arrays: list[Array], units: int) -> Array:
    """Add up arrays of δs and then Δws. The first has a δ for each of so many `units`."""
    total = np.zeros(len(arrays[0]))
    parameters = len(total) - units
    for array in arrays:
        if len(array) == len(total):
            total += array
        else:  # this pattern met other units, so only its Δws have a row to go to
            total[units:] += array[len(array) - parameters :]
    return total


def _gradients(error: Value, weights: list[Value]) -> Array:
    """Return autograd's ∂error/∂w for each weight, and leave each weight's `grad` as it was."""
    before = [weight.grad for weight in weights]
    try:
        for weight in weights:
            weight.grad = 0.0
        error.backward()
        return np.array([weight.grad for weight in weights])
    finally:
        for weight, gradient in zip(weights, before):
            weight.grad = gradient
