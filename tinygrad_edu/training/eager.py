"""Training steps on Values: forward, backward, update. `jit=True` swaps in a native subclass."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..calculus import find_nan
from ..engine import Value, clock, topological_order
from ..tables import Array, Patterns
from .job import Job, refuse_computed

Orders = NDArray[np.int64]  # for each epoch, the rows in the order that they are met


class State(NamedTuple):
    """All that a step changes."""

    weights: Array
    averages: Array
    steps: int


class Trainer:
    """Runs a job's epochs. `advance(n)` hears of every n patterns that it has trained on."""

    def __init__(self, job: Job, advance: Callable[[int], Any]) -> None:
        self.job, self.advance = job, advance
        self.params: list[Value] = list(job.optimizer.params)
        self.all_params = list(dict.fromkeys([*self.params, *job.parameters]))
        self.steps_per_epoch = -(-len(job.training.X) // job.batch_size)
        self.steps_done, self.start, self.has_gradient = 0, next(clock), False

    def run(self, orders: Orders, stop_at: float) -> list[float]:
        """Train an epoch per order, until one's mean loss is `stop_at` or less. Give the means."""
        means, size = [], self.job.batch_size
        for order in orders:
            starts = range(0, len(order), size)
            means.append(sum(self.step(order[i : i + size]) for i in starts) / len(order))
            if means[-1] and not self.has_gradient:
                raise TypeError(
                    "the loss is a plain number, so there is no gradient to follow: "
                    "compute it from the model's Values, and not from their .data"
                )
            if means[-1] <= stop_at:
                break
        return means

    def step(self, rows: Orders) -> float:
        """One update from these rows. Give the sum of their losses."""
        try:
            total = self.gather_gradient(rows)
            if self.job.reduction == "mean" and len(rows) > 1:
                for param in self.all_params:
                    param.grad /= len(rows)
            self.job.optimizer.step()
        except ArithmeticError as error:
            raise self.diverged(
                error, self.steps_done + 1, self.job.training, rows.tolist()
            ) from error
        self.steps_done += 1
        return total

    def gather_gradient(self, rows: Orders) -> float:
        """Leave the sum of these rows' gradients in `.grad`, and give the sum of their losses."""
        for param in self.all_params:
            param.grad = 0.0
        total = 0.0
        for row in rows.tolist():  # one graph at a time, so memory does not grow with the batch
            error = self.job.row_loss(self.job.training, row)
            if not math.isfinite(error.data):
                raise FloatingPointError(f"the loss is {error.data}")
            if not self.has_gradient and not error.is_constant:
                self.has_gradient = True
                nodes = topological_order(error, since=self.start)
                refuse_computed(x for node in nodes for x in node.inputs if x._birth < self.start)
            error.backward()
            total += error.data
            self.advance(1)
        return total

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""
        rows = range(len(patterns.X))
        return sum(self.job.row_loss(patterns, row).data for row in rows) / len(rows)

    def snapshot(self) -> State:
        """The weights and the optimizer's state, for `restore`."""
        weights = np.array([param._data for param in self.params])
        return State(weights, self.job.optimizer.averages, self.job.optimizer.steps)

    def restore(self, state: State) -> None:
        """Go back to a snapshot."""
        self.job.optimizer.set_state(*state)

    def publish(self) -> None:
        """Bring the model's Values up to date. Here they always are."""

    def reload(self) -> None:
        """Take up what a callback may have changed. Here everything is read afresh anyway."""

    def refresh(self) -> None:
        """Likewise, after a schedule."""

    def score(self, patterns: Patterns) -> float:
        """`mean_loss` after the latest step, which has diverged if that is not a number."""
        try:
            if math.isnan(mean := self.mean_loss(patterns)):
                raise FloatingPointError("the validation loss is NaN")
        except ArithmeticError as error:
            self.publish()
            raise self.diverged(error, self.steps_done, patterns, range(len(patterns.X))) from error
        return mean

    def diverged(
        self, error: ArithmeticError, step: int, patterns: Patterns, rows: Iterable[int]
    ) -> ArithmeticError:
        """The error for a step, counted from 1, that went wrong on these rows. It names the op."""
        epoch, batch = divmod(step - 1, self.steps_per_epoch)
        cause = f"{error}."
        if isinstance(error, FloatingPointError):
            for row in rows:
                if not (anomaly := find_nan(self.job.row_loss(patterns, row))):
                    cause = f"{patterns.prefix}row {row}: {anomaly.summary}"
                    break
        kind = type(error) if type(error).__module__ == "builtins" else ArithmeticError
        return kind(
            f"training diverged at step {step} (epoch {epoch + 1}, batch {batch + 1}): {cause} "
            "The model keeps its last finite weights. "
            "Try a lower learning rate, or scale the data to about ±1"
        )
