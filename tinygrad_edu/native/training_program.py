"""This is a compiled training loop, with the ways in and out of its memory."""

from __future__ import annotations

import numpy as np

from ..core.conveniences import numbers_of
from ..engine import Value
from ..optim import Optimizer, State
from ..support.collector import collector_paused
from ..support.tables import Array, Patterns
from .compiler.llvm.tape import Tape, aligned_array
from .compiler.llvm.training_driver import TrainingOptions
from .compiler.pipeline import Pipeline
from .recorder import Trace

_AVERAGES = 2  # an optimizer keeps m and v for each weight


class TrainingProgram:
    """This is a `tape` that trains, and views of the arrays that it works on.

    The tape keeps the weights in an order of its own, with padding between them. `trained[i]` is
    at `addresses[i]` in `weights`, in `gradients` and in each row of `averages`.
    """

    @collector_paused
    def __init__(
        self, trace: Trace, trained: list[Value], options: TrainingOptions, columns: tuple[int, int]
    ) -> None:
        self.trace = trace
        self.trained = trained
        self.options = options
        self.columns = columns  # of X and of D
        self.pipeline = Pipeline(trace, trained)
        self.tape = self.pipeline.training_tape(columns, options)
        self.most_steps_per_call = max(1, self.tape.rows_per_call // options.batch)
        self._forward_tape: Tape | None = None  # made when it is first needed

        size = self.pipeline.layout.trained_size
        self.addresses = self.pipeline.layout.trained_addresses
        self.weights = self.tape.memory[:size]
        self.gradients = np.empty(0)  # plain SGD changes the weights in place, and keeps none
        start = self.tape.gradients_address
        if start:
            self.gradients = self.tape.memory[start : start + size]
        # The rows are m, v, and each setting that has a number for every weight.
        rows = _AVERAGES if options.rule is None else options.rule.row_count
        self.optimizer_memory = aligned_array(rows * size, np.zeros).reshape(rows, size)
        self.averages = self.optimizer_memory[: _AVERAGES if options.has_averages else 0]

    def is_for(self, trace: Trace, trained: list[Value], options: TrainingOptions) -> bool:
        """Say whether it was compiled from these."""
        return trace is self.trace and trained == self.trained and options == self.options

    def read_weights(self) -> None:
        """Copy in the present numbers of all the Values, whether they are trained or not."""
        self.tape.read_weights()
        self.weights[self.addresses] = numbers_of(self.trained)

    def read_optimizer(self, optimizer: Optimizer) -> None:
        """Copy in all that the optimizer keeps for each weight."""
        if self.options.has_averages:
            self.averages[:, self.addresses] = optimizer.averages
        arrays = [setting for setting in optimizer.settings() if isinstance(setting, np.ndarray)]
        for row, array in zip(self.optimizer_memory[_AVERAGES:], arrays):
            row[self.addresses] = array

    def write_gradients(self) -> None:
        """Give each trained Value its gradient from the latest step."""
        for leaf, gradient in zip(self.trained, self.gradients[self.addresses].tolist()):
            leaf.grad = gradient

    def state(self, steps: int) -> State:
        """Return copies of the weights and the averages, in the tape's order."""
        return State(self.weights.copy(), self.averages.copy(), steps)

    def go_back_to(self, state: State) -> None:
        """Undo all the steps since `state` was taken."""
        self.weights[:] = state.weights
        self.averages[:] = state.averages
        self.gradients[:] = 0.0

    def is_finite(self) -> bool:
        """Say whether all the weights and the averages are finite."""
        for numbers in (self.weights, self.averages):
            # To look at all is quicker than to pick out the addresses, but padding does not count.
            if (
                not np.isfinite(numbers).all()
                and not np.isfinite(numbers[..., self.addresses]).all()
            ):
                return False
        return True

    def losses(self, patterns: Patterns) -> tuple[Array, list[int]]:
        """Return each pattern's loss, with no training, and the rows where it was not finite."""
        if self._forward_tape is None:
            self._forward_tape = self.pipeline.tape(len(patterns.X), self.columns)
        size = self.pipeline.layout.size
        self._forward_tape.memory[:size] = self.tape.memory[:size]  # all the weights
        table, not_finite = self._forward_tape.on_rows(patterns.X, patterns.D)
        return table[:, 0], not_finite
