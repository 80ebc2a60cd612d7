"""Training has diverged when the loss blows up. An overflow is an error, and growth a warning."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

from ..calculus import find_nan
from ..support.tables import Patterns
from .job import Job

_ADVICE = "Try a lower learning rate, or scale the data to about ±1"
_MOST_GROWTH = 1e6


def divergence_error(
    job: Job, error: ArithmeticError, step: int, patterns: Patterns, rows: Iterable[int]
) -> ArithmeticError:
    """Return the error to raise for a step, counted from 1, that went wrong on these rows."""
    cause = f"{error}."
    if isinstance(error, FloatingPointError):  # this says that something is inf or NaN, but not why
        for row in rows:
            report = find_nan(job.row_loss(patterns, row))
            if not report.ok:
                cause = f"{patterns.prefix}row {row}: {report.summary}"
                break
    epoch, batch = divmod(step - 1, job.steps_per_epoch)
    kind = type(error) if type(error).__module__ == "builtins" else ArithmeticError
    return kind(
        f"training diverged at step {step} (epoch {epoch + 1}, batch {batch + 1}): {cause} "
        f"The model keeps its last finite weights. {_ADVICE}"
    )


def warn_if_loss_ran_away(first: float, last: float) -> None:
    """Warn the caller of `fit` if the loss has grown a million times, but has not overflowed."""
    if first != 0 and last > _MOST_GROWTH * abs(first):
        message = f"training diverged: the loss grew from {first:.3g} to {last:.3g}. {_ADVICE}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
