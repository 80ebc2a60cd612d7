"""Training steps on Values: forward, backward, update. `jit=True` swaps in a native subclass."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..calculus import find_nan
from ..core.clock import clock
from ..core.conveniences import numbers_of
from ..engine import Value, topological_order
from ..support.tables import Array, Patterns
from .job import Job, refuse_computed

DIVERGENCE_ADVICE = "Try a lower learning rate, or scale the data to about ±1"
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
        self.params: list[Value] = job.optimizer.params
        # Every leaf that a step gives a gradient to, with the gradient that it had before.
        self.leaves: dict[Value, float] = {}
        self.adopt(self.params)
        self.adopt(job.parameters)
        self.steps_per_epoch = -(-len(job.training.X) // job.batch_size)
        self.steps_done, self.start = 0, next(clock)
        self.has_gradient = self.knows_leaves = False

    def adopt(self, values: Iterable[Value]) -> None:
        """Treat these Values' gradients as the weights' are: fresh in each step, and put back."""
        values = list(itertools.filterfalse(self.leaves.__contains__, values))
        refuse_computed(values)
        self.leaves.update(zip(values, [value.grad for value in values]))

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
                for param in self.leaves:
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
        for param in self.leaves:
            param.grad = 0.0
        total = 0.0
        for row in rows.tolist():  # one graph at a time, so memory does not grow with the batch
            error = self.job.row_loss(self.job.training, row)
            if not math.isfinite(error.data):
                raise FloatingPointError(f"the loss is {error.data}")
            if not self.knows_leaves and not error.is_constant:
                self.has_gradient = self.knows_leaves = True
                nodes = topological_order(error, since=self.start)
                used = [x for node in nodes for x in node.inputs if 0 <= x.birth < self.start]
                others = [x for x in used if x not in self.leaves]  # such as a Value in the loss
                self.adopt(others)
                for leaf in others:
                    leaf.grad = 0.0
            error.backward()
            total += error.data
            self.advance(1)
        return total

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""
        rows = range(len(patterns.X))
        return sum(self.job.row_loss(patterns, row).data for row in rows) / len(rows)

    def snapshot(self) -> State:
        """The weights and the optimizer's state, for `rewind_to`."""
        weights = numbers_of(self.params)
        return State(weights, self.job.optimizer.averages, self.job.optimizer.steps)

    def rewind_to(self, state: State) -> None:
        """Go back to a snapshot."""
        self.job.optimizer.set_state(*state)

    def write_back(self) -> None:
        """Bring the model's Values up to date. Here they always are."""

    @contextlib.contextmanager
    def users_turn(self, schedule: Callable[[int], Any] | None = None) -> Iterator[None]:
        """Around a `schedule` or a callback, which may look at anything, and change anything."""
        yield
        self.params, self.start, self.knows_leaves = self.job.optimizer.params, next(clock), False

    def score(self, patterns: Patterns) -> float:
        """`mean_loss` after the latest step, which has diverged if that is not a number."""
        try:
            if math.isnan(mean := self.mean_loss(patterns)):
                raise FloatingPointError("the validation loss is NaN")
        except ArithmeticError as error:
            self.write_back()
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
            f"The model keeps its last finite weights. {DIVERGENCE_ADVICE}"
        )
