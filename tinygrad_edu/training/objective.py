"""The objective is what training makes small: a loss, of a model, on some data."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from .. import losses
from ..core.numpy_functions import for_numpy
from ..core.patterns import as_pattern, as_target
from ..engine import Operand, Value, as_value
from ..nn import Model
from ..support.sequences import flat_items, is_sequence
from ..support.tables import Patterns

SomeModel = TypeVar("SomeModel", bound=Model)
Error = TypeVar("Error", bound=Exception)


class Objective(Generic[SomeModel]):
    """This computes the loss for one row at a time, and names the row in any error."""

    def __init__(
        self,
        model: SomeModel,
        loss: losses.Loss,
        training: Patterns,
        validation: Patterns | None = None,
    ) -> None:
        self.model = model
        self.loss = loss
        self.training = training
        self.validation = validation
        self._first_outputs: object = None  # `check_targets` leaves these for `first_loss`

    def row_loss(self, patterns: Patterns, row: int, given: Sequence[Value] = ()) -> Value:
        """Return the loss for one row of the training set or of the validation set.

        When `jit` traces the loss, its `given` Values stand in for the row's inputs and targets.
        """
        x: list[Operand] = patterns.X[row].tolist()
        d: list[Operand] = patterns.D[row].tolist()
        if given:
            nin = len(x)
            x = list(given[:nin])
            d = list(given[nin:])
        try:
            return self.pattern_loss(x, d)
        except (ValueError, IndexError, ArithmeticError) as error:
            raise located(error, f"{patterns.prefix}row {row}") from error
        except TypeError as error:
            if "indices must be integers" in str(error):
                error.add_note("fit hands over every number as a float: write tg.take(xs, i)")
            raise

    def pattern_loss(self, x: Sequence[Operand], d: Sequence[Operand]) -> Value:
        """Return the loss for a flat row of inputs `x`, and its flat row of targets `d`."""
        return self.loss_of(self.outputs(x), d)

    def outputs(self, x: Sequence[Operand]) -> object:
        """Return what the model gives for a flat row, which it gets in the pattern's own shape."""
        return self.model(as_pattern(list(x), self.training.x_shape, self.training.labels))

    def loss_of(self, out: object, d: Sequence[Operand]) -> Value:
        """Return the loss for what the model gave."""
        error = self.loss(for_numpy(out), as_target(list(d), self.training.d_shape))
        if is_sequence(error):
            raise TypeError("the loss must return one Value: combine its terms with tg.total")
        return as_value(error, "the loss's result")

    def first_loss(self) -> float:
        """Return the loss for row 0. This saves a forward pass if `check_targets` has made it."""
        out = self._first_outputs
        self._first_outputs = None  # the weights are about to move
        if out is not None:
            with contextlib.suppress(Exception):  # `row_loss` will raise it again, with its row
                return self.loss_of(out, self.training.D[0].tolist()).data
        return self.row_loss(self.training, 0).data

    def check_targets(self) -> None:
        """Refuse now any target that a built-in loss would refuse when training reached it."""
        facts = losses.facts_of(self.loss)
        if facts is None or facts.wrong_targets is None:
            return
        self._first_outputs = self.outputs(self.training.X[0].tolist())
        nout = len(flat_items(self._first_outputs, "the model"))
        for patterns in (self.training, self.validation):
            if patterns is None:
                continue
            D, name = patterns.D, f"{patterns.prefix}D"
            self._try_loss(nout, D[0].tolist(), f"{name}, row 0")  # are there enough targets?
            wrong_cells = np.argwhere(facts.wrong_targets(D, nout))
            if len(wrong_cells) > 0:
                row, column = wrong_cells[0]
                # A lone target may be a class index, which goes with all the outputs.
                count = nout if D.shape[1] == 1 else 1
                self._try_loss(count, float(D[row, column]), f"{name}, row {row}, column {column}")

    def _try_loss(self, nout: int, targets: float | list[float], place: str) -> None:
        """Run the loss on made-up outputs, so that it says in its own words what is wrong."""
        try:
            self.loss([0.5] * nout, targets)
        except (ValueError, IndexError) as error:
            raise ValueError(f"{place}: {error}") from None


def located(error: Error, place: str) -> Error:
    """Return an error of the same kind, whose message starts with the place where it happened."""
    if type(error).__module__ == "builtins" and len(error.args) == 1:
        return type(error)(f"{place}: {error}")
    error.add_note(place)  # a user's own class of error may take other arguments
    return error
