"""The trainer behind `fit(jit=True)`.

The weights live in the tape's memory. The kernel runs many steps at a time, and their result is
kept only if every number stayed finite. If one did not, the steps are halved until the first bad
one is found, and eager mode runs that one: so errors are exactly eager mode's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import optim
from ..engine import Value, topological_order
from ..errors import TraceError
from ..tables import Array
from ..training.eager import Orders, Trainer
from ..training.job import Job, Patterns, located
from . import tracing
from .assembly import assemble, lanes_for
from .lowering import Lowered
from .native import RULES, kernels
from .reverse import weight_gradients
from .running import evaluate, kernel_arguments, read_weights, rows_per_call
from .tape import Tape


def native_trainer(job: Job, advance: Callable[[int], Any]) -> Trainer:
    """Everything native, or just the gradient if the optimizer is a user's own."""
    is_built_in = type(job.optimizer).step is optim.Optimizer.step and job.optimizer.rule in RULES
    return (NativeTrainer if is_built_in else NativeGradients)(job, advance)


class _State(NamedTuple):
    """The last whole, finite step, in the tape's order."""

    weights: Array
    averages: Array
    steps: int


class NativeGradients(Trainer):
    """Gradients come from the tape, and the optimizer's own `step` moves the Values."""

    def __init__(self, job: Job, advance: Callable[[int], Any]) -> None:
        super().__init__(job, advance)
        try:
            trace = tracing.trace(self._loss, self._first_row())
        except (ValueError, IndexError, ArithmeticError) as error:
            Trainer.step(self, np.zeros(1, np.int64)) if isinstance(error, ArithmeticError) else None
            raise located(error, "row 0") from error
        self._compile(trace)
        self._read_values()

    def gather_gradient(self, rows: Orders) -> float:
        """Leave the sum of these rows' gradients in `.grad`, and give the sum of their losses."""
        self._read_values()
        losses = np.zeros(1)
        if self._train(rows[None], 0, len(rows), losses, None, -math.inf) is None:
            return super().gather_gradient(rows)
        self._write_gradients()
        self.advance(len(rows))
        return float(losses[0])

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""
        lowered, size = self.lowered, self.lowered.layout.size
        if self.scoring is None:
            lanes = lanes_for(lowered.program, len(patterns.X))
            results, checks = [lowered.output], lowered.value_checks
            self.scoring = assemble(lowered.program, lowered.layout, lanes, results, checks)
        self._before_scoring()
        self.scoring.memory[:size] = self.tape.memory[:size]
        table, doubtful = evaluate(self.scoring, patterns.X, patterns.D)
        if doubtful:
            self.publish()
            table[doubtful, 0] = [self.job.row_loss(patterns, row).data for row in doubtful]
        return float(table.mean())

    def reload(self) -> None:
        """Take up what a callback changed: weights, settings, or what the model computes."""
        self._read_values()  # first, so that its changes last even if tracing fails
        if not tracing.record(self._loss, self._first_row()).is_like(self.lowered.trace):
            self._compile(tracing.trace(self._loss, self._first_row()))
            self._read_values()

    def _loss(self, row: list[Value]) -> Value:
        columns = self.job.training.X.shape[1]
        return self.job.pattern_loss(row[:columns], row[columns:])

    def _first_row(self) -> list[float]:
        return [*self.job.training.X[0].tolist(), *self.job.training.D[0].tolist()]

    def _compile(self, trace: tracing.Trace) -> None:
        self.lowered = lowered = Lowered(trace, self.params)
        program, layout = lowered.program, lowered.layout
        earlier = {x for node in topological_order(*layout.frozen) for x in node.inputs}
        if earlier and not earlier.isdisjoint(self.params):
            raise TraceError(
                "the model uses a Value that was computed from its weights before training began, "
                "and so would never follow them: compute it inside forward"
            )
        effects = weight_gradients(program, lowered.output, layout.trained_size)
        lanes = lanes_for(program, self.job.batch_size)
        in_place = self._is_plain_descent() and self.job.batch_size <= lanes
        checks = list(program.checked)
        self.tape = assemble(program, layout, lanes, [lowered.output], checks, effects, in_place)
        self.scoring: Tape | None = None
        self.places = layout.trained_places
        self.weights = self.tape.memory[: layout.trained_size]
        self.averages = np.zeros((2, layout.trained_size))

    def _is_plain_descent(self) -> bool:
        """Whether a step only subtracts the gradient, and nobody asks to see that."""
        return False

    def _read_values(self) -> None:
        self.weights[self.places] = [param._data for param in self.params]
        read_weights(self.tape, self.lowered.layout)

    def _before_scoring(self) -> None:
        self._read_values()

    def _write_gradients(self) -> None:
        gradients = self.tape.memory[self.tape.gradients + self.places].tolist()
        for param, gradient in zip(self.params, gradients):
            param.grad = gradient

    def _train(
        self, orders: Orders, start: int, end: int, losses: Array, steps: int | None, stop_at: float
    ) -> int | None:
        """Train on part of the orders, counted in rows, and say how far it got.

        None means that something was not finite. With `steps=None` it only sums the gradients.
        """
        job, tape, kernel = self.job, self.tape, kernels().train
        rule = -1 if steps is None else RULES.index(job.optimizer.rule)
        settings = np.array((0.0,) * 6 if steps is None else job.optimizer.settings(), np.float64)
        is_mean = steps is not None and job.reduction == "mean"
        parts = (*kernel_arguments(tape), tape.results[0], tape.seed)
        gradients = (tape.gradients, tape.stale_from, self.averages, rule, settings)
        first_step = (steps or 0) - self._steps_in(start)
        while start < end:
            stop = min(start + rows_per_call(tape), end)
            data = (job.training.X, job.training.D, orders, job.batch_size, is_mean)
            reached = kernel(*parts, *gradients, first_step, *data, start, stop, stop_at, losses)
            if reached < 0:
                return None
            start = reached
            epochs, rest = divmod(start, orders.shape[1])
            if not rest and losses[epochs - 1] / orders.shape[1] <= stop_at:
                break
        return start

    def _steps_in(self, rows: int) -> int:
        """The steps that a run's first `rows` rows make."""
        epochs, rest = divmod(rows, len(self.job.training.X))
        return epochs * self.steps_per_epoch + rest // self.job.batch_size


class NativeTrainer(NativeGradients):
    """Whole epochs, updates included, run in the kernel."""

    def run(self, orders: Orders, stop_at: float) -> list[float]:
        """Train an epoch per order, until one's mean loss is `stop_at` or less. Give the means."""
        epochs, rows = orders.shape
        size, losses = self.job.batch_size, np.zeros(epochs)
        at, most = 0, max(1, rows_per_call(self.tape) // size)
        stride = most
        while at < orders.size and not (at and at % rows == 0 and losses[at // rows - 1] / rows <= stop_at):
            epoch, step = divmod(self._steps_in(at) + stride, self.steps_per_epoch)
            end, loss_before = min(epoch * rows + step * size, orders.size), losses[at // rows]
            reached = self._train(orders, at, end, losses, self.state.steps, stop_at)
            if reached is not None and self._keep(self._steps_in(reached) - self._steps_in(at)):
                self.advance(reached - at)
                at, stride = reached, min(2 * stride, most)
                continue
            self.restore(self.state)
            losses[at // rows :] = 0.0
            losses[at // rows] = loss_before
            if stride == 1:
                losses[at // rows] += self._eager_step(orders[at // rows, at % rows :][:size])
                at = end
            stride = max(1, min(stride, self._steps_in(end) - self._steps_in(at)) // 2)
        return list((losses[: at // rows] / rows).tolist())

    def gather_gradient(self, rows: Orders) -> float:
        """Only a step that is being replayed gets here."""
        return Trainer.gather_gradient(self, rows)

    def snapshot(self) -> Any:
        """The weights and the optimizer's state, for `restore`."""
        return self.state, self.places

    def restore(self, snapshot: Any) -> None:
        """Go back to a snapshot."""
        state, places = (snapshot, self.places) if isinstance(snapshot, _State) else snapshot
        self.weights[self.places] = state.weights[places]
        self.averages[:, self.places] = state.averages[:, places]
        self.state = _State(self.weights.copy(), self.averages.copy(), state.steps)

    def publish(self) -> None:
        """Bring the model's Values and the optimizer up to date."""
        if self.published is not self.state:
            weights, averages, steps = self.state
            self.job.optimizer.set_state(weights[self.places], averages[:, self.places], steps)
            if self.job.is_watched:
                self._write_gradients()
            self.published = self.state

    def _read_values(self) -> None:
        super()._read_values()
        self.averages[:, self.places] = self.job.optimizer.averages
        self.state = _State(self.weights.copy(), self.averages.copy(), self.job.optimizer.steps)
        self.published: _State = self.state

    def _is_plain_descent(self) -> bool:
        optimizer = self.job.optimizer
        return not (self.job.is_watched or optimizer.rule is not optim.sgd_rule or any(optimizer.settings()[1:]))

    def _before_scoring(self) -> None:
        """The tape's weights are the current ones already."""

    def _keep(self, steps: int) -> bool:
        """Accept the steps just made, if all is finite. What is not finite never recovers."""
        if not (np.isfinite(self.weights).all() and np.isfinite(self.averages).all()):
            return False
        self.state = _State(self.weights.copy(), self.averages.copy(), self.state.steps + steps)
        self.steps_done += steps
        return True

    def _eager_step(self, rows: Orders) -> float:
        self.publish()
        loss = self.step(rows)
        self._read_values()
        return loss
