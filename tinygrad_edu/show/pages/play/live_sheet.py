"""This works the worksheet of one pattern on Values, so that the compiler can trace it.

The page then has a program that gives the number in each cell, for any pattern and any weights.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .... import ops
from ....calculus import gradients
from ....core.functions import dot
from ....delta.output_rules import OutputRule
from ....delta.problem import Problem
from ....delta.transfers import SOFTMAX
from ....engine import Value, as_value, topological_order
from ....sheet.expressions import Expr, Item, OpCall, OutputCount, Part, Reduced, Ref, replaced
from ....sheet.network import NetworkSheet, TrainingSettings
from ....sheet.notation import Notation
from ....support.tables import Array
from .value_calculator import ValueCalculator, column_of

FlatLoss = Callable[[list[Value], list[Value]], Value]  # of flat outputs, and a row of D
SEED = Value(1.0)  # marks where a backward pass starts, for `branches` to find
LOSS_SLOPE = Ref("loss slope")  # ∂E/∂out for a user's own loss, which autograd gives


class _OwnLoss(OutputRule):
    """A user's loss has no formula, so its slope stands in the sheet as a given."""

    def signal(self, d: Expr, out: Expr, count: OutputCount, sign: int) -> Expr:
        return -LOSS_SLOPE if sign > 0 else LOSS_SLOPE


class _SoftmaxCells(NamedTuple):
    """The cells that a softmax layer's δ is made from. `upstream` has the signal at its outs."""

    out: Ref
    upstream: Ref


class LiveSheet:
    """The `sheet` for a problem of one pattern. An `own_loss` replaces the problem's loss.

    Once `record` has run, `positions` says where each number is among its results, and
    `penalised` has the places of the weights that the loss itself reads.
    """

    def __init__(self, problem: Problem, notation: Notation, own_loss: FlatLoss | None) -> None:
        self.own_loss = own_loss
        with_own_rule = copy.copy(problem)
        if own_loss:
            with_own_rule.rule = _OwnLoss(*problem.rule)
        self.sheet = NetworkSheet(with_own_rule, notation, TrainingSettings(lr=1.0))
        self.sheet.problem = problem  # the general rules are written for a loss that has a formula
        (self.only_pass,) = self.sheet.passes
        self.sheet.give(LOSS_SLOPE, np.zeros((problem.D.shape[1], 1)))

        # The error has two formulas. The page prints the usual one if it can. Any pattern may
        # saturate in training, so the sheet keeps the one that is safe then.
        self.only_pass.add_error(problem.rule, problem.D, is_saturated=False)
        self.usual_error = self.sheet.cells[self.only_pass.error]
        self.only_pass.add_error(problem.rule, problem.D, is_saturated=True)

        # These are the softmax layers whose slope does not cancel against the loss, by their δ.
        self._softmaxes = {
            cells.delta: _SoftmaxCells(cells.out, Ref("upstream", cells.at))
            for cells in self.only_pass.layers
            if cells.layer.f is SOFTMAX and not cells.is_cancelled
        }
        self.positions: dict[Item, int] = {}
        self.penalised: set[int] = set()

    def record(self, row: list[Value]) -> list[Value]:
        """Work the sheet for one pattern's inputs and targets, and return all its numbers.

        Each unit's out comes first, then each one's δ, and then each one's f′. All the numbers
        follow, at their `positions`.
        """
        input_count = self.only_pass.network.inputs
        arrays, penalties = self._work(row[:input_count], row[input_count:])

        layers = self.only_pass.layers
        by_unit = [arrays[cells.out] for cells in layers]
        by_unit += [arrays[cells.delta] for cells in layers]
        for cells in layers:
            by_unit.append(arrays[cells.slope] if cells.slope else np.ones((cells.layer.size, 1)))
        results = [number for array in by_unit for number in array[:, 0]]

        numbers = {}
        for ref, array in arrays.items():
            if ref.role not in ("weight", "bias"):  # the page has those itself
                numbers.update({Item(ref, i): number for i, number in enumerate(array[:, 0])})
        numbers.update(penalties)
        self.positions = {item: i for i, item in enumerate(numbers, len(results))}
        return [as_value(number) for number in (*results, *numbers.values())]

    def safer_formulas(self) -> dict[Item, Expr]:
        """Return formulas that lose nothing when an output saturates, where those are needed."""
        formulas: dict[Item, Expr] = {}
        if not self.own_loss:
            formulas[Item(self.only_pass.error)] = self.sheet.cells[self.only_pass.error]
        for delta, (out, upstream) in self._softmaxes.items():
            size, _ = self.sheet.shapes[out]
            for j in range(size):
                # The outs sum to 1, so u_j − Σ u_k·out_k = Σ (u_j − u_k)·out_k.
                differences = Item(upstream, j) - upstream
                formulas[Item(delta, j)] = out * Reduced(ops.total, differences * out, size)
        return formulas

    def change_with_penalty(self, bank: int) -> Expr:
        """Return the formula for a bank's Δw, with a term for the loss's own use of the weights."""
        sheet = self.sheet
        penalty = sheet.give(Ref("penalty", bank), np.zeros(sheet.banks[bank].places.shape))
        op = ops.sub if sheet.notation.sign > 0 else ops.add

        def with_penalty(part: Expr) -> Expr:
            is_the_sum = isinstance(part, Part) and part.name == "sum over uses"
            return OpCall(op, (part, penalty)) if is_the_sum else part

        return replaced(sheet.cells[sheet.bank_ref("change", bank)], with_penalty)

    def where_is(self, place: int) -> tuple[int, int, int]:
        """Return a parameter's bank, and its row and its column there."""
        banks = self.sheet.banks
        bank = banks.bank_of.item(place)
        row, column = divmod(banks.position_of.item(place), banks[bank].places.shape[1])
        return bank, row, column

    def _work(self, x: list[Value], d: list[Value]) -> tuple[dict[Ref, Array], dict[Item, Value]]:
        """Return an array of Values for each cell as far as the δs, and any penalty's slopes."""
        sheet = self.sheet
        only_pass = self.only_pass
        arrays = self._givens(x, d)
        calculator = ValueCalculator(arrays)  # it sees each array as soon as that is added
        penalties: dict[Item, Value] = {}
        for ref, formula in sheet.cells.items():
            if ref.role in ("dw", "db"):  # the page has these from the code that it trains with
                break
            if ref == only_pass.error and self.own_loss:
                outputs = calculator.value(only_pass.rows_of(only_pass.network.outputs))[:, 0]
                arrays[ref], arrays[LOSS_SLOPE], penalties = self._by_autograd(outputs, d)
            elif ref in self._softmaxes:
                cells = self._softmaxes[ref]
                arrays[ref] = _softmax_deltas(arrays[cells.out], arrays[cells.upstream])
            else:
                arrays[ref] = calculator.array(formula, sheet.shapes[ref])
        return arrays, penalties

    def _givens(self, x: list[Value], d: list[Value]) -> dict[Ref, Array]:
        """Return the inputs, the targets and the weights, as arrays of Values."""
        only_pass = self.only_pass
        by_time_step = np.split(column_of(x), len(only_pass.inputs))
        givens = dict(zip(only_pass.inputs, by_time_step))
        if not self.own_loss:
            output_count = len(only_pass.network.outputs)
            if len(d) == 1 and output_count > 1:  # it is the index of a class, so make it one-hot
                d = [ops.equals(d[0], k) for k in range(output_count)]
            givens[only_pass.target] = column_of(d)
        weights = column_of(self.sheet.problem.parameters.values)[:, 0]
        for index, bank in enumerate(self.sheet.banks):
            givens[self.sheet.banks.ref(index, 0)] = weights[bank.places]
        return givens

    def _by_autograd(
        self, outputs: Array, d: list[Value]
    ) -> tuple[Array, Array, dict[Item, Value]]:
        """Return a user's loss, its slope for each output, and that for each weight it reads."""
        assert self.own_loss is not None
        place_of = self.sheet.problem.parameters.place
        # With the outputs detached, a weight's slope is only that of the loss's own use of it.
        outs = [as_value(out).detach() for out in outputs]
        error = as_value(self.own_loss(outs, d))
        read = dict.fromkeys(x for node in topological_order(error) for x in node.inputs)
        weights = [x for x in read if x in place_of]
        slopes = gradients(SEED * error, outs + weights)

        self.penalised = {place_of[weight] for weight in weights}
        penalties = {}
        for weight, slope in zip(weights, slopes[len(outs) :]):
            bank, row, column = self.where_is(place_of[weight])
            penalties[Item(Ref("penalty", bank), row, column)] = slope
        return column_of([error]), column_of(slopes[: len(outs)]), penalties


def _softmax_deltas(out_column: Array, upstream_column: Array) -> Array:
    """Return out_j·(u_j − Σ u_k·out_k) for each j, where u is the upstream signal.

    The differences should have a weighted mean of 0. What is left of it is the sum's rounding
    error, which is taken off, or it would swamp the δ of a saturated unit.
    """
    outs = out_column[:, 0].tolist()
    upstream = upstream_column[:, 0].tolist()
    mean = dot(upstream, outs)
    differences = [u - mean for u in upstream]
    left_over = dot(differences, outs)
    return column_of(out * (difference - left_over) for out, difference in zip(outs, differences))
