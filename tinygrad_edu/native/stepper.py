"""This takes the training steps of `fit(jit=True)`.

Between `load` and `store`, the weights live in the tape's memory. Machine code takes many steps at
a time, and their result is kept only if every number stayed finite. If one did not, the steps are
halved until the first bad one is found. `fit` gives that one to the eager stepper, so errors are
exactly eager mode's.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from .. import optim
from ..engine import Value
from ..optim import State
from ..support.collector import collector_paused
from ..support.errors import TraceError
from ..support.tables import Array, Index, Patterns
from . import tracing
from .compiler.llvm.training_driver import NOT_FINITE, TrainingOptions
from .compiler.updates import SettingKind, UpdateRule
from .guard import Guard
from .limits import counting_nodes
from .training_program import TrainingProgram

_TOLERANCE = 1e-6  # between the first loss on floats and on stand-ins


class TrainingJob(Protocol):
    """This is what the stepper needs of a `training.job.Job`, which it may not import."""

    optimizer: optim.Optimizer
    training: Patterns
    batch_size: int
    reduction: str
    is_watched: bool  # by a callback or a schedule, which may look at the gradients
    leaves: dict[Value, float]  # every leaf that a step gives a gradient to
    steps_per_epoch: int

    @property
    def model(self) -> object:
        """The model that is being trained."""

    @property
    def loss(self) -> object:
        """The loss for one pattern's outputs and targets."""

    def adopt(self, values: list[Value]) -> None:
        """Count these among the `leaves`, whose gradients are put back after training."""

    def first_loss(self) -> float:
        """Return the loss for row 0, on plain numbers."""

    def row_loss(self, patterns: Patterns, row: int, given: Sequence[Value] = ()) -> Value:
        """Return the loss for a row, or for the Values that are `given` in its place."""

    def update(self, rows: int) -> None:
        """Let the optimizer move the weights, after a batch of so many rows."""


class NativeStepper:
    """This takes steps in machine code, and calls `advance(n)` after training on n patterns.

    The updates are native too, unless Python must have a hand in each step. It must for a user's
    own optimizer, and where a callback could look at the gradient of a Value that is not being
    trained. Then only the gradients are native.
    """

    has_gradient = True  # or tracing would have raised

    # `load` sets these.
    guarded: tracing.GuardedTrace
    program: TrainingProgram
    updates_natively: bool
    checkpoint: State  # after the last step known to be whole and finite, in the tape's order
    steps_per_call: int  # it halves while a bad step is being sought

    def __init__(self, job: TrainingJob, advance: Callable[[int], object]) -> None:
        self.job = job
        self.advance = advance
        self.schedule_guard: Guard | None = None
        self.is_compiled = False
        self.is_loaded = False
        self.has_moved = False  # since it was loaded

    def load(self) -> None:
        """Take up all that the user's code may have changed: the model, settings and weights."""
        if self.is_loaded:
            return
        self._bring_program_up_to_date()
        optimizer = self.job.optimizer
        self.program.read_weights()
        if self.updates_natively:
            self.program.read_optimizer(optimizer)
        self.checkpoint = self.program.state(optimizer.steps)
        self.is_loaded = True
        self.has_moved = False

    def run(self, orders: Index, step: int, losses: Array, stop_at: float) -> int:
        """Take some steps from this one on, and return how many. 0 leaves it to eager mode.

        `orders` has, for each epoch, the rows in the order in which they are met.
        """
        if self.guarded.is_volatile:
            return 0
        if not self.updates_natively:
            return self._step_with_optimizer(orders, step, losses)
        steps_left = len(orders) * self.job.steps_per_epoch - step
        while True:
            count = min(self.steps_per_call, steps_left)
            taken = self._try_steps(orders, step, count, losses, stop_at)
            if taken > 0:
                self.steps_per_call = min(2 * self.steps_per_call, self.program.most_steps_per_call)
                return taken
            self.steps_per_call = max(1, count // 2)
            if count == 1:
                return 0

    def store(self) -> None:
        """Bring the model's Values and the optimizer up to date, and leave them to the user."""
        if self.is_loaded and self.has_moved:
            if self.updates_natively:
                self.job.optimizer.set_state(*self.snapshot())
            if self.job.is_watched or not self.updates_natively:
                self.program.write_gradients()
        self.is_loaded = False

    def snapshot(self) -> State:
        """Return the weights and the optimizer's state after the latest step."""
        if not (self.is_loaded and self.updates_natively):
            return optim.state_of(self.job.optimizer)
        weights, averages, steps = self.checkpoint
        addresses = self.program.addresses
        if not self.program.options.has_averages:
            return State(weights[addresses], self.job.optimizer.averages, steps)
        return State(weights[addresses], averages.take(addresses, axis=1), steps)

    def mean_loss(self, patterns: Patterns) -> float:
        """Return the mean loss over some patterns, with no training."""
        if self.guarded.is_volatile:
            losses = np.empty(len(patterns.X))
            eager_rows = list(range(len(patterns.X)))
        else:
            losses, eager_rows = self.program.losses(patterns)
        if eager_rows:
            self.store()
            losses[eager_rows] = [self.job.row_loss(patterns, row).data for row in eager_rows]
        return float(losses.mean())

    def can_ignore(self, schedule: Callable[[int], float]) -> bool:
        """Say whether it is a mere formula of the epoch, so that the weights can stay loaded."""
        guard = self.schedule_guard
        if guard is None or (guard.is_pure and not guard.holds()):
            guard = self.schedule_guard = Guard(schedule)
        return guard.is_pure

    # Tracing and compiling.

    def _bring_program_up_to_date(self) -> None:
        job = self.job
        if not self.is_compiled:
            self.guarded = self._trace(earlier=None)
        elif self.guarded.needs_new_trace():
            self.guarded = self._trace(earlier=self.guarded)

        shows_untrained_gradients = job.is_watched and len(job.leaves) > len(job.optimizer.params)
        self.updates_natively = _is_built_in(job.optimizer) and not shows_untrained_gradients
        if self.updates_natively:
            trained = list(job.optimizer.params)
            options = _options_for_updates(job)
        else:
            trained = list(job.leaves)
            options = TrainingOptions(job.batch_size)

        trace = self.guarded.trace
        if not (self.is_compiled and self.program.is_for(trace, trained, options)):
            columns = job.training.X.shape[1], job.training.D.shape[1]
            self.program = TrainingProgram(trace, trained, options, columns)
            self.steps_per_call = self.program.most_steps_per_call
            self.is_compiled = True

    @collector_paused
    def _trace(self, earlier: tracing.GuardedTrace | None) -> tracing.GuardedTrace:
        """Trace the loss for row 0, and check that it is what eager code gets from plain floats."""
        job = self.job
        on_floats = math.nan
        # The loss may work on Values only.
        with contextlib.suppress(AttributeError, TypeError), counting_nodes():
            on_floats = job.first_loss()
        guarded = tracing.trace(
            lambda row: [job.row_loss(job.training, 0, row)],
            point=job.training.X[0].tolist() + job.training.D[0].tolist(),
            roots=[job.model, job.loss],
            trained=list(job.leaves),
            earlier=earlier,
            is_size_checked=not math.isnan(on_floats),
        )
        on_values = guarded.trace.value
        if abs(on_floats - on_values) > _TOLERANCE * (1 + abs(on_floats)):
            raise TraceError(
                f"the loss on row 0 is {on_floats:g} on floats, but {on_values:g} on the Values "
                "that jit hands over in their place: treat the two alike"
            )
        job.adopt(guarded.trace.weights)
        return guarded

    # Stepping.

    def _try_steps(
        self, orders: Index, step: int, count: int, losses: Array, stop_at: float
    ) -> int:
        """Take up to `count` steps and say how many. If a number is not finite, undo them all."""
        epoch = step // self.job.steps_per_epoch
        loss_so_far = losses[epoch]
        taken = self._call(orders, step, count, losses, stop_at)
        # What is not finite never recovers, so it is enough to look after the last step.
        if taken != NOT_FINITE and self.program.is_finite():
            self.has_moved = True
            self.checkpoint = self.program.state(self.checkpoint.steps + taken)
            self.advance(self._rows_before(step + taken) - self._rows_before(step))
            return taken
        self.program.go_back_to(self.checkpoint)
        losses[epoch:] = 0.0
        losses[epoch] = loss_so_far
        return 0

    def _step_with_optimizer(self, orders: Index, step: int, losses: Array) -> int:
        """Find one batch's gradients natively, and let the optimizer's own code use them."""
        if self._try_steps(orders, step, 1, losses, stop_at=-math.inf) == 0:
            return 0
        self.store()
        self.job.update(self._rows_before(step + 1) - self._rows_before(step))
        return 1

    def _call(self, orders: Index, step: int, count: int, losses: Array, stop_at: float) -> int:
        """Run the machine code, and return how many steps it took, or `NOT_FINITE`."""
        job, tape = self.job, self.program.tape
        settings = job.optimizer.settings() if self.updates_natively else [0.0]
        # A setting that has a number for each weight is in `optimizer_memory` instead.
        shared = np.array([0.0 if isinstance(x, np.ndarray) else x for x in settings], np.float64)
        first_in_batch = 0
        while True:  # a large batch takes several calls, so that Ctrl-C is heard between them
            taken = tape.train(
                X=job.training.X,
                D=job.training.D,
                orders=orders,
                losses=losses,
                optimizer_memory=self.program.optimizer_memory,
                settings=shared,
                start=self._rows_before(step),
                steps=count,
                step_number=self.checkpoint.steps + 1,
                rows=range(first_in_batch, first_in_batch + tape.rows_per_call),
                stop_at=stop_at,
            )
            if taken != 0:
                return taken
            first_in_batch += tape.rows_per_call

    def _rows_before(self, step: int) -> int:
        """Return how many patterns come before this step, over all the epochs."""
        epochs, batches = divmod(step, self.job.steps_per_epoch)
        return epochs * len(self.job.training.X) + batches * self.job.batch_size


def _is_built_in(optimizer: optim.Optimizer) -> bool:
    """Say whether none of the user's code runs in a step."""
    if not isinstance(optimizer, optim.COMPILED_OPTIMIZERS):
        return False
    ours = (*optim.COMPILED_OPTIMIZERS, optim.Optimizer, object)
    for kind in type(optimizer).__mro__:
        if kind not in ours and any(not name.startswith("__") for name in vars(kind)):
            return False
    return not any(map(callable, vars(optimizer).values()))


def _options_for_updates(job: TrainingJob) -> TrainingOptions:
    """Return all that the code of a step depends on, when the update is native too."""
    optimizer = job.optimizer
    settings = optimizer.settings()
    rate_kind, *other_kinds = map(_kind_of, settings)
    is_plain_sgd = optimizer.rule is optim.SGD.rule and set(other_kinds) == {SettingKind.ZERO}
    if rate_kind is SettingKind.ZERO:  # a schedule may pass through 0
        rate_kind = SettingKind.SHARED
    return TrainingOptions(
        job.batch_size,
        is_mean=job.reduction == "mean",
        rule=UpdateRule(optimizer.rule, type(settings), (rate_kind, *other_kinds)),
        has_averages=not is_plain_sgd,
        keeps_gradients=job.is_watched,
        is_in_place=is_plain_sgd and not job.is_watched,
    )


def _kind_of(setting: optim.Setting) -> SettingKind:
    if isinstance(setting, np.ndarray):
        return SettingKind.PER_WEIGHT
    return SettingKind.SHARED if setting else SettingKind.ZERO
