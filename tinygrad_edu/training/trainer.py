"""This is the loop over steps. It is the same whether they are taken eagerly or in native code."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from ..core.conveniences import numbers_of, set_numbers
from ..optim import State
from ..support.tables import Array, Patterns
from .divergence import divergence_error
from .eager import EagerStepper
from .job import Job, Orders


class Trainer:
    """This runs a job's epochs. It calls `advance(n)` after every n patterns that it trains on."""

    def __init__(self, job: Job, jit: bool, advance: Callable[[int], object]) -> None:
        self.job = job
        self.steps_done = 0
        self.eager = EagerStepper(job, advance)
        self.stepper: Stepper = self.eager
        if jit:
            from ..native.stepper import NativeStepper  # it needs llvmlite, which is optional

            self.stepper = NativeStepper(job, advance)
        self._load()

    def run(self, orders: Orders, stop_at: float) -> list[float]:
        """Train an epoch for each order, and return their mean losses.

        Stop early after an epoch whose mean loss is `stop_at` or less.
        """
        epochs, rows = orders.shape
        losses = np.zeros(epochs)  # for each epoch, the sum over its rows
        step = 0
        epochs_done = 0
        while epochs_done < epochs:
            step += self._take_steps(orders, step, losses, stop_at)
            epochs_done, batches_done = divmod(step, self.job.steps_per_epoch)
            if batches_done == 0 and losses[epochs_done - 1] / rows <= stop_at:
                break
        if losses.any() and not self.stepper.has_gradient:
            raise TypeError(
                "the loss is a plain number, so there is no gradient to follow: "
                "compute it from the model's Values, and not from their .data"
            )
        means: list[float] = (losses[:epochs_done] / rows).tolist()
        return means

    def _take_steps(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        """Take at least one step, and return how many."""
        self._load()
        try:
            taken = self.stepper.run(orders, step, losses, stop_at)
            if taken == 0:
                # Native code met inf or NaN. Only eager mode knows if that is an error, and which.
                self.stepper.store()
                taken = self.eager.run(orders, step, losses, stop_at)
        except ArithmeticError as error:
            rows = self.job.batch(orders, step)
            raise self._diverged(error, self.steps_done + 1, self.job.training, rows) from error
        self.steps_done += taken
        return taken

    def mean_loss(self, patterns: Patterns) -> float:
        """Return the mean loss after the latest step. If that is NaN, training has diverged."""
        self._load()
        try:
            mean = self.stepper.mean_loss(patterns)
            if math.isnan(mean):
                raise FloatingPointError("the validation loss is NaN")
        except ArithmeticError as error:
            rows = range(len(patterns.X))
            raise self._diverged(error, self.steps_done, patterns, rows) from error
        return mean

    def training_loss_at(self, weights: Array) -> float:
        """Return the mean training loss with other weights in the model for a moment."""
        params = self.job.optimizer.params
        self.stepper.store()
        present = numbers_of(params)
        try:
            set_numbers(params, weights.tolist())
            return self.mean_loss(self.job.training)
        finally:
            self.stepper.store()
            set_numbers(params, present.tolist())

    def rewind_to(self, state: State) -> None:
        """Go back to one of the stepper's snapshots."""
        self.stepper.store()
        self.job.optimizer.set_state(*state)

    def _load(self) -> None:
        try:
            self.stepper.load()
        except ArithmeticError as error:  # to trace the model, the native stepper runs it
            raise self._diverged(error, self.steps_done + 1, self.job.training, ()) from error

    def _diverged(
        self, error: ArithmeticError, step: int, patterns: Patterns, rows: Iterable[int]
    ) -> ArithmeticError:
        self.stepper.store()  # the search for the cause runs the model
        return divergence_error(self.job, error, step, patterns, rows)


class Stepper(Protocol):
    """A stepper takes the steps. There is one in eager.py, and one in native/stepper.py.

    The native one works on its own copy of the weights. `load` makes that copy, and `store` writes
    it back. Any code of the user's, such as a callback, must come after a `store`.
    """

    has_gradient: bool  # whether any loss so far was more than a plain number

    def run(self, orders: Orders, step: int, losses: Array, stop_at: float) -> int:
        """Take some steps from this one on, and return how many: 0 if it cannot take this one.

        It adds each pattern's loss to its epoch's entry in `losses`. It does not go past the end
        of an epoch whose mean loss is `stop_at` or less.
        """

    def mean_loss(self, patterns: Patterns) -> float:
        """Return the mean loss over some patterns, with no training."""

    def snapshot(self) -> State:
        """Return the weights and the optimizer's state after the latest step."""

    def load(self) -> None:
        """Read the model and the optimizer as they are now, unless it holds them already."""

    def store(self) -> None:
        """Bring the model and the optimizer up to date."""

    def can_ignore(self, schedule: Callable[[int], float]) -> bool:
        """Tell whether this schedule may be called with no `store` before it."""
