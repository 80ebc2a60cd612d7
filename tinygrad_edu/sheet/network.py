"""The sheet of a network's training: for each step, its passes, the changes and the new weights."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import ops
from ..delta.network import Network
from ..delta.problem import Problem
from ..support.arguments import as_count, as_float
from ..support.tables import Array
from .banks import Banks
from .cells import Numbers, Sheet
from .evaluation import Calculator, evaluate
from .expressions import Expr, Part, Reduced, Ref, ratio, times, total
from .notation import ARTICLE, Notation
from .passes import PassCells

RATE, MOMENTUM, DECAY = Ref("rate"), Ref("momentum"), Ref("decay")
MOST_STEPS = 1000
_SATURATED = 1e-12  # a probability this near to 0 or 1 has lost too many of its digits


class TrainingSettings(NamedTuple):
    """The steps of `tg.fit` with plain SGD, in order. With no `lr`, there are gradients only."""

    lr: float | None = None
    momentum: float = 0.0
    batch_size: int | None = None
    epochs: int = 1

    @classmethod
    def checked(
        cls, lr: object, momentum: object, batch_size: object, epochs: object
    ) -> TrainingSettings:
        """From a user's arguments."""
        rate = None if lr is None else as_float(lr, "lr")
        if rate is not None and not math.isfinite(rate):
            raise ValueError(f"lr must be finite, not {lr}")
        if not 0 <= as_float(momentum, "momentum") < math.inf:
            raise ValueError(f"momentum must be 0 or more, and finite, not {momentum}")
        size = None if batch_size is None else as_count(batch_size, "batch_size")
        return cls(rate, as_float(momentum, "momentum"), size, as_count(epochs, "epochs"))

    def batches(self, rows: int) -> list[range]:
        """The rows of each step."""
        size = self.batch_size or rows
        if (steps := self.epochs * math.ceil(rows / size)) > MOST_STEPS:
            raise ValueError(
                f"{steps:,} steps are too many to work by hand (the limit is {MOST_STEPS:,}): "
                "use fewer epochs or larger batches, or train with tg.fit"
            )
        return [range(at, min(at + size, rows)) for at in range(0, rows, size)] * self.epochs


class NetworkSheet(Sheet):
    """Its numbers have the signs of the `notation`.

    A step has one of the `passes`, or one for each pattern if the model is wired anew for each.
    The cells of a pass have the roles "net", "out", "probability", "error", "upstream", "slope",
    "delta" and "selected". Those of a step are "total", and for each bank "dw" or "db", with
    momentum "move", and then the "weight" or "bias" that the next step starts from.
    """

    def __init__(
        self,
        problem: Problem,
        notation: Notation = ARTICLE,
        training: TrainingSettings | None = None,
    ) -> None:
        super().__init__()
        self.problem, self.notation, self.training = (
            problem,
            notation,
            training or TrainingSettings(),
        )
        self.banks, self.batches = Banks(problem.network), self.training.batches(len(problem.X))
        self.passes: list[PassCells] = []
        if self.training.lr is None and len(self.batches) > 1:
            raise ValueError("several steps need a learning rate: give lr")
        settings = {RATE: self.training.lr, MOMENTUM: self.training.momentum, DECAY: problem.l2}
        for ref, number in settings.items():
            self.give(ref, np.array([[number or 0.0]]))
        # All the banks must be known before any weights are given, and any step uses them.
        wirings = [list(self._wirings(rows)) for rows in dict.fromkeys(self.batches)]
        for network in dict.fromkeys(network for step in wirings for network, _ in step):
            self._add_banks(network)
        self.banks.take_in(np.arange(problem.network.parameters)[:, None], -1, 0)  # unused ones
        for number, bank in enumerate(self.banks):
            self.give(self.banks.ref(number, 0), problem.weights[bank.places])
        for step in range(len(self.batches)):
            is_as_read = step == 0 or problem.ignores_numbers
            self._add_step(
                step, wirings[step % len(wirings)] if is_as_read else self._read_again(step)
            )
        if problem.rule.partner or problem.rule.squash_name:
            self._mend_saturated_errors()

    def by_place(self, numbers: Numbers, role: str, step: int = 0) -> Array:
        """Each parameter's number in the cells of this role: "weight", "change" or "move"."""
        flat = np.empty(self.problem.network.parameters)
        for number, bank in enumerate(self.banks):
            flat[bank.places] = numbers[self.bank_ref(role, number, step)]
        return flat

    def bank_ref(self, role: str, bank: int, step: int = 0) -> Ref:
        """A bank's cell. "weight" and "change" stand for the roles that biases have too."""
        roles = {"weight": self.banks[bank].role, "change": self.banks[bank].change_role}
        return Ref(roles.get(role, role), bank, step)

    def passes_of(self, step: int) -> list[PassCells]:
        """Those of one step."""
        return [each for each in self.passes if each.step == step]

    def _wirings(self, rows: range) -> Iterator[tuple[Network, range]]:
        if self.problem.is_general:
            yield self.problem.network, rows
        else:
            yield from ((self.problem.network_for(row), range(row, row + 1)) for row in rows)

    def _read_again(self, step: int) -> list[tuple[Network, range]]:
        """A model that looks at its numbers may be wired in another way once its weights move."""
        with self.problem.at_weights(self.by_place(evaluate(self), "weight", step)):
            rows = self.batches[step]
            return [(self.problem.network_for(row), range(row, row + 1)) for row in rows]

    def _add_banks(self, network: Network) -> None:
        for at, layer in enumerate(network.layers):
            for block, own in enumerate(network.blocks(at)):
                self.banks.take_in(layer.weights[:, own], at, block)
            if layer.bias is not None:
                self.banks.take_in(layer.bias[:, None], at, 0)

    def _add_step(self, step: int, wirings: list[tuple[Network, range]]) -> None:
        problem, notation = self.problem, self.notation
        mean = ratio(1.0, float(len(self.batches[step]))) if problem.is_mean else 1.0
        passes = []
        for network, rows in wirings:
            passes.append(
                each := PassCells(self, self.banks, network, rows, len(self.passes), step)
            )
            self.passes.append(each)
            X, D = problem.X[rows.start : rows.stop], problem.D[rows.start : rows.stop]
            each.forward(X)
            each.add_error(problem.rule, D, is_saturated=False)
            sums_to_1 = bool(abs(D.sum(axis=1) - 1).max() < 1e-9)
            each.backward(
                problem.rule, notation.sign, mean if notation.signal_holds_mean else 1.0, sums_to_1
            )
        if problem.has_rows or problem.l2:
            self._add_total(step, passes, mean)
        shares: dict[int, list[Expr]] = {}
        for bank, share in (pair for each in passes for pair in each.shares_of_changes()):
            shares.setdefault(bank, []).append(share)
        backward = sorted(range(len(self.banks)), key=lambda bank: -self.banks[bank].at)
        for bank in backward:
            self._add_change(
                bank, step, shares.get(bank, []), 1.0 if notation.signal_holds_mean else mean
            )
        if self.training.lr is not None:
            moves = {bank: self._move(bank, step) for bank in backward}
            for bank, (op, move) in moves.items():
                old = self.banks.ref(bank, step)
                self.add(self.banks.ref(bank, step + 1), op(old, move), self.shapes[old])

    def _mend_saturated_errors(self) -> None:
        """Where a probability has rounded to 0 or 1, at any step, take its log from the nets."""
        problem, calculator = self.problem, Calculator(evaluate(self))
        for each in self.passes:
            p = calculator.value(each.probability or each.rows_of(each.network.outputs))
            problem.require_probabilities(p)
            if (np.minimum(p, 1 - p) < _SATURATED).any():
                D = problem.D[each.rows.start : each.rows.stop]
                each.add_error(problem.rule, D, is_saturated=True)

    def _add_total(self, step: int, passes: list[PassCells], mean: Expr) -> None:
        errors = [Reduced(ops.total, each.error, len(each.rows), "patterns") for each in passes]
        formula = times(mean, total(errors))
        if self.problem.l2:
            squares: list[Expr] = []
            for number, bank in enumerate(self.banks):
                if bank.role == "weight":
                    rows, columns = bank.places.shape
                    by_row = Reduced(
                        ops.total, self.banks.ref(number, step) ** 2.0, columns, "patterns"
                    )
                    squares.append(Reduced(ops.total, by_row, rows))
            summed = self.add(Ref("squares", -1, step), total(squares), (1, 1))
            formula = ops.add(formula, ops.mul(ratio(1.0, 2.0), DECAY) * summed)
        self.add(Ref("total", -1, step), formula, (1, 1))

    def _add_change(self, bank: int, step: int, shares: list[Expr], mean: Expr) -> None:
        """Δw, or the gradient that the course has in its place. A shared weight sums its uses."""
        notation, weights, at = self.notation, self.banks.ref(bank, step), self.banks[bank].at
        formula = times(mean, Part("sum over uses", total(shares), at, step))
        if self.problem.l2 and self.banks[bank].role == "weight":
            formula = (ops.sub if notation.sign > 0 else ops.add)(formula, DECAY * weights)
        if notation.rate_in_change:
            rate = Part("rate", RATE, at, step)
            formula = (rate if notation.sign > 0 else -rate) * formula
            if self.training.momentum and step > 0:
                formula = formula + MOMENTUM * self.bank_ref("change", bank, step - 1)
        self.add(self.bank_ref("change", bank, step), formula, self.shapes[weights])

    def _move(self, bank: int, step: int) -> tuple[ops.Op, Expr]:
        """What is added to the bank, or taken from it."""
        change, is_downhill = self.bank_ref("change", bank, step), self.notation.sign > 0
        if self.notation.rate_in_change:
            return ops.add, change
        rate = Part("rate", RATE, self.banks[bank].at, step)
        if not self.training.momentum:
            return ops.add if is_downhill else ops.sub, rate * change
        move: Expr = (rate if is_downhill else -rate) * change
        if step > 0:
            move = ops.add(move, MOMENTUM * Ref("move", bank, step - 1))
        return ops.add, self.add(Ref("move", bank, step), move, self.shapes[change])
