"""Recording a function so that the record can stand in for it, or refusing it."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from .. import ops
from ..core.clock import CONSTANT, clock
from ..core.listening import Event, is_tracing, listening
from ..engine import Value
from ..support.errors import TraceError
from .guard import Surroundings
from .recorder import Recorder, Trace
from .stand_ins import Hidden

_RUNS_IF_UNWATCHED, _SECONDS_IF_UNWATCHED, _SECONDS_FOR_A_SECOND_RUN = 50, 1.0, 0.005
_LIBRARIES = (str(Path(__file__).parents[1]), str(Path(np.__file__).parent))

Function = Callable[[list[Value]], Sequence[Value]]


def trace(
    f: Function,
    point: Sequence[float],
    roots: Sequence[Any],
    trained: Sequence[Value] = (),
    earlier: Trace | None = None,
) -> tuple[Trace, Surroundings]:
    """Record `f` at a point, with a snapshot of all that `roots`, which `f` calls, may read.

    A replay has no side effects, so `f` must leave all of that as it found it. Only its first
    run may fill a cache. If an `earlier` trace still holds, that is the one returned.
    """
    surroundings, began = Surroundings(*roots), time.monotonic()
    start, runs = next(clock), [first := record(f, point, trained)]
    try:
        is_steady = surroundings.are_unchanged() and not surroundings.chance
        surroundings = surroundings if is_steady else Surroundings(*roots)
        # A second run is a safeguard only, if nothing has changed. A large graph goes without.
        is_done = is_steady and time.monotonic() - began > _SECONDS_FOR_A_SECOND_RUN
        if (
            earlier is not None and not earlier.samples and are_alike(first, earlier)
        ):  # no user's op
            earlier.value, first = first.value, earlier
        deadline = time.monotonic() + _SECONDS_IF_UNWATCHED
        is_known = surroundings.is_complete or first is earlier
        for _ in range(int(not is_done) if is_known else _RUNS_IF_UNWATCHED):
            runs.append(record(f, point, trained))
            if (
                not are_alike(runs[-1], first)
                or surroundings.chance
                or surroundings.were_disturbed(start)
            ):
                raise TraceError(
                    "the function changes something that it reads, so it cannot be replayed. It "
                    "may draw random numbers, or keep a count or a state from call to call: make "
                    "those outside it, and pass them in as inputs"
                )
            if time.monotonic() > deadline:
                break
    finally:  # a model that has kept its inputs must not count them among its weights
        for stand_in in (stand_in for run in runs for stand_in in run.stand_ins):
            stand_in.birth = CONSTANT
    if surroundings.is_complete and not surroundings.are_unchanged():  # it stores its nodes
        surroundings = Surroundings(*roots)
    return first, surroundings


def record(f: Function, point: Sequence[float], trained: Sequence[Value] = ()) -> Trace:
    """One run of `f`. It may not look at the gradients of the Values that are being `trained`."""
    recorder, faults = Recorder(point), list[TraceError]()

    def refuse(event: Event = "read") -> NoReturn:
        faults.append(TraceError(_frozen_message(event)))
        raise faults[-1]

    def hear(event: Event, node: Value) -> None:
        if event == "made":
            recorder.add(node)
        elif event == "detached":
            recorder.detach(node)
        elif not recorder.is_fixed(node):
            refuse(event)

    if is_tracing():
        refuse()
    gradients, hidden = [value.grad for value in trained], Hidden(refuse)
    try:
        for value in trained:
            value.grad = hidden  # type: ignore[assignment]
        with listening(hear):
            outputs = f(list(recorder.inputs))
            recorder.trace.outputs = list(map(recorder.step_of, outputs))
    finally:
        recorder.release()
        for value, gradient in zip(trained, gradients):
            value.grad = gradient
    if faults:  # the function caught it
        raise faults[-1]
    recorder.trace.value = outputs[0].data
    return recorder.trace


def are_alike(new: Trace, old: Trace) -> bool:
    """Whether both did the same. A user's op may be made anew on each run."""
    if (new.outputs, len(new.steps)) != (old.outputs, len(old.steps)):
        return False
    is_same = new.weights == old.weights and (
        new.steps == old.steps
        or all(_likeness(*a) == _likeness(*b) for a, b in zip(new.steps, old.steps))
    )
    return is_same and all(
        _outcome(new.steps[step][0], numbers) == outcome
        for step, numbers, outcome in old.samples.values()
    )


def _frozen_message(event: str) -> str:
    frames = traceback.extract_stack()
    frame = next((f for f in reversed(frames) if not f.filename.startswith(_LIBRARIES)), frames[0])
    place = f"{frame.filename}, line {frame.lineno}" + (f" (`{frame.line}`)" if frame.line else "")
    if event == "written":
        return f"{place} changes the .data of an input or a weight, which jit cannot replay"
    return (
        f"{place} looks at the number in a Value that depends on an input or a weight, and jit "
        "would freeze what it saw. Use an op: tg.where(c, a, b) for an if, tg.maximum for max, "
        "tg.take(xs, i) for xs[i] or a dict, v.detach() for v.data, tg.exp for math.exp, and "
        "tg.grad or tg.gradients for backward. For NumPy's functions, write tg.array(values) in "
        "place of a plain list or np.array(values)"
    )


def _likeness(kind: Any, operands: Any) -> tuple[Any, ...]:
    if isinstance(kind, ops.Op):
        return kind.name, getattr(kind.forward, "__code__", kind.forward), operands
    return kind, operands


def _outcome(op: ops.Op, numbers: list[float]) -> str | None:
    try:
        return repr(op.evaluate(numbers))  # as text, so that NaN equals itself
    except (ArithmeticError, ValueError):
        return None
