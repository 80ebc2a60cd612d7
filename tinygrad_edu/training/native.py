"""The trainer behind `fit(jit=True)`.

The weights live in the tape's memory. The kernel runs many steps at a time, and their result is
kept only if every number stayed finite. If one did not, the steps are halved until the first bad
one is found, and eager mode runs that one: so errors are exactly eager mode's.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import optim
from ..core.conveniences import numbers_of
from ..native import recorder, tracing
from ..native.compiler.gradient import with_training
from ..native.compiler.llvm.tape import Tape
from ..native.compiler.llvm.training_driver import Training
from ..native.compiler.lowering import lowered
from ..native.compiler.matrices import Layout
from ..native.guard import Surroundings
from ..support.collector import collector_paused
from ..support.errors import TraceError
from ..support.tables import Array, Patterns
from .eager import Orders, State, Trainer
from .job import Job, located


class NativeTrainer(Trainer):
    """Whole epochs run in the kernel, unless Python must have a hand in each step.

    It must for a user's own optimizer, and where a callback could look at the gradient of a Value
    that is not being trained. Then only the gradients are native.
    """

    scoring: Tape | None  # the forward pass alone, made when it is first needed
    state: State  # after the last step that is known to be whole and finite
    written: State  # what the Values and the optimizer hold

    def __init__(self, job: Job, advance: Callable[[int], Any]) -> None:
        super().__init__(job, advance)
        self.columns = job.training.X.shape[1], job.training.D.shape[1]
        self.trace: recorder.Trace | None = None
        self.schedules_reach: Surroundings | None = None
        self.plan: tuple[Any, ...] = ()
        self.is_behind = True  # the user's code has run since the tape was last checked
        self.written = self.state = super().snapshot()
        self._catch_up()

    def run(self, orders: Orders, stop_at: float) -> list[float]:
        """Train an epoch per order, until one's mean loss is `stop_at` or less. Give the means."""
        self._catch_up()
        return (
            self._run_in_kernel(orders, stop_at) if self.in_kernel else super().run(orders, stop_at)
        )

    def gather_gradient(self, rows: Orders) -> float:
        """Leave the sum of these rows' gradients in `.grad`, and give the sum of their losses."""
        losses = np.zeros(1)
        if not self.in_kernel:  # in it, only a step that is being replayed gets here
            self._catch_up()
            self.is_behind = True  # for the optimizer goes next
            if self._train(rows[None], 0, len(rows), losses, 0, -math.inf) is not None:
                self._write_gradients()
                self.advance(len(rows))
                return float(losses[0])
        return super().gather_gradient(rows)

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""
        self._catch_up()
        if self.scoring is None:
            self.scoring = Tape(self.graph, self.layout, (len(patterns.X), *self.columns))
        self.scoring.memory[: self.layout.size] = self.tape.memory[: self.layout.size]
        table, doubtful = self.scoring.on_rows(patterns.X, patterns.D)
        if doubtful:
            self.write_back()
            table[doubtful, 0] = [self.job.row_loss(patterns, row).data for row in doubtful]
        return float(table.mean())

    def snapshot(self) -> State:
        """The weights and the optimizer's state, for `rewind_to`."""
        return super().snapshot() if self.is_behind else self.state

    def rewind_to(self, state: State) -> None:
        """Go back to a snapshot."""
        super().rewind_to(state)
        self.written = self.state = state
        self.is_behind = True

    def write_back(self) -> None:
        """Bring the model's Values and the optimizer up to date."""
        if self.written is not self.state:
            super().rewind_to(self.state)
            if self.job.is_watched:
                self._write_gradients()
            self.written = self.state

    @contextlib.contextmanager
    def users_turn(self, schedule: Callable[[int], Any] | None = None) -> Iterator[None]:
        """Around a `schedule` or a callback, which may look at anything, and change anything."""
        if schedule is not None and self._is_sealed(schedule):
            yield
            return
        self.write_back()
        self.is_behind = True
        with super().users_turn():
            yield

    def _is_sealed(self, schedule: Callable[[int], Any]) -> bool:
        """Whether it is a mere formula of the epoch, so that the weights can stay in the tape."""
        known = self.schedules_reach
        if known is None or (known.is_sealed and not known.are_unchanged()):
            known = self.schedules_reach = Surroundings(schedule)
        return known.is_sealed

    def _catch_up(self) -> None:
        """Take up all that the user's code may have changed: the model, settings and weights."""
        if not self.is_behind:
            return
        if self.trace is None or not self.surroundings.are_unchanged():
            self._trace_again()
        assert self.trace is not None
        has_frozen = self.job.is_watched and len(self.leaves) > len(self.params)
        self.in_kernel = _is_built_in(self.job.optimizer) and not has_frozen
        self.moving = list(self.params if self.in_kernel else self.leaves)
        plan = (self.trace, self.moving, self._training())
        if plan != self.plan:
            self._compile(self.trace, plan[2])
            self.plan = plan
        self.tape.read_weights()
        if self.in_kernel:
            self.written = super().snapshot()
            self._load(self.written)
        else:
            self.weights[self.places] = numbers_of(self.moving)
        self.is_behind = not self.in_kernel

    @collector_paused
    def _trace_again(self) -> None:
        job = self.job
        x, d = job.training.X[0].tolist(), job.training.D[0].tolist()
        eager = math.nan
        try:
            with contextlib.suppress(AttributeError, TypeError):  # it may work on Values only
                eager = job.pattern_loss(x, d).data
            self.trace, self.surroundings = tracing.trace(
                lambda row: [job.pattern_loss(row[: len(x)], row[len(x) :])],
                x + d,
                [job.model, job.loss],
                list(self.leaves),
                self.trace,
            )
        except ArithmeticError as error:
            step = self.steps_done + 1
            raise self.diverged(located(error, "row 0"), step, job.training, ()) from error
        except (ValueError, IndexError) as error:
            raise located(error, "row 0") from error
        if abs(eager - self.trace.value) > 1e-6 * (1 + abs(eager)):
            raise TraceError(
                f"the loss on row 0 is {eager:g} on floats, but {self.trace.value:g} on the Values "
                "that jit hands over in their place: treat the two alike"
            )
        self.adopt(self.trace.weights)
        self.has_gradient = True  # or tracing would have raised

    @collector_paused
    def _compile(self, trace: recorder.Trace, training: Training) -> None:
        self.layout = layout = Layout(trace, self.moving)
        self.graph = lowered(trace, layout)
        graph = with_training(self.graph, layout.trained_size)
        self.tape = Tape(graph, layout, (training.batch, *self.columns), training)
        self.scoring = None
        self.places = layout.trained_places
        self.weights = self.tape.memory[: layout.trained_size]
        self.averages = np.zeros((3, layout.trained_size))  # and then which weights decay

    def _training(self) -> Training:
        """What the code of a step depends on."""
        job, optimizer = self.job, self.job.optimizer
        if not self.in_kernel:
            return Training(job.batch_size, False, None, (), False)
        has_setting = (True, *map(bool, optimizer.settings()[1:]))  # a schedule may pass through 0
        # Plain descent needs no gradients in memory, unless somebody may ask to see them.
        is_plain = optimizer.rule is optim.sgd_rule and not any(has_setting[1:])
        is_in_place = is_plain and not job.is_watched
        has_setting += (True,) * len(optimizer.decays)
        is_mean = job.reduction == "mean"
        return Training(job.batch_size, is_mean, optimizer.rule, has_setting, is_in_place)

    def _load(self, state: State) -> None:
        self.weights[self.places], self.averages[:2, self.places] = state.weights, state.averages
        self.averages[2, self.places] = self.job.optimizer.decays or 1.0
        self.state = state

    def _write_gradients(self) -> None:
        gradients = self.tape.memory[self.tape.gradients + self.places].tolist()
        for leaf, gradient in zip(self.moving, gradients):
            leaf.grad = gradient

    def _train(
        self, orders: Orders, start: int, end: int, losses: Array, steps: int, stop_at: float
    ) -> int | None:
        """Train on part of the orders, counted in rows, and say how far it got.

        None means that something was not finite. `steps` counts those that came before.
        """
        job, rows = self.job, orders.shape[1]
        settings = np.array(job.optimizer.settings() if self.in_kernel else [0.0], np.float64)
        arrays = job.training.X, job.training.D, orders, self.averages, settings, losses
        count = self._steps_in(end) - self._steps_in(start) if self.in_kernel else 1
        reached = self.tape.run("train", *arrays, rows, start, count, steps + 1.0, stop_at)
        return None if reached < 0 else int(reached)

    def _steps_in(self, rows: int) -> int:
        """The steps that a run's first `rows` rows make."""
        epochs, rest = divmod(rows, len(self.job.training.X))
        return epochs * self.steps_per_epoch + rest // self.job.batch_size

    def _run_in_kernel(self, orders: Orders, stop_at: float) -> list[float]:
        rows, size, losses = orders.shape[1], self.job.batch_size, np.zeros(len(orders))
        stride = most = max(1, self.tape.rows_per_call // size)  # in steps
        at = 0  # in rows
        while at < orders.size and not _has_stopped(at, rows, losses, stop_at):
            self._catch_up()
            epoch, row = divmod(at, rows)
            last_epoch, last_step = divmod(self._steps_in(at) + stride, self.steps_per_epoch)
            end, loss_so_far = min(last_epoch * rows + last_step * size, orders.size), losses[epoch]
            reached = self._train(orders, at, end, losses, self.state.steps, stop_at)
            if reached is not None and self._keep(self._steps_in(reached) - self._steps_in(at)):
                self.advance(reached - at)
                at, stride = reached, min(2 * stride, most)
                continue
            self._load(self.state)
            losses[epoch:], losses[epoch] = 0.0, loss_so_far
            stride = (self._steps_in(end) - self._steps_in(at)) // 2
            if stride == 0:
                losses[epoch] += self._eager_step(orders[epoch, row : row + size])
                at, stride = end, 1
        return list((losses[: at // rows] / rows).tolist())

    def _keep(self, steps: int) -> bool:
        """Accept the steps just made, if all is finite. What is not finite never recovers."""
        weights, averages = self.weights[self.places], self.averages[:2].take(self.places, axis=1)
        if not (np.isfinite(weights).all() and np.isfinite(averages).all()):
            return False
        self.state = State(weights, averages, self.state.steps + steps)
        self.steps_done += steps
        return True

    def _eager_step(self, rows: Orders) -> float:
        self.write_back()
        loss = self.step(rows)
        self.is_behind = True
        return loss


def _is_built_in(optimizer: optim.Optimizer) -> bool:
    """Whether none of the user's code runs in a step."""
    own = [kind for kind in type(optimizer).__mro__[:-1] if kind.__module__ != optim.__name__]
    overridden = {name for kind in own for name in vars(kind) if not name.startswith("__")}
    has_hooks = any(map(callable, vars(optimizer).values()))
    return not overridden and not has_hooks and optimizer.rule in (optim.sgd_rule, optim.adam_rule)


def _has_stopped(at: int, rows: int, losses: Array, stop_at: float) -> bool:
    """Whether row `at` of the orders ends an epoch whose mean loss is low enough."""
    return at > 0 and at % rows == 0 and bool(losses[at // rows - 1] / rows <= stop_at)
