"""The stepper behind `fit(jit=True)`.

Between `load` and `store`, the weights live in the tape's memory. Machine code takes many steps at
a time, and their result is kept only if every number stayed finite. If one did not, the steps are
halved until the first bad one is found. `fit` gives that one to the eager stepper, so errors are
exactly eager mode's.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import optim
from ..core.conveniences import numbers_of
from ..engine import Value
from ..optim import State
from ..support.collector import collector_paused
from ..support.errors import TraceError
from ..support.tables import Array, Patterns
from . import tracing
from .compiler.layout import ALIGNMENT
from .compiler.llvm.tape import Tape
from .compiler.llvm.training_driver import NOT_FINITE, TrainingOptions
from .compiler.pipeline import Pipeline
from .compiler.updates import SettingKind, UpdateRule
from .guard import Guard
from .recorder import Trace

Orders = NDArray[np.int64]  # for each epoch, the rows in the order that they are met


class Job(Protocol):
    """What the stepper needs of a `training.job.Job`."""

    model: Any
    optimizer: optim.Optimizer
    training: Patterns
    batch_size: int
    reduction: str
    is_watched: bool
    leaves: dict[Value, float]
    steps_per_epoch: int

    @property
    def loss(self) -> Callable[[Any, Any], Any]:
        """The loss for one pattern's outputs and targets."""

    def adopt(self, values: list[Value]) -> None:
        """Count these among the `leaves`, whose gradients are put back after training."""

    def first_loss(self) -> float:
        """The loss for row 0, on plain numbers."""

    def row_loss(self, patterns: Patterns, row: int, given: Sequence[Value] = ()) -> Value:
        """The loss for a row, or for the Values that are `given` in its place."""

    def update(self, rows: int) -> None:
        """Let the optimizer move the weights, after a batch of so many rows."""


class NativeStepper:
    """Takes steps in machine code. `advance(n)` hears of every n patterns that it has trained on.

    The updates are native too, unless Python must have a hand in each step. It must for a user's
    own optimizer, and where a callback could look at the gradient of a Value that is not being
    trained. Then only the gradients are native.
    """

    has_gradient = True  # or tracing would have raised
    checkpoint: State  # after the last step known to be whole and finite, in the tape's order
    steps_per_call: int  # it halves while a bad step is being sought
    scoring: Tape | None  # the forward pass alone, made when it is first needed

    def __init__(self, job: Job, advance: Callable[[int], object]) -> None:
        self.job, self.advance = job, advance
        self.columns = job.training.X.shape[1], job.training.D.shape[1]
        self.trace: Trace | None = None
        self.guarded: tracing.GuardedTrace | None = None
        self.schedule_guard: Guard | None = None
        self.compiled_for: tuple[Trace, list[Value], TrainingOptions] | None = None
        self.is_loaded = self.has_moved = False

    def load(self) -> None:
        """Take up all that the user's code may have changed: the model, settings and weights."""
        if self.is_loaded:
            return
        job, optimizer = self.job, self.job.optimizer
        if self.trace is None or not self.guard.holds():
            self.trace = self._traced()
        has_frozen = job.is_watched and len(job.leaves) > len(optimizer.params)
        self.updates_natively = _is_built_in(optimizer) and not has_frozen
        self.trained = list(optimizer.params if self.updates_natively else job.leaves)
        wanted = self.trace, self.trained, self._training()
        if wanted != self.compiled_for:
            self._compile(*wanted)
            self.compiled_for = wanted
        self.tape.read_weights()
        self.weights[self.places] = numbers_of(self.trained)
        if len(self.averages):
            self.averages[:, self.places] = optimizer.averages
        if self.updates_natively:
            arrays = [x for x in optimizer.settings() if isinstance(x, np.ndarray)]
            for row, array in zip(self.optimizer_memory[2:], arrays):
                row[self.places] = array
        self.checkpoint = State(self.weights.copy(), self.averages.copy(), optimizer.steps)
        self.is_loaded, self.has_moved = True, False

    def run(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        """Take some steps from this one on, and count them. 0 means that it is not finite."""
        if not self.updates_natively:
            return self._step_with_optimizer(orders, step, losses)
        steps_left = len(orders) * self.job.steps_per_epoch - step
        while True:
            count = min(self.steps_per_call, steps_left)
            if taken := self._try_steps(orders, step, count, losses, stop_at):
                self.steps_per_call = min(2 * self.steps_per_call, self.most_steps_per_call)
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
                for leaf, gradient in zip(self.trained, self.gradients[self.places].tolist()):
                    leaf.grad = gradient
        self.is_loaded = False

    def snapshot(self) -> State:
        """The weights and the optimizer's state after the latest step."""
        if not (self.is_loaded and self.updates_natively):
            return optim.state_of(self.job.optimizer)
        weights, averages, steps = self.checkpoint
        if not len(averages):
            return State(weights[self.places], self.job.optimizer.averages, steps)
        return State(weights[self.places], averages.take(self.places, axis=1), steps)

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""
        if self.scoring is None:
            self.scoring = self.pipeline.tape(len(patterns.X), self.columns)
        self.scoring.memory[: self.layout.size] = self.tape.memory[: self.layout.size]
        table, doubtful = self.scoring.on_rows(patterns.X, patterns.D)
        if doubtful:
            self.store()
            table[doubtful, 0] = [self.job.row_loss(patterns, row).data for row in doubtful]
        return float(table.mean())

    def can_ignore(self, schedule: Callable[[int], float]) -> bool:
        """Whether it is a mere formula of the epoch, so that the weights can stay in the tape."""
        guard = self.schedule_guard
        if guard is None or (guard.is_sealed and not guard.holds()):
            guard = self.schedule_guard = Guard(schedule)
        return guard.is_sealed

    # Tracing and compiling.

    @collector_paused
    def _traced(self) -> Trace:
        job, on_floats = self.job, math.nan
        with contextlib.suppress(AttributeError, TypeError):  # the loss may work on Values only
            on_floats = job.first_loss()
        self.guarded = tracing.trace(
            lambda row: [job.row_loss(job.training, 0, row)],
            job.training.X[0].tolist() + job.training.D[0].tolist(),
            [job.model, job.loss],
            list(job.leaves),
            self.guarded,
        )
        trace, self.guard, _ = self.guarded
        if abs(on_floats - trace.value) > 1e-6 * (1 + abs(on_floats)):
            raise TraceError(
                f"the loss on row 0 is {on_floats:g} on floats, but {trace.value:g} on the Values "
                "that jit hands over in their place: treat the two alike"
            )
        job.adopt(trace.weights)
        return trace

    def _training(self) -> TrainingOptions:
        """What the code of a step depends on."""
        job, optimizer = self.job, self.job.optimizer
        if not self.updates_natively:
            return TrainingOptions(job.batch_size)
        settings = optimizer.settings()
        rate_kind, *other_kinds = map(_kind_of, settings)
        is_plain = optimizer.rule is optim.SGD.rule and set(other_kinds) == {SettingKind.ZERO}
        if rate_kind is SettingKind.ZERO:  # a schedule may pass through 0
            rate_kind = SettingKind.SHARED
        return TrainingOptions(
            job.batch_size,
            is_mean=job.reduction == "mean",
            rule=UpdateRule(optimizer.rule, type(settings), (rate_kind, *other_kinds)),
            has_averages=not is_plain,
            keeps_gradients=job.is_watched,
            is_in_place=is_plain and not job.is_watched,
        )

    @collector_paused
    def _compile(self, trace: Trace, trained: list[Value], training: TrainingOptions) -> None:
        self.pipeline = Pipeline(trace, trained)
        self.layout = layout = self.pipeline.layout
        size = layout.trained_size
        self.tape = tape = self.pipeline.training_tape(self.columns, training)
        self.scoring = None
        self.places = layout.trained_addresses  # of each trained Value, in each of the arrays below
        self.weights = tape.memory[:size]
        self.gradients = tape.memory[tape.gradients_address :][
            : size if tape.gradients_address else 0
        ]
        kinds = () if training.rule is None else training.rule.setting_kinds
        # The rows are m, v, and each setting that has a number for every weight.
        self.optimizer_memory = _aligned_zeros(2 + kinds.count(SettingKind.PER_WEIGHT), size)
        self.averages = self.optimizer_memory[: 2 if training.has_averages else 0]
        self.most_steps_per_call = max(1, tape.rows_per_call // training.batch)
        self.steps_per_call = self.most_steps_per_call

    # Stepping.

    def _try_steps(
        self, orders: Orders, step: int, count: int, losses: Array, stop_at: float
    ) -> int:
        """Take up to `count` steps and say how many. If a number is not finite, undo them all."""
        epoch = step // self.job.steps_per_epoch
        loss_so_far = losses[epoch]
        taken = self._call(orders, step, count, losses, stop_at)
        # What is not finite never recovers, so it is enough to look after the last step.
        if taken != NOT_FINITE and self._is_finite(self.weights) and self._is_finite(self.averages):
            steps = self.checkpoint.steps + taken
            self.has_moved = True
            self.checkpoint = State(self.weights.copy(), self.averages.copy(), steps)
            self.advance(self._rows_before(step + taken) - self._rows_before(step))
            return taken
        self.weights[:], self.averages[:], _ = self.checkpoint
        self.gradients[:] = 0.0
        losses[epoch:] = 0.0
        losses[epoch] = loss_so_far
        return 0

    def _step_with_optimizer(self, orders: Orders, step: int, losses: Array) -> int:
        """Find one batch's gradients natively, and let the optimizer's own code use them."""
        if not self._try_steps(orders, step, 1, losses, -math.inf):
            return 0
        self.store()
        self.job.update(self._rows_before(step + 1) - self._rows_before(step))
        return 1

    def _call(self, orders: Orders, step: int, count: int, losses: Array, stop_at: float) -> int:
        """Run the machine code. A large batch takes several calls, so that Ctrl-C is heard."""
        job, most_rows = self.job, self.tape.rows_per_call
        settings = job.optimizer.settings() if self.updates_natively else [0.0]
        shared = [0.0 if isinstance(x, np.ndarray) else x for x in settings]
        taken = first = 0
        while taken == 0:
            taken = self.tape.train(
                X=job.training.X,
                D=job.training.D,
                orders=orders,
                losses=losses,
                optimizer_memory=self.optimizer_memory,
                settings=np.array(shared, np.float64),
                start=self._rows_before(step),
                steps=count,
                step_number=self.checkpoint.steps + 1,
                rows=range(first, first + most_rows),
                stop_at=stop_at,
            )
            first += most_rows
        return taken

    def _rows_before(self, step: int) -> int:
        epochs, batches = divmod(step, self.job.steps_per_epoch)
        return epochs * len(self.job.training.X) + batches * self.job.batch_size

    def _is_finite(self, numbers: Array) -> bool:
        """Looking at all is quicker than picking out the places, but the padding does not count."""
        return bool(np.isfinite(numbers).all() or np.isfinite(numbers[..., self.places]).all())


def _is_built_in(optimizer: optim.Optimizer) -> bool:
    """Whether none of the user's code runs in a step."""
    if not isinstance(optimizer, optim.COMPILED_OPTIMIZERS):
        return False
    known = (*optim.COMPILED_OPTIMIZERS, optim.Optimizer, object)
    own = [kind for kind in type(optimizer).__mro__ if kind not in known]
    overridden = {name for kind in own for name in vars(kind) if not name.startswith("__")}
    has_hooks = any(map(callable, vars(optimizer).values()))
    return not overridden and not has_hooks


def _kind_of(setting: optim.Setting) -> SettingKind:
    if isinstance(setting, np.ndarray):
        return SettingKind.PER_WEIGHT
    return SettingKind.SHARED if setting else SettingKind.ZERO


def _aligned_zeros(rows: int, columns: int) -> Array:
    """A table that starts at a cache line. A vector that lay across two would cost double."""
    spare = np.zeros(rows * columns + ALIGNMENT)
    start = -spare.ctypes.data // spare.itemsize % ALIGNMENT
    return spare[start : start + rows * columns].reshape(rows, columns)
