"""A training job: the model, the data and the loss, checked before any weight moves."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import losses
from ..core.numpy_functions import for_numpy
from ..core.patterns import as_pattern, as_target
from ..engine import Value, as_value
from ..support.columns import by_name, column_names
from ..support.sequences import flat_items, is_sequence
from ..support.tables import Patterns, as_patterns

Error = TypeVar("Error", bound=Exception)
Orders = NDArray[np.int64]  # for each epoch, the rows in the order that they are met


def as_validation(validation: Any, names: Any, D: Any, training: Patterns) -> Patterns:
    """The pair `(X, D)` to validate on, with the training set's columns."""
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair, (X, D), of rows kept out of training")
    inputs, targets = (
        by_name(table, wanted, f"validation {name}") if column_names(table) else table
        for table, wanted, name in zip(validation, (names, column_names(D)), "XD")
    )
    patterns = as_patterns(inputs, targets, "validation ")
    for name, theirs, ours in (("X", patterns.X, training.X), ("D", patterns.D, training.D)):
        if theirs.shape[1] != ours.shape[1]:
            raise ValueError(
                f"validation {name} has {theirs.shape[1]} columns, but {name} has {ours.shape[1]}"
            )
    if (patterns.x_shape, patterns.d_shape) != (training.x_shape, training.d_shape):
        raise ValueError(
            f"a validation pattern and its target have the shapes {patterns.x_shape} and "
            f"{patterns.d_shape}, but in training {training.x_shape} and {training.d_shape}"
        )
    return patterns


@dataclass
class Job:
    """What to train, on what, and how each step is made."""

    model: Any
    parameters: list[Value]  # the model's
    loss: Callable[[Any, Any], Any]
    optimizer: Any  # the playground brings its own, and gives None
    training: Patterns
    validation: Patterns | None
    batch_size: int
    reduction: str
    is_watched: bool = False  # by a callback or a schedule, which may look at the gradients
    # Every leaf that a step gives a gradient to, with the gradient that it had before.
    leaves: dict[Value, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.steps_per_epoch = -(-len(self.training.X) // self.batch_size)
        self._first_outputs: Any = None  # for row 0, from `check_targets` until `first_loss`

    def adopt(self, values: list[Value]) -> None:
        """Treat these Values' gradients as the weights' are: fresh in each step, and put back."""
        if values != list(self.leaves):  # usually they are the same, which is quick to see
            new = list(itertools.filterfalse(self.leaves.__contains__, values))
            refuse_computed(new)
            self.leaves.update(zip(new, [value.grad for value in new]))

    def batch(self, orders: Orders, step: int) -> list[int]:
        """The rows of a step, which is counted from the start of these orders."""
        epoch, batch = divmod(step, self.steps_per_epoch)
        start = batch * self.batch_size
        return list(orders[epoch, start : start + self.batch_size].tolist())

    def update(self, rows: int) -> None:
        """Move the weights, whose `.grad` holds the sum of so many rows' gradients."""
        if self.reduction == "mean" and rows > 1:
            for leaf in self.leaves:
                leaf.grad /= rows
        self.optimizer.step()

    def outputs(self, x: list[Any]) -> Any:
        """What the model gives for one row."""
        return self.model(as_pattern(x, self.training.x_shape, self.training.labels))

    def pattern_loss(self, x: list[Any], d: list[Any]) -> Value:
        """The loss for one row."""
        return self.loss_of(self.outputs(x), d)

    def loss_of(self, out: Any, d: list[Any]) -> Value:
        """The loss for what the model gave."""
        error = self.loss(for_numpy(out), as_target(d, self.training.d_shape))
        if is_sequence(error):
            raise TypeError("the loss must return one Value: combine its terms with tg.total")
        return as_value(error, "the loss's result")

    def row_loss(self, patterns: Patterns, row: int, given: Sequence[Value] = ()) -> Value:
        """`pattern_loss` for a row of the data, which any error names.

        A trace puts the `given` Values in place of the row's inputs and targets.
        """
        x, d = patterns.X[row].tolist(), patterns.D[row].tolist()
        if given:
            x, d = list(given[: len(x)]), list(given[len(x) :])
        try:
            return self.pattern_loss(x, d)
        except (ValueError, IndexError, ArithmeticError) as error:
            raise located(error, f"{patterns.prefix}row {row}") from error
        except TypeError as error:
            if "indices must be integers" in str(error):
                error.add_note("fit hands over every number as a float: write tg.take(xs, i)")
            raise

    def first_loss(self) -> float:
        """The loss for row 0. It spares a forward pass, if `check_targets` has just made that."""
        out, self._first_outputs = self._first_outputs, None
        if out is not None:
            with contextlib.suppress(Exception):  # `row_loss` has the words for it
                return self.loss_of(out, self.training.D[0].tolist()).data
        return self.row_loss(self.training, 0).data

    def check_targets(self) -> None:
        """Refuse at once any target that a built-in loss would refuse when it got there."""
        facts = losses.facts_of(self.loss)
        if facts is None or facts.wrong_targets is None:
            return
        self._first_outputs = self.outputs(self.training.X[0].tolist())
        count = len(flat_items(self._first_outputs, "the model"))
        for patterns in filter(None, (self.training, self.validation)):
            self._try([0.5] * count, patterns.D[0], f"{patterns.prefix}D, row 0")
            scores = [0.5] * (count if patterns.D.shape[1] == 1 else 1)
            # The loss itself has the words for the first cell that is wrong.
            for row, column in np.argwhere(facts.wrong_targets(patterns.D, count))[:1].tolist():
                place = f"{patterns.prefix}D, row {row}, column {column}"
                self._try(scores, patterns.D[row, column], place)

    def _try(self, outputs: Any, targets: Any, place: str) -> None:
        try:
            self.loss(outputs, targets.tolist())
        except (ValueError, IndexError) as error:
            raise ValueError(f"{place}: {error}") from None


def refuse_computed(values: Iterable[Value]) -> None:
    """A Value that was computed before training began would follow no weight, and learn nothing."""
    for value in values:
        if value.op is not None:
            raise ValueError(
                f"the model uses a Value that {value.op.name} computed before training began, "
                "which cannot learn. For a weight, write Value(0.1 * x), not 0.1 * Value(x); "
                "compute anything that depends on weights inside forward"
            )


def located(error: Error, place: str) -> Error:
    """The same kind of error, with the place where it happened in front."""
    if type(error).__module__ == "builtins" and len(error.args) == 1:
        return type(error)(f"{place}: {error}")
    error.add_note(place)
    return error
