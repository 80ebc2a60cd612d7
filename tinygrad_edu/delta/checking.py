"""delta.check: autograd against the closed form, number by number."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import losses
from ..core.functions import dot
from ..engine import Value, as_value
from ..sheet.conventions import change_of
from ..sheet.notation import Notation, notation_named
from ..sheet.writing.markup import to_text
from ..support.report import MOST_ROWS_SHOWN, Report
from ..support.tables import Array, Index
from .closed_form import Run
from .network import Network
from .problem import Problem
from .wiring import Reading

TOLERANCE = 1e-12  # for numbers up to 1; it grows with the largest number of a pass


class _Numbers(NamedTuple):
    """One pattern's δs and then its Δws, as autograd and as the closed form have them."""

    pattern: int | str
    network: Network
    measured: Array
    closed: Array
    scale: float


class Check(Report):
    """A row per δ, Δw and Δb. `max_error` is the largest difference among them."""

    def __init__(self, parts: list[_Numbers], notation: Notation, forward_gap: float) -> None:
        rows = _Rows(parts, notation)
        errors = np.concatenate([np.abs(p.measured - p.closed)[rows.order(p)[0]] for p in parts])
        scales = np.repeat([part.scale for part in parts], np.diff(rows.starts))
        wrong = np.flatnonzero(~(errors <= TOLERANCE * scales))
        self.max_error = float(errors.max())
        verdict = f"disagree on {len(wrong):,} of" if len(wrong) else "agree on all"
        is_large = self.max_error > TOLERANCE and not len(wrong)
        among = f", which is rounding among numbers as large as {scales.max():.0e}" * is_large
        summary = (
            f"Autograd and the closed form {verdict} {errors.size:,} numbers; "
            f"the largest difference is {self.max_error:.1e}{among}."
        )
        if forward_gap:
            summary = f"The two forward passes disagree by {forward_gap:.1e}. {summary}"
        columns = ("pattern", "layer", "quantity", "autograd", "closed form", "difference")
        is_ok = not (len(wrong) or forward_gap)
        super().__init__(is_ok, summary, columns, rows, wrong[:MOST_ROWS_SHOWN].tolist())


def check(
    model: Any,
    X: Any,
    D: Any,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str | Notation = "article",
) -> Check:
    """Compare autograd with the closed form on every δ, Δw and Δb, per pattern and in all.

    The model's weights and gradients are left as they were.

    >>> from tinygrad_edu import datasets, nn
    >>> check(nn.MLP(2, [3, 1], "tanh", seed=0), *datasets.xor()).max_error < 1e-12
    True
    """
    symbols, problem = (
        notation_named(notation),
        Problem(model, X, D, loss, l2, reduction, takes_functions=False),
    )
    weights, parts, forward_gap = problem.parameters.values, [], 0.0
    for row, (reading, d) in enumerate(zip(problem.readings(), problem.given_D.tolist())):
        run = problem.run_on(reading.network, range(row, row + 1))
        error = as_value(loss(reading.outputs, d))
        parts.append(_compared(row, reading, run, error, weights))
        ours = [error.data, *(out.data for out in reading.outputs)]
        gap = np.abs(np.append(run.errors, run.outs[run.network.outputs]) - ours).max()
        if not gap <= TOLERANCE * max(parts[-1].scale, abs(error.data)):
            forward_gap = max(gap, forward_gap)
    if len(parts) > 1 or problem.l2:
        parts.insert(0, _in_all(problem, parts, reduction))
    return Check(parts, symbols, forward_gap)


def _compared(row: int, reading: Reading, run: Run, error: Value, weights: list[Value]) -> _Numbers:
    changes = run.backward()
    deltas = np.concatenate([site.delta[:, 0] for site in run.layers])
    gradients = _gradients(error, weights)
    # A unit with no node of its own for net has no δ to measure. The units below it test that δ.
    measured = [delta if net is None else -net.grad for net, delta in zip(reading.nets, deltas)]
    closed = np.concatenate([deltas, changes])
    # Rounding in an output reaches each Δw through the inputs, even where the miss is tiny.
    largest_out = np.abs(run.outs[run.network.first_unit :]).max(initial=1.0)
    scale = max(np.abs(closed).max(), largest_out * np.abs(run.X).max(initial=largest_out))
    return _Numbers(row, run.network, np.concatenate([measured, -gradients]), closed, scale)


def _gradients(error: Value, weights: list[Value]) -> Array:
    kept = [weight.grad for weight in weights]
    try:
        for weight in weights:
            weight.grad = 0.0
        error.backward()
        return np.array([weight.grad for weight in weights])
    finally:
        for weight, gradient in zip(weights, kept):
            weight.grad = gradient


def _in_all(problem: Problem, parts: list[_Numbers], name: str) -> _Numbers:
    """The sum or the mean over the patterns, with the penalty."""
    weights, count = problem.parameters.values, problem.network.parameters
    alike = [part for part in parts if len(part.closed) == len(parts[0].closed)]
    measured, closed = totals = np.zeros((2, len(parts[0].closed)))
    for part in alike:
        totals[:, : totals.shape[1] - count] += [n[: len(n) - count] for n in part[2:4]]
    for part in parts:
        totals[:, totals.shape[1] - count :] += [n[len(n) - count :] for n in part[2:4]]
    totals *= problem.scale
    if decaying := [w for w, is_bias in zip(weights, problem.network.is_bias) if not is_bias]:
        measured[-count:] -= _gradients(0.5 * problem.l2 * dot(decaying, decaying), weights)
        closed[-count:] -= problem.decay
    scale = max(problem.scale * sum(part.scale for part in parts), np.abs(closed).max())
    return _Numbers(name, parts[0].network, measured, closed, scale)


class _Rows(Sequence[Any]):
    """The table, with each row made when it is asked for: there may be millions."""

    def __init__(self, parts: list[_Numbers], notation: Notation) -> None:
        self.parts, self.notation = parts, notation
        self.starts = [0, *itertools.accumulate(len(part.closed) for part in parts)]
        self._latest: tuple[Network | None, Any] = None, None

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = range(len(self))[index]
        which = bisect.bisect(self.starts, index) - 1
        part, notation = self.parts[which], self.notation
        position, at, kind, j, i = self.order(part)[:, index - self.starts[which]].tolist()
        ours, theirs = (notation.sign * float(numbers[position]) for numbers in part[2:4])
        symbol = notation.signal if kind == 0 else change_of(notation, "w" if kind == 1 else "b")
        indices = [j] if kind != 1 else [j, i] if notation.weights_to_from else [i, j]
        name = to_text(symbol) + f"[{','.join(map(str, indices))}]"
        layer = "unused" if at < 0 else at + notation.first_layer
        return part.pattern, layer, name, ours, theirs, float(f"{abs(ours - theirs):.1e}")

    def order(self, part: _Numbers) -> Index:
        """In the order of the backward pass: each number's position, layer, kind and indices."""
        network = part.network
        if self._latest[0] is not network:
            units, columns = network.slots - network.first_unit, []
            for at, layer in reversed(list(enumerate(network.layers))):
                slots = np.arange(layer.units.start, layer.units.stop) - network.first_unit
                bias = [] if layer.bias is None else [units + layer.bias[:, None]]
                for kind, places in enumerate([slots[:, None], units + layer.weights, *bias]):
                    labels = np.broadcast_arrays(places, at, kind, *np.indices(places.shape))
                    columns.append(np.reshape(labels, (5, -1)))
            rest = np.arange(network.parameters)
            table = np.hstack([*columns, np.broadcast_arrays(units + rest, -1, 1, 0, rest)])
            first = np.unique(table[0], return_index=True)[1][: len(part.closed)]
            self._latest = network, table[:, np.sort(first)]
        return self._latest[1]  # type: ignore[no-any-return]
