"""A training step on Values: forward, backward, update."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..core.clock import clock
from ..engine import Value, topological_order
from ..optim import State, state_of
from ..support.tables import Array, Patterns
from .job import Job, Orders


class EagerStepper:
    """Takes one step at a time. `advance(n)` hears of every n patterns that it has trained on."""

    def __init__(self, job: Job, advance: Callable[[int], object]) -> None:
        self.job, self.advance = job, advance
        self.has_gradient = self.knows_leaves = False

    def load(self) -> None:
        """There is nothing to take up, since the steps work on the model's own Values."""

    def run(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        """Take this one step."""
        rows = self.job.batch(orders, step)
        losses[step // self.job.steps_per_epoch] += self.gather_gradient(rows)
        self.job.update(len(rows))
        return 1

    def store(self) -> None:
        """The Values are up to date. But the user may now make the loss use other ones."""
        self.knows_leaves = False

    def gather_gradient(self, rows: list[int]) -> float:
        """Leave the sum of these rows' gradients in `.grad`, and give the sum of their losses."""
        job, total, start = self.job, 0.0, next(clock)
        for leaf in job.leaves:
            leaf.grad = 0.0
        for row in rows:  # one graph at a time, so memory does not grow with the batch
            error = job.row_loss(job.training, row)
            if not math.isfinite(error.data):
                raise FloatingPointError(f"the loss is {error.data}")
            if not self.knows_leaves and not error.is_constant:
                self.has_gradient = self.knows_leaves = True
                self._adopt_leaves(error, start)
            error.backward()
            total += error.data
            self.advance(1)
        return total

    def _adopt_leaves(self, error: Value, start: int) -> None:
        """Find the older Values that are not the model's, such as a penalty in the loss."""
        nodes = topological_order(error, since=start)
        used = [x for node in nodes for x in node.inputs if 0 <= x.birth < start]
        others = [x for x in used if x not in self.job.leaves]
        self.job.adopt(others)
        for leaf in others:
            leaf.grad = 0.0

    def snapshot(self) -> State:
        """The weights and the optimizer's state after the latest step."""
        return state_of(self.job.optimizer)

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""
        rows = range(len(patterns.X))
        return sum(self.job.row_loss(patterns, row).data for row in rows) / len(rows)

    def can_ignore(self, schedule: Callable[[int], float]) -> bool:
        """Storing costs nothing here, so no schedule is worth looking into."""
        return False
