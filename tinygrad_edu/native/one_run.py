"""This records one run of a function, and refuses it if it looks at a number that can vary.

After `if x > 0`, a trace holds one branch alone, and would be wrong for any other `x`.
"""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from ..core.listening import Event, is_tracing, listening, listening_to_other_threads
from ..engine import Value, topological_order
from ..support.errors import TraceError
from .limits import limited
from .recorder import Recorder, Trace
from .stand_ins import HiddenGradient, make_constants

ListFunction = Callable[[list[Value]], Sequence[Value]]

_FOLDERS_OF_LIBRARIES = (str(Path(__file__).parents[1]), str(Path(np.__file__).parent))


class OnlyCounted(Exception):
    """This says that a run was large, so it was only counted, and that it is within the limits."""


def record(
    f: ListFunction,
    point: Sequence[float],
    trained: Sequence[Value] = (),
    may_only_count: bool = False,
) -> Trace:
    """Return the trace of one run of `f`. It may not look at the `trained` Values' gradients.

    To record a node takes several times as long as to count it. With `may_only_count`, a run that
    grows large is only counted from then on, so that one past the limits is soon refused.
    """
    if is_tracing():  # a thread can record only one function at a time
        raise _refusal("read")
    recorder = Recorder(point)
    listener = _Listener(recorder, may_only_count)
    trace = recorder.trace
    try:
        with (
            limited(),
            _gradients_hidden(trained, listener.refuse),
            listening(listener.hear),
            listening_to_other_threads(listener.overhear),
        ):
            outputs = f(list(recorder.inputs))
            if not listener.is_only_counting:
                trace.outputs = list(map(recorder.step_of, outputs))
    except TypeError:  # a stand-in raises this if it is not heard. A full run has the right error
        if not listener.is_only_counting:
            raise
    finally:
        recorder.release()
        listener.check_other_threads(trained)
    if listener.refusal is not None:  # the function has caught it
        raise listener.refusal
    if listener.is_only_counting:
        make_constants(recorder.inputs)
        raise OnlyCounted
    trace.value = outputs[0].data
    return trace


class _Listener:
    """This hears of all that happens to Values, and tells the recorder or refuses."""

    def __init__(self, recorder: Recorder, may_only_count: bool) -> None:
        self.recorder = recorder
        self.may_only_count = may_only_count
        self.is_only_counting = False
        self.refusal: TraceError | None = None
        self.read_by_other_threads: list[Value] = []

    def hear(self, event: Event, node: Value) -> None:
        if self.is_only_counting:
            self.recorder.counter.hear(event, node)
        elif event == "made":
            self.recorder.add(node)
            self.is_only_counting = self.may_only_count and self.recorder.counter.is_large
        elif event == "detached":
            self.recorder.detach(node)
        elif not self.recorder.is_constant(node):
            self.refuse(event)

    def refuse(self, event: Event = "read") -> NoReturn:
        self.refusal = _refusal(event)
        raise self.refusal

    def overhear(self, event: Event, node: Value) -> None:
        """Note what another thread looks at. It may be helping the function, or be unrelated."""
        if event == "detached":
            self.read_by_other_threads += node.inputs
        elif event != "made":
            self.read_by_other_threads.append(node)

    def check_other_threads(self, trained: Sequence[Value]) -> None:
        """Refuse if another thread has looked at an input, a weight, or a node made from one."""
        if not self.read_by_other_threads:
            return
        seen = set(map(id, self.read_by_other_threads))
        for node in topological_order(*self.read_by_other_threads, since=self.recorder.start):
            seen.update(map(id, node.inputs))
        if not seen.isdisjoint(map(id, [*self.recorder.inputs, *trained])):
            raise TraceError(
                "another thread has looked at the number in a Value that depends on an input or "
                "a weight, and jit would freeze what it saw"
            )


@contextlib.contextmanager
def _gradients_hidden(values: Sequence[Value], refuse: Callable[[], NoReturn]) -> Iterator[None]:
    """Make any use of these Values' gradients call `refuse`, and afterwards put them back."""
    gradients = [value.grad for value in values]
    hidden = HiddenGradient(refuse)
    try:
        for value in values:
            value.grad = hidden  # type: ignore[assignment]  # it is meant not to be a float
        yield
    finally:
        for value, gradient in zip(values, gradients):
            value.grad = gradient


def _refusal(event: Event) -> TraceError:
    """Return the error for a number that is being read or written just now."""
    line = _users_line()
    if event == "written":
        return TraceError(
            f"{line} changes the .data of an input or a weight, which jit cannot replay"
        )
    return TraceError(
        f"{line} looks at the number in a Value that depends on an input or a weight, and jit "
        "would freeze what it saw. Use an op: tg.where(c, a, b) for an if, tg.maximum for max, "
        "tg.take(xs, i) for xs[i] or a dict, v.detach() for v.data, tg.exp for math.exp, and "
        "tg.grad or tg.gradients for backward. For NumPy's functions, write tg.array(values) in "
        "place of a plain list or np.array(values)"
    )


def _users_line() -> str:
    """Name the innermost running line that is neither ours nor NumPy's."""
    frames = traceback.extract_stack()
    users = [frame for frame in frames if not frame.filename.startswith(_FOLDERS_OF_LIBRARIES)]
    frame = users[-1] if users else frames[0]
    place = f"{frame.filename}, line {frame.lineno}"
    if frame.line:
        return f"{place} (`{frame.line}`)"
    return place
