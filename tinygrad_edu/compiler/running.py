"""Running a tape on rows of data, in calls short enough for Ctrl-C to be heard."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..tables import Array
from .layout import Layout
from .native import kernels
from .tape import Tape

_NANOSECONDS_PER_CALL = 100_000_000


def rows_per_call(tape: Tape) -> int:
    """About a tenth of a second's worth, in whole tiles."""
    return max(1, _NANOSECONDS_PER_CALL // (tape.work + 50)) * tape.lanes


def kernel_arguments(tape: Tape) -> tuple[Any, ...]:
    """What both kernels take first."""
    return kernels().interpreter, tape.code, tape.memory, id(tape), tape.lanes, tape.inputs


def read_weights(tape: Tape, layout: Layout) -> None:
    """Copy in the present numbers of the Values that are not being trained."""
    if layout.frozen:
        tape.memory[layout.frozen_places] = [weight.data for weight in layout.frozen]


def evaluate(tape: Tape, X: Array, D: Array) -> tuple[Array, list[int]]:
    """The tape's results for each row, and the rows where something was not finite."""
    table = np.empty((len(X), len(tape.results)))
    kernel, size, are_finite = kernels().evaluate, rows_per_call(tape), True
    parts = (*kernel_arguments(tape), tape.result_addresses)
    for start in range(0, len(X), size):
        are_finite &= kernel(*parts, X, D, start, min(start + size, len(X)), table)
    return table, [] if are_finite else np.flatnonzero(~np.isfinite(table).all(axis=1)).tolist()
