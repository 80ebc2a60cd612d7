"""This takes a step of training on Values: forward, backward, update."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..core.clock import clock
from ..engine import Value, topological_order
from ..optim import State, state_of
from ..support.tables import Array, Patterns
from .job import Job, Orders


class EagerStepper:
    """This takes one step at a time. It calls `advance(1)` after each pattern.

    `Stepper`, in trainer.py, says what each method must do.
    """

    def __init__(self, job: Job, advance: Callable[[int], object]) -> None:
        self.job = job
        self.advance = advance
        self.has_gradient = False
        self.knows_leaves = False  # whether `job.leaves` has all the leaves that the loss uses

    def run(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        """Take this one step, and add its rows' losses to the total for their epoch."""
        rows = self.job.batch(orders, step)
        epoch = step // self.job.steps_per_epoch
        losses[epoch] += self._forward_and_backward(rows)
        self.job.update(len(rows))
        return 1

    def _forward_and_backward(self, rows: list[int]) -> float:
        """Leave the sum of these rows' gradients in `.grad`, and return the sum of their losses."""
        job = self.job
        for leaf in job.leaves:
            leaf.grad = 0.0
        start = next(clock)
        total = 0.0
        for row in rows:  # one graph at a time, so that memory does not grow with the batch
            loss = job.row_loss(job.training, row)
            if not math.isfinite(loss.data):
                raise FloatingPointError(f"the loss is {loss.data}")
            if not self.knows_leaves and not loss.is_constant:
                self._adopt_other_leaves(loss, start)
            loss.backward()
            total += loss.data
            self.advance(1)
        return total

    def _adopt_other_leaves(self, loss: Value, start: int) -> None:
        """Find the Values in the loss that are older than this step, but are not the model's.

        One might be the strength of a penalty. Its gradient would otherwise pile up.
        """
        others = []
        for node in topological_order(loss, since=start):
            older = [x for x in node.inputs if 0 <= x.birth < start]  # a constant's birth is < 0
            others += [x for x in older if x not in self.job.leaves]
        self.job.adopt(others)
        for leaf in others:
            leaf.grad = 0.0
        self.knows_leaves = True
        self.has_gradient = True

    def mean_loss(self, patterns: Patterns) -> float:
        """Return the mean loss over some patterns, with no training."""
        rows = range(len(patterns.X))
        return sum(self.job.row_loss(patterns, row).data for row in rows) / len(rows)

    def snapshot(self) -> State:
        """Return the weights and the optimizer's state after the latest step."""
        return state_of(self.job.optimizer)

    def load(self) -> None:
        """Do nothing, since the steps work on the model's own Values."""

    def store(self) -> None:
        """Note that the user's code is about to run, and may make the loss use other Values."""
        self.knows_leaves = False

    def can_ignore(self, schedule: Callable[[int], float]) -> bool:
        """Return False. `store` costs nothing here, so no schedule is worth looking into."""
        return False
