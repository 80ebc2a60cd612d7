"""What `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import plots


@dataclass(repr=False)
class History:
    """One entry per epoch that ran.

    `loss` is the mean over patterns of the loss as each was met, and `validation_loss` the mean
    after the epoch. `best_epoch`, from 0, is where that was lowest. `stopped_by` is "epochs",
    "patience", "stop_at" or "callback".
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    stopped_by: str = "epochs"

    def plot(self, ax: Any = None, label: str | None = None) -> Any:
        """Draw the learning curves with matplotlib, and return the axes."""
        return plots.learning_curves(self, ax, label)

    def __repr__(self) -> str:
        curves = {"loss": self.loss, "validation_loss": self.validation_loss}
        last = "".join(f", last {name} {curve[-1]:.4g}" for name, curve in curves.items() if curve)
        return f"History({len(self.loss)} epochs{last}, stopped by {self.stopped_by})"
