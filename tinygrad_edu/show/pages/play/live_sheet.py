"""The sheet of one pattern's step, worked on Values so that the compiler can trace it.

The page then has a program that gives the number in each cell, for any pattern and any weights.
"""

import copy
from collections.abc import Callable, Iterable

import numpy as np

from .... import ops
from ....calculus import gradients
from ....core.functions import dot, softmax
from ....delta.output_rules import OutputRule
from ....delta.problem import Problem
from ....delta.transfers import LINEAR, SOFTMAX
from ....engine import Value, as_value, topological_order
from ....sheet.evaluation import Calculator
from ....sheet.expressions import (
    ActivationCall,
    Expr,
    Gather,
    Item,
    OpCall,
    OutputCount,
    Part,
    Product,
    Reduced,
    Ref,
    Scatter,
    Selection,
    Softmax,
    replaced,
)
from ....sheet.network import NetworkSheet, TrainingSettings
from ....sheet.notation import Notation
from ....support.tables import Array

Loss = Callable[[list[Value], list[Value]], Value]  # of flat outputs, and a row of D
SEED = Value(1.0)  # marks where a backward pass starts, for `branches` to find
LOSS_SLOPE = Ref("loss slope")  # ∂E/∂out for a user's own loss, which autograd gives


class _OwnLoss(OutputRule):
    """A loss that has no formula. Its slope stands in the sheet as a given."""

    def signal(self, d: Expr, out: Expr, count: OutputCount, sign: int) -> Expr:
        return -LOSS_SLOPE if sign > 0 else LOSS_SLOPE


class LiveSheet:
    """The `sheet` for a problem of one pattern. Under an `own_loss`, the problem's is a stand-in.

    Once `record` has run, `positions` says where each number is among its results, and
    `penalised` has the places of the weights that the loss reads by itself.
    """

    def __init__(self, problem: Problem, notation: Notation, own_loss: Loss | None) -> None:
        self.own_loss, worked = own_loss, copy.copy(problem)
        if own_loss:
            worked.rule = _OwnLoss(*problem.rule)
        self.sheet = sheet = NetworkSheet(worked, notation, TrainingSettings(lr=1.0))
        sheet.problem = problem  # the general rules are written for a loss that has a formula
        (self.only_pass,) = sheet.passes
        sheet.give(LOSS_SLOPE, np.zeros((problem.D.shape[1], 1)))
        # Any pattern may saturate in training, so the error is found in the way that is safe then.
        self.only_pass.add_error(problem.rule, problem.D, is_saturated=False)
        self.usual_error = sheet.cells[self.only_pass.error]
        self.only_pass.add_error(problem.rule, problem.D, is_saturated=True)
        # The δ of each softmax whose slope does not cancel against the loss, with its ∂E/∂out.
        self._softmaxes = {
            cells.delta: (cells.out, Ref("upstream", cells.at))
            for cells in self.only_pass.layers
            if cells.layer.f is SOFTMAX and not cells.is_cancelled
        }
        self.positions: dict[Item, int] = {}
        self.penalised: set[int] = set()

    def safer_formulas(self) -> dict[Item, Expr]:
        """Formulas that lose nothing when an output saturates, for the numbers that need them."""
        formulas: dict[Item, Expr] = {}
        if not self.own_loss:
            formulas[Item(self.only_pass.error)] = self.sheet.cells[self.only_pass.error]
        for delta, (out, upstream) in self._softmaxes.items():
            size = self.sheet.shapes[out][0]
            for j in range(size):
                # The outs sum to 1, so u_j − Σ u_k·out_k = Σ (u_j − u_k)·out_k.
                differences = Item(upstream, j) - upstream
                formulas[Item(delta, j)] = out * Reduced(ops.total, differences * out, size)
        return formulas

    def change_with_penalty(self, bank: int) -> Expr:
        """The formula for a bank's Δw, with the slope of the loss's own term in the weights."""
        sheet = self.sheet
        penalty = sheet.give(Ref("penalty", bank), np.zeros(sheet.banks[bank].places.shape))
        op = ops.sub if sheet.notation.sign > 0 else ops.add

        def with_penalty(part: Expr) -> Expr:
            is_the_sum = isinstance(part, Part) and part.name == "sum over uses"
            return OpCall(op, (part, penalty)) if is_the_sum else part

        return replaced(sheet.cells[sheet.bank_ref("change", bank)], with_penalty)

    def record(self, row: list[Value]) -> list[Value]:
        """For a row of X and of D: each unit's out, then its δ, then its f′, and then the rest."""
        sheet, only_pass = self.sheet, self.only_pass
        network, layers = only_pass.network, only_pass.layers
        x, d = row[: network.inputs], row[network.inputs :]
        numbers = self._patterns(x, d)
        parameters = _column(sheet.problem.parameters.values)[:, 0]
        weights = {sheet.banks.ref(i, 0): parameters[x.places] for i, x in enumerate(sheet.banks)}
        calculator = _OnValues(known := numbers | weights)
        penalties: dict[Item, Value] = {}
        for ref, formula in sheet.cells.items():
            if ref.role in ("dw", "db"):  # the page has these from the code that it trains with
                break
            if ref == only_pass.error and self.own_loss:
                outputs = calculator.value(only_pass.rows_of(network.outputs))[:, 0]
                known[ref], known[LOSS_SLOPE], penalties = self._by_autograd(outputs, d)
            elif ref in self._softmaxes:
                known[ref] = _softmax_deltas(*(known[each] for each in self._softmaxes[ref]))
            else:
                known[ref] = calculator.array(formula, sheet.shapes[ref])
        firsts = [
            *(known[cells.out] for cells in layers),
            *(known[cells.delta] for cells in layers),
            *(known[x.slope] if x.slope else np.ones((x.layer.size, 1)) for x in layers),
        ]
        results = [number for table in firsts for number in table[:, 0]]
        found = {
            Item(ref, i): number
            for ref, table in known.items()
            if ref not in weights
            for i, number in enumerate(table[:, 0])
        } | penalties
        self.positions = {item: i for i, item in enumerate(found, len(results))}
        return [as_value(number) for number in (*results, *found.values())]

    def _patterns(self, x: list[Value], d: list[Value]) -> dict[Ref, Array]:
        only_pass, count = self.only_pass, len(self.only_pass.network.outputs)
        numbers = dict(zip(only_pass.inputs, np.split(_column(x), len(only_pass.inputs))))
        if not self.own_loss:
            is_class_index = len(d) == 1 < count
            targets = [ops.equals(d[0], k) for k in range(count)] if is_class_index else d
            numbers[only_pass.target] = _column(targets)
        return numbers

    def _by_autograd(
        self, outputs: Array, d: list[Value]
    ) -> tuple[Array, Array, dict[Item, Value]]:
        """A user's loss, its slope for each output, and for each weight that it reads by itself."""
        assert self.own_loss is not None
        places = self.sheet.problem.parameters.place
        outs = [as_value(out).detach() for out in outputs]
        error = as_value(self.own_loss(outs, d))
        read = {x: None for node in topological_order(error) for x in node.inputs}
        weights = [x for x in read if x in places]
        slopes = gradients(SEED * error, outs + weights)
        self.penalised = {places[weight] for weight in weights}
        penalties = {}
        for weight, slope in zip(weights, slopes[len(outs) :]):
            bank, row, column = self.where_is(places[weight])
            penalties[Item(Ref("penalty", bank), row, column)] = slope
        return _column([error]), _column(slopes[: len(outs)]), penalties

    def where_is(self, place: int) -> tuple[int, int, int]:
        """A parameter's bank, and its row and column there."""
        banks = self.sheet.banks
        bank = banks.bank_of.item(place)
        return bank, *divmod(banks.position_of.item(place), banks[bank].places.shape[1])


def op_for(activation: ActivationCall) -> ops.Op:
    """The engine's op for a layer's f."""
    return ops.identity if activation.f is LINEAR else ops.TABLE[activation.f.name]


def _softmax_deltas(out_column: Array, upstream_column: Array) -> Array:
    """out_j·(u_j − Σ u_k·out_k), with what rounding drops from that sum taken off afterwards."""
    outs, upstream = out_column[:, 0].tolist(), upstream_column[:, 0].tolist()
    mean = dot(upstream, outs)
    differences = [u - mean for u in upstream]
    dropped = dot(differences, outs)
    return _column(out * (difference - dropped) for out, difference in zip(outs, differences))


class _OnValues(Calculator):
    """The sheet's calculator, for arrays of Values. The engine's ops stand in for NumPy's."""

    def value(self, expr: Expr) -> Array:
        match expr:
            case OpCall():
                operands = [self.value(operand) for operand in expr.operands]
                return np.asarray(np.frompyfunc(expr.op, len(operands), 1)(*operands))
            case Product():
                inputs = self.value(expr.right)[:, 0].tolist()
                return _column(dot(row, inputs) for row in self.value(expr.left).tolist())
            case ActivationCall():
                f, nets = op_for(expr), self.value(expr.inner)[:, 0]
                return _column(f.partials(f(x), x)[0] if expr.is_slope else f(x) for x in nets)
            case Reduced():
                return _column([expr.op(*self.value(expr.inner)[:, 0])])
            case Softmax():
                return _column(softmax(self.value(expr.inner)[:, 0].tolist()))
            case Selection():
                op = ops.largest if expr.ties == "first" else ops.maximum
                inputs = [as_value(x) for x in self.value(expr.inner)[:, 0]]
                return _column(op.partials(op(*inputs), *inputs))
            case Gather():
                parts = [self.value(part)[:, 0] for part in expr.parts]
                picks = zip(expr.which.tolist(), expr.rows.tolist(), expr.numbers.tolist())
                return _column(x if which < 0 else parts[which][i] for which, i, x in picks)
            case Scatter():
                if expr.inner not in self._spread:
                    self._spread[expr.inner] = self.value(expr.inner)
                terms: list[list[Value | float]] = [[] for _ in range(expr.size)]
                for source, target in zip(expr.sources.tolist(), expr.targets.tolist()):
                    terms[target].append(self._spread[expr.inner][source, 0])
                return _column(ops.total(*each) if each else 0.0 for each in terms)
        return super().value(expr)


def _column(items: Iterable[object]) -> Array:
    """An array that holds Values where a sheet's has floats."""
    return np.fromiter(items, dtype=object)[:, None]
