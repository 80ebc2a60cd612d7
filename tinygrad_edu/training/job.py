"""A job is an objective, together with how to make it small: the optimizer and the batches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..engine import Value
from ..losses import Loss
from ..nn import Model
from ..optim import Optimizer
from ..support.tables import Patterns
from .objective import Objective

# For each epoch, this has the rows in the order in which training takes them. Two shuffled epochs
# of three rows might be [[2, 0, 1], [1, 2, 0]].
Orders = NDArray[np.int64]


class Job(Objective[Model]):
    """This is all that a stepper needs to know.

    `reduction` is "mean" or "sum", for a batch's gradients. `is_watched` says that there is a
    callback or a schedule, which may look at the gradients.
    """

    def __init__(
        self,
        model: Model,
        loss: Loss,
        training: Patterns,
        validation: Patterns | None,
        *,
        optimizer: Optimizer,
        batch_size: int,
        reduction: str,
        is_watched: bool,
    ) -> None:
        super().__init__(model, loss, training, validation)
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.reduction = reduction
        self.is_watched = is_watched
        self.steps_per_epoch = math.ceil(len(training.X) / batch_size)
        # This has every leaf that a step gives a gradient to, with the gradient that it had before
        # training. Some may not be the optimizer's: a frozen layer's weights, for instance.
        self.leaves: dict[Value, float] = {}

    def adopt(self, values: list[Value]) -> None:
        """Add to the `leaves`, whose gradients are reset in each step and restored at the end."""
        if values == list(self.leaves):  # this is the usual case, and is quick to see
            return
        new = list(itertools.filterfalse(self.leaves.__contains__, values))
        refuse_computed(new)
        self.leaves.update(zip(new, [value.grad for value in new]))

    def batch(self, orders: Orders, step: int) -> list[int]:
        """Return the rows of a step, which is counted from the start of these orders."""
        epoch, batch = divmod(step, self.steps_per_epoch)
        start = batch * self.batch_size
        rows: list[int] = orders[epoch, start : start + self.batch_size].tolist()
        return rows

    def update(self, rows: int) -> None:
        """Move the weights, whose `.grad` holds the sum of so many rows' gradients."""
        if self.reduction == "mean" and rows > 1:
            for leaf in self.leaves:
                leaf.grad /= rows
        self.optimizer.step()


def refuse_computed(values: Iterable[Value]) -> None:
    """Refuse a Value that an op computed before training began, since it could never change."""
    for value in values:
        if value.op is not None:
            raise ValueError(
                f"the model uses a Value that {value.op.name} computed before training began, "
                "which cannot learn. For a weight, write Value(0.1 * x), not 0.1 * Value(x); "
                "compute anything that depends on weights inside forward"
            )
