"""This writes down a network's training: for each step, its passes, changes and new weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Reversible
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
from .expressions import Expr, OpCall, Part, Reduced, Ref, ratio, times, total
from .notation import ARTICLE, Notation
from .passes import PassCells

RATE = Ref("rate")
MOMENTUM = Ref("momentum")
DECAY = Ref("decay")
MOST_STEPS = 1000
_SATURATED = 1e-12  # A probability this near to 0 or 1 has lost too many of its digits.


class TrainingSettings(NamedTuple):
    """These are the settings of `tg.fit` with plain SGD. With no `lr`, there are gradients only."""

    lr: float | None = None
    momentum: float = 0.0
    batch_size: int | None = None
    epochs: int = 1

    @classmethod
    def checked(
        cls, lr: object, momentum: object, batch_size: object, epochs: object
    ) -> TrainingSettings:
        """Make the settings from a user's arguments, and raise if any of them is wrong."""
        rate = None if lr is None else as_float(lr, "lr")
        if rate is not None and not math.isfinite(rate):
            raise ValueError(f"lr must be finite, not {lr}")
        if not 0 <= as_float(momentum, "momentum") < math.inf:
            raise ValueError(f"momentum must be 0 or more, and finite, not {momentum}")
        size = None if batch_size is None else as_count(batch_size, "batch_size")
        return cls(rate, as_float(momentum, "momentum"), size, as_count(epochs, "epochs"))

    def batches(self, rows: int) -> list[range]:
        """Return the rows of the data that each step takes. Nothing is shuffled."""
        size = self.batch_size or rows
        steps = self.epochs * math.ceil(rows / size)
        if steps > MOST_STEPS:
            raise ValueError(
                f"{steps:,} steps are too many to work by hand (the limit is {MOST_STEPS:,}): "
                "use fewer epochs or larger batches, or train with tg.fit"
            )
        one_epoch = [range(start, min(start + size, rows)) for start in range(0, rows, size)]
        return one_epoch * self.epochs


class _Wiring(NamedTuple):
    """These rows of the data all meet this network, and so can share a pass."""

    network: Network
    rows: range


class NetworkSheet(Sheet):
    """This is the sheet of some steps of training. Its numbers have the signs of the `notation`.

    A step has one of the `passes`, or one for each pattern if the model is wired anew for each.
    Its cells have these roles:

        in a pass       "net", "out", "probability", "error", "upstream", "slope", "delta",
                        "selected"
        in a step       "squares" (of the weights, for their decay), "total"
        for each bank   "dw" or "db", with momentum perhaps "move", and then the "weight" or
                        "bias" that the next step starts from
    """

    def __init__(
        self,
        problem: Problem,
        notation: Notation = ARTICLE,
        training: TrainingSettings | None = None,
    ) -> None:
        self.problem = problem
        self.notation = notation
        self.training = training or TrainingSettings()
        self.banks = Banks(problem.network)
        self.batches = self.training.batches(len(problem.X))
        self.passes: list[PassCells] = []
        self._passes_by_step: list[list[PassCells]] = []
        if self.training.lr is None and len(self.batches) > 1:
            raise ValueError("several steps need a learning rate: give lr")

        self.give(RATE, np.array([[self.training.lr or 0.0]]))
        self.give(MOMENTUM, np.array([[self.training.momentum or 0.0]]))
        self.give(DECAY, np.array([[problem.l2 or 0.0]]))
        wirings = {rows: self._wirings(rows) for rows in dict.fromkeys(self.batches)}
        self._give_weights([wiring.network for batch in wirings.values() for wiring in batch])
        so_far: Numbers = {}
        for step, rows in enumerate(self.batches):
            if step == 0 or problem.ignores_numbers:
                self._add_step(step, wirings[rows])
            else:
                self._add_step(step, self._wirings_at_new_weights(step, so_far))
        if problem.rule.partner or problem.rule.squash_name:
            self._mend_saturated_errors()

    def by_place(self, numbers: Numbers, role: str, step: int = 0) -> Array:
        """Return each parameter's "weight", "change" or "move", as one flat array."""
        flat = np.empty(self.problem.network.parameters)
        for number, bank in enumerate(self.banks):
            flat[bank.places] = numbers[self.bank_ref(role, number, step)]
        return flat

    def bank_ref(self, role: str, bank: int, step: int = 0) -> Ref:
        """Return the cell with a bank's "weight", "change" or "move". It may be one of biases."""
        if role == "weight":
            role = self.banks[bank].role
        elif role == "change":
            role = self.banks[bank].change_role
        return Ref(role, bank, step)

    def passes_of(self, step: int) -> list[PassCells]:
        """Return the passes of one step."""
        return self._passes_by_step[step]

    # The wiring and the first weights.

    def _wirings(self, rows: range) -> list[_Wiring]:
        if self.problem.is_general:
            return [_Wiring(self.problem.network, rows)]
        return self._wiring_of_each(rows)

    def _wiring_of_each(self, rows: range) -> list[_Wiring]:
        return [_Wiring(self.problem.network_for(row), range(row, row + 1)) for row in rows]

    def _wirings_at_new_weights(self, step: int, so_far: Numbers) -> list[_Wiring]:
        """Read the model again. One that looks at its numbers may take other branches by now.

        `so_far` has the numbers of the earlier steps, and gains those of the last one.
        """
        for given in _not_yet_in(so_far, self.givens):
            so_far[given] = self.givens[given]
        calculator = Calculator(so_far)
        with np.errstate(all="ignore"):
            for cell in _not_yet_in(so_far, self.cells):
                so_far[cell] = calculator.array(self.cells[cell], self.shapes[cell])
        with self.problem.at_weights(self.by_place(so_far, "weight", step)):
            return self._wiring_of_each(self.batches[step])

    def _give_weights(self, networks: list[Network]) -> None:
        """Sort the parameters into banks, and add each bank as a given."""
        for network in dict.fromkeys(networks):
            for at, layer in enumerate(network.layers):
                for block, columns in enumerate(network.blocks(at)):
                    self.banks.take_in(layer.weights[:, columns], at, block)
                if layer.bias is not None:
                    self.banks.take_in(layer.bias[:, None], at, 0)
        all_places = np.arange(self.problem.network.parameters)[:, None]
        self.banks.take_in(all_places, -1, 0)  # This takes in any that no layer uses.
        for number, bank in enumerate(self.banks):
            self.give(self.banks.ref(number, 0), self.problem.weights[bank.places])

    # One step.

    def _add_step(self, step: int, wirings: list[_Wiring]) -> None:
        mean = ratio(1.0, float(len(self.batches[step]))) if self.problem.is_mean else 1.0
        # A course takes the mean either in each δ, or in each change of a weight.
        mean_in_signal = mean if self.notation.signal_holds_mean else 1.0
        mean_in_change = 1.0 if self.notation.signal_holds_mean else mean

        passes = [self._add_pass(step, wiring, mean_in_signal) for wiring in wirings]
        self._passes_by_step.append(passes)
        if self.problem.has_rows or self.problem.l2:
            self._add_total(step, mean)

        shares: list[list[Expr]] = [[] for _ in self.banks]
        for one_pass in passes:
            for bank, share in one_pass.shares_of_changes():
                shares[bank].append(share)
        from_the_output = sorted(range(len(self.banks)), key=lambda bank: -self.banks[bank].at)
        for bank in from_the_output:
            self._add_change(bank, step, shares[bank], mean_in_change)

        if self.training.lr is not None:
            # Every move is written down before any new weight is.
            new_weights = {bank: self._new_weights(bank, step) for bank in from_the_output}
            for bank, formula in new_weights.items():
                shape = self.shapes[self.banks.ref(bank, step)]
                self.add(self.banks.ref(bank, step + 1), formula, shape)

    def _add_pass(self, step: int, wiring: _Wiring, mean: Expr) -> PassCells:
        network, rows = wiring
        X = self.problem.X[rows.start : rows.stop]
        D = self.problem.D[rows.start : rows.stop]
        sums_to_1 = bool(abs(D.sum(axis=1) - 1).max() < 1e-9)
        one_pass = PassCells(self, self.banks, network, rows, len(self.passes), step)
        self.passes.append(one_pass)
        one_pass.forward(X)
        one_pass.add_error(self.problem.rule, D, is_saturated=False)
        one_pass.backward(self.problem.rule, self.notation.sign, mean, sums_to_1)
        return one_pass

    def _add_total(self, step: int, mean: Expr) -> None:
        """Add the error that the step lowers: that of all its patterns, plus ½·λ·Σw²."""
        errors = [
            Reduced(ops.total, one_pass.error, len(one_pass.rows), "patterns")
            for one_pass in self.passes_of(step)
        ]
        formula = times(mean, total(errors))
        if self.problem.l2:
            squares = self.add(Ref("squares", -1, step), self._sum_of_squares(step), (1, 1))
            formula = ops.add(formula, ops.mul(ratio(1.0, 2.0), DECAY) * squares)
        self.add(Ref("total", -1, step), formula, (1, 1))

    def _sum_of_squares(self, step: int) -> Expr:
        sums: list[Expr] = []
        for number, bank in enumerate(self.banks):
            if bank.role == "weight":  # The biases do not decay.
                rows, columns = bank.places.shape
                squares = self.banks.ref(number, step) ** 2.0
                by_row = Reduced(ops.total, squares, columns, "patterns")
                sums.append(Reduced(ops.total, by_row, rows))
        return total(sums)

    def _add_change(self, bank: int, step: int, shares: list[Expr], mean: Expr) -> None:
        """Add Δw, or the gradient that the course has instead. A shared weight sums its uses."""
        weights = self.banks.ref(bank, step)
        formula = times(mean, Part("sum over uses", total(shares), self.banks[bank].at, step))
        if self.problem.l2 and weights.role == "weight":
            add_or_subtract = ops.sub if self.notation.sign > 0 else ops.add
            formula = add_or_subtract(formula, DECAY * weights)
        if self.notation.rate_in_change:
            formula = self._downhill(formula, bank, step)
            if self.training.momentum and step > 0:
                formula = formula + MOMENTUM * self.bank_ref("change", bank, step - 1)
        self.add(self.bank_ref("change", bank, step), formula, self.shapes[weights])

    def _new_weights(self, bank: int, step: int) -> Expr:
        """Return the formula for the bank after this step, and add any cell that this reads."""
        weights = self.banks.ref(bank, step)
        change = self.bank_ref("change", bank, step)
        if self.notation.rate_in_change:
            return weights + change
        if self.training.momentum:
            move = self._downhill(change, bank, step)
            if step > 0:
                move = move + MOMENTUM * Ref("move", bank, step - 1)
            return weights + self.add(Ref("move", bank, step), move, self.shapes[change])
        if self.notation.sign > 0:
            return weights + self._rate(bank, step) * change
        return weights - self._rate(bank, step) * change

    def _downhill(self, change: Expr, bank: int, step: int) -> OpCall:
        """Return η·change, or −η·change in a course whose changes are gradients."""
        rate = self._rate(bank, step)
        return rate * change if self.notation.sign > 0 else -rate * change

    def _rate(self, bank: int, step: int) -> Part:
        return Part("rate", RATE, self.banks[bank].at, step)

    def _mend_saturated_errors(self) -> None:
        """Where a probability has rounded to 0 or 1, at any step, take its log from the nets."""
        calculator = Calculator(evaluate(self))
        for one_pass in self.passes:
            p = calculator.value(one_pass.probability or one_pass.outputs)
            self.problem.require_probabilities(p)
            if (np.minimum(p, 1 - p) < _SATURATED).any():
                D = self.problem.D[one_pass.rows.start : one_pass.rows.stop]
                one_pass.add_error(self.problem.rule, D, is_saturated=True)


def _not_yet_in(known: Numbers, refs: Reversible[Ref]) -> list[Ref]:
    """Return the refs at the end that are not known yet, without going through all the others."""
    newest_first = itertools.takewhile(lambda ref: ref not in known, reversed(refs))
    return list(newest_first)[::-1]
