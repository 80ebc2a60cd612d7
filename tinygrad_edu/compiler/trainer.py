"""The trainer behind `fit(jit=True)`.

The weights live in the tape's memory. The kernel runs many steps at a time, and their result is
kept only if every number stayed finite. If one did not, the steps are halved until the first bad
one is found, and eager mode runs that one: so errors are exactly eager mode's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import optim
from ..engine import Value
from ..tables import Array, Patterns
from ..training.eager import Orders, State, Trainer
from ..training.job import Job, located, refuse_computed
from . import tracing
from .assembly import assemble, lanes_for
from .lowering import Lowered
from .native import RULES, kernels
from .reverse import weight_gradients
from .running import evaluate, kernel_arguments, read_weights, rows_per_call
from .surroundings import Surroundings
from .tape import Tape


def native_trainer(job: Job, advance: Callable[[int], Any]) -> Trainer:
    """Everything native, or just the gradient if the optimizer is a user's own."""
    is_built_in = type(job.optimizer).step is optim.Optimizer.step and job.optimizer.rule in RULES
    return (NativeTrainer if is_built_in else NativeGradients)(job, advance)


class NativeGradients(Trainer):
    """Gradients come from the tape, and the optimizer's own `step` moves the Values."""

    scoring: Tape | None  # the forward pass alone, made when it is first needed

    def __init__(self, job: Job, advance: Callable[[int], Any]) -> None:
        super().__init__(job, advance)
        try:
            trace = self._trace()
        except ArithmeticError as error:
            raise self.diverged(located(error, "row 0"), 1, job.training, ()) from error
        except (ValueError, IndexError) as error:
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
        trace = tracing.record(self._loss, self._first_row())
        if self._has_outgrown_tape() or not trace.is_like(self.lowered.trace):
            self._compile(self._trace())
            self._read_values()
        self.surroundings.look()

    def refresh(self) -> None:
        """Take up a new number that a schedule gave to the model, the loss or the optimizer."""
        if self._has_outgrown_tape() or self.surroundings.have_changed():
            self.publish()
            self.reload()

    def _has_outgrown_tape(self) -> bool:
        """Whether the tape is for plain descent, and the optimizer now does more."""
        return not self.tape.gradients and not self._is_plain_descent()

    def _trace(self) -> tracing.Trace:
        self.surroundings = Surroundings(self.job.model, self.job.loss)
        return tracing.trace(self._loss, self._first_row(), self.surroundings)

    def _loss(self, row: list[Value]) -> Value:
        columns = self.job.training.X.shape[1]
        return self.job.pattern_loss(row[:columns], row[columns:])

    def _first_row(self) -> list[float]:
        return [*self.job.training.X[0].tolist(), *self.job.training.D[0].tolist()]

    def _compile(self, trace: tracing.Trace) -> None:
        self.lowered = lowered = Lowered(trace, self.params)
        program, layout = lowered.program, lowered.layout
        refuse_computed(layout.frozen)
        self.has_gradient = True  # or tracing would have raised
        effects = weight_gradients(program, lowered.output, layout.trained_size)
        lanes = lanes_for(program, self.job.batch_size)
        in_place = self._is_plain_descent() and self.job.batch_size <= lanes
        checks = list(program.checked)
        self.tape = assemble(program, layout, lanes, [lowered.output], checks, effects, in_place)
        self.scoring = None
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
        data = (job.training.X, job.training.D, orders, job.batch_size, is_mean)
        while start < end and not _has_stopped(start, orders.shape[1], losses, stop_at):
            stop = min(start + rows_per_call(tape), end)
            start = kernel(*parts, *gradients, first_step, *data, start, stop, stop_at, losses)
            if start < 0:
                return None
        return start

    def _steps_in(self, rows: int) -> int:
        """The steps that a run's first `rows` rows make."""
        epochs, rest = divmod(rows, len(self.job.training.X))
        return epochs * self.steps_per_epoch + rest // self.job.batch_size


class NativeTrainer(NativeGradients):
    """Whole epochs, updates included, run in the kernel."""

    state: State  # after the last step that is known to be whole and finite
    published: State  # what the Values and the optimizer hold

    def run(self, orders: Orders, stop_at: float) -> list[float]:
        """Train an epoch per order, until one's mean loss is `stop_at` or less. Give the means."""
        rows, size, losses = orders.shape[1], self.job.batch_size, np.zeros(len(orders))
        stride = most = max(1, rows_per_call(self.tape) // size)  # in steps
        at = 0  # in rows
        while at < orders.size and not _has_stopped(at, rows, losses, stop_at):
            epoch, row = divmod(at, rows)
            last_epoch, last_step = divmod(self._steps_in(at) + stride, self.steps_per_epoch)
            end, loss_so_far = min(last_epoch * rows + last_step * size, orders.size), losses[epoch]
            reached = self._train(orders, at, end, losses, self.state.steps, stop_at)
            if reached is not None and self._keep(self._steps_in(reached) - self._steps_in(at)):
                self.advance(reached - at)
                at, stride = reached, min(2 * stride, most)
                continue
            self.restore(self.state)
            losses[epoch:], losses[epoch] = 0.0, loss_so_far
            stride = (self._steps_in(end) - self._steps_in(at)) // 2
            if stride == 0:
                losses[epoch] += self._eager_step(orders[epoch, row : row + size])
                at, stride = end, 1
        return list((losses[: at // rows] / rows).tolist())

    def gather_gradient(self, rows: Orders) -> float:
        """Only a step that is being replayed gets here."""
        return Trainer.gather_gradient(self, rows)

    def snapshot(self) -> State:
        """The weights and the optimizer's state, for `restore`."""
        return self.state

    def restore(self, state: State) -> None:
        """Go back to a snapshot."""
        self.weights[self.places], self.averages[:, self.places] = state.weights, state.averages
        self.state = state

    def publish(self) -> None:
        """Bring the model's Values and the optimizer up to date."""
        if self.published is not self.state:
            super().restore(self.state)
            if self.job.is_watched:
                self._write_gradients()
            self.published = self.state

    def _read_values(self) -> None:
        read_weights(self.tape, self.lowered.layout)
        self.published = super().snapshot()
        self.restore(self.published)

    def _is_plain_descent(self) -> bool:
        optimizer = self.job.optimizer
        is_plain = optimizer.rule is optim.sgd_rule and not any(optimizer.settings()[1:])
        return is_plain and not self.job.is_watched

    def _before_scoring(self) -> None:
        """The tape's weights are the current ones already."""

    def _keep(self, steps: int) -> bool:
        """Accept the steps just made, if all is finite. What is not finite never recovers."""
        weights, averages = self.weights[self.places], self.averages.take(self.places, axis=1)
        if not (np.isfinite(weights).all() and np.isfinite(averages).all()):
            return False
        self.state = State(weights, averages, self.state.steps + steps)
        self.steps_done += steps
        return True

    def _eager_step(self, rows: Orders) -> float:
        self.publish()
        loss = self.step(rows)
        self._read_values()
        return loss


def _has_stopped(at: int, rows: int, losses: Array, stop_at: float) -> bool:
    """Whether row `at` of the orders ends an epoch whose mean loss is low enough."""
    return at > 0 and at % rows == 0 and bool(losses[at // rows - 1] / rows <= stop_at)
