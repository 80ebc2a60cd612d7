"""A History is what `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .. import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(repr=False)
class History:
    """The record of a run of `fit`. Each list has an entry for every epoch that ran.

    - `loss` is the mean loss over the patterns, each taken when training reached it.
    - `validation_loss` is the mean loss on the validation set, after the epoch.
    - `best_epoch`, counted from 0, is where the validation loss was lowest.
    - `stopped_by` is "epochs", "patience", "stop_at" or "callback".
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    stopped_by: str = "epochs"

    def plot(self, ax: Axes | None = None, label: str | None = None) -> Axes:
        """Draw the learning curves, as `plots.learning_curves` does, and return the axes."""
        return plots.learning_curves(self, ax, label)

    def __repr__(self) -> str:
        parts = [f"{len(self.loss)} epochs"]
        if self.loss:
            parts.append(f"last loss {self.loss[-1]:.4g}")
        if self.validation_loss:
            parts.append(f"last validation_loss {self.validation_loss[-1]:.4g}")
        parts.append(f"stopped by {self.stopped_by}")
        return f"History({', '.join(parts)})"
