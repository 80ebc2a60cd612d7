"""The loop over steps, which is the same whether they are taken eagerly or in native code."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from ..calculus import find_nan
from ..optim import State
from ..support.collector import collector_paused
from ..support.tables import Array, Patterns
from .eager import EagerStepper
from .job import Job, Orders

DIVERGENCE_ADVICE = "Try a lower learning rate, or scale the data to about ±1"


class Stepper(Protocol):
    """What takes the steps. From `load` until `store`, it may keep the weights to itself."""

    has_gradient: bool  # whether any loss so far was more than a plain number

    def load(self) -> None:
        """Take up the model and the optimizer as they are now, unless it holds them already."""

    def run(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        """Take some steps from this one on, and say how many: 0 if it cannot take this one.

        It adds each pattern's loss to its epoch's entry in `losses`. It does not go past the end
        of an epoch whose mean loss is `stop_at` or less.
        """

    def store(self) -> None:
        """Bring the model and the optimizer up to date, before any other code looks at them."""

    def snapshot(self) -> State:
        """The weights and the optimizer's state after the latest step."""

    def mean_loss(self, patterns: Patterns) -> float:
        """The mean loss over some patterns, with no training."""

    def can_ignore(self, schedule: Callable[[int], float]) -> bool:
        """Whether this schedule may be called with no `store` before it."""


class Trainer:
    """Runs a job's epochs. `advance(n)` hears of every n patterns that it has trained on."""

    @collector_paused
    def __init__(self, job: Job, jit: bool, advance: Callable[[int], object]) -> None:
        self.job, self.steps_done = job, 0
        job.adopt(job.optimizer.params)
        job.adopt(job.parameters)
        self.eager = EagerStepper(job, advance)
        self.stepper: Stepper = self.eager
        if jit:
            from ..native.stepper import NativeStepper  # llvmlite is optional

            self.stepper = NativeStepper(job, advance)
        self._load()

    def run(self, orders: Orders, stop_at: float) -> list[float]:
        """Train an epoch per order, until one's mean loss is `stop_at` or less. Give the means."""
        epochs, rows = orders.shape
        losses, step, epoch = np.zeros(epochs), 0, 0
        while epoch < epochs:
            step += self._take_steps(orders, step, losses, stop_at)
            epoch, batch = divmod(step, self.job.steps_per_epoch)
            if batch == 0 and losses[epoch - 1] / rows <= stop_at:
                break
        if losses.any() and not self.stepper.has_gradient:
            raise TypeError(
                "the loss is a plain number, so there is no gradient to follow: "
                "compute it from the model's Values, and not from their .data"
            )
        return list((losses[:epoch] / rows).tolist())

    def score(self, patterns: Patterns) -> float:
        """The mean loss after the latest step, which has diverged if that is not a number."""
        self._load()
        try:
            if math.isnan(mean := self.stepper.mean_loss(patterns)):
                raise FloatingPointError("the validation loss is NaN")
        except ArithmeticError as error:
            rows = range(len(patterns.X))
            raise self._diverged(error, self.steps_done, patterns, rows) from error
        return mean

    def rewind_to(self, state: State) -> None:
        """Go back to one of the stepper's snapshots."""
        self.stepper.store()
        self.job.optimizer.set_state(*state)

    def _load(self) -> None:
        try:
            self.stepper.load()
        except ArithmeticError as error:  # tracing runs the model
            raise self._diverged(error, self.steps_done + 1, self.job.training, ()) from error

    def _take_steps(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        self._load()
        try:
            taken = self.stepper.run(orders, step, losses, stop_at)
            if taken == 0:  # only eager mode knows whether that is an error, and which
                self.stepper.store()
                taken = self.eager.run(orders, step, losses, stop_at)
        except ArithmeticError as error:
            rows = self.job.batch(orders, step)
            raise self._diverged(error, self.steps_done + 1, self.job.training, rows) from error
        self.steps_done += taken
        return taken

    def _diverged(
        self, error: ArithmeticError, step: int, patterns: Patterns, rows: Iterable[int]
    ) -> ArithmeticError:
        """The error for a step, counted from 1, that went wrong on these rows. It names the op."""
        self.stepper.store()
        epoch, batch = divmod(step - 1, self.job.steps_per_epoch)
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
