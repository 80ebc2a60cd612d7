"""Recording a function so that the record can stand in for it, or refusing it."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from .. import ops
from ..core.clock import CONSTANT, clock
from ..core.listening import Event, is_tracing, listening, listening_to_other_threads
from ..engine import Value, topological_order
from ..optim import Optimizer
from ..support.errors import TraceError
from .guard import Guard
from .guard.draws import SHARED_GENERATORS, noting_seeds, state_of
from .guard.guard import SMALL_BUDGET
from .guard.write_only import hiding
from .recorder import Recorder, Trace
from .stand_ins import Hidden

_ITEMS_PER_STEP = 30  # comparing this many items is still quicker than recording one step
_EXTRA_RUNS, _MOST_STEPS_FOR_EXTRA_RUNS = 10, 2000
_LIBRARIES = (str(Path(__file__).parents[1]), str(Path(np.__file__).parent))
# The compiler rearranges these by the laws of arithmetic, without asking for their rules.
_ARITHMETIC = {ops.add, ops.sub, ops.mul, ops.div, ops.neg, ops.identity, ops.pow, ops.power}
_ARITHMETIC |= {ops.dot, ops.total, ops.mean, ops.take, ops.largest, ops.logsumexp}
_NOT_REPLAYABLE = (
    "the function changes something that it reads, so it cannot be replayed. It may draw random "
    "numbers, or keep a count or a state from call to call: make those outside it, and pass them "
    "in as inputs"
)

ListFunction = Callable[[list[Value]], Sequence[Value]]


class GuardedTrace(NamedTuple):
    """A trace, with the guards that tell whether its compiled code may be used again."""

    trace: Trace
    guard: Guard  # of the function
    op_guard: Guard  # of its ops, whose values and rules become part of the compiled code


def trace(
    f: ListFunction,
    point: Sequence[float],
    roots: Sequence[object],
    trained: Sequence[Value] = (),
    earlier: GuardedTrace | None = None,
) -> GuardedTrace:
    """Record `f` at a point, with a snapshot of all that `roots`, which `f` calls, may read.

    A replay has no side effects, so `f` may not read anything that it changes. Only its first
    run may fill a cache. If the code compiled from `earlier` still serves, that is returned.
    """
    tracer = _Tracer(f, point, trained)
    try:
        guard = None if earlier is None else tracer.run_as_before(earlier, roots)
        if earlier is not None and guard and _can_reuse(earlier, tracer.runs[-1]):
            new, rules = tracer.runs[-1], earlier.op_guard
        else:
            if guard is None or not guard.is_complete:
                guard = tracer.examine(roots, earlier)
            new = tracer.runs[-1]
            rules = _rules_of(new, guard)
            guard = guard.with_ops(_ops_of(new), rules)
            if earlier is not None and not _can_reuse(earlier, new):
                earlier = None
    finally:  # a model that has kept its inputs must not count them among its weights
        for run in tracer.runs:
            for stand_in in run.stand_ins:
                stand_in.birth = CONSTANT
    kept = new if earlier is None else earlier.trace
    kept.value = new.value
    return GuardedTrace(kept, guard, rules)


class _Tracer:
    """Runs a function as often as it takes to know that one run can stand for all."""

    def __init__(self, f: ListFunction, point: Sequence[float], trained: Sequence[Value]) -> None:
        self.f, self.point, self.trained = f, point, trained
        self.runs: list[Trace] = []

    def run_as_before(self, earlier: GuardedTrace, roots: Sequence[object]) -> Guard | None:
        """Record one run, and give the `earlier` trace's snapshot, if that still serves."""
        _, before, rules = earlier
        if list(map(id, roots)) != list(map(id, before.functions)) or not rules.holds():
            return None
        guard = before.with_new_numbers()
        if guard is not None and self.run(guard) and guard.watches_hold():
            return guard
        return None

    def examine(self, roots: Sequence[object], earlier: GuardedTrace | None) -> Guard:
        """Take a new snapshot, and record. A function that changes nothing is run only once."""
        guard = Guard(*roots, budget=_budget(earlier.trace if earlier else None))
        is_steady = self.run(guard) and not guard.changes()
        first = self.runs[-1]
        is_confirmed = earlier is not None and _can_reuse(earlier, first)
        if is_steady and (guard.is_complete or is_confirmed):
            return guard

        # The first run may have filled a cache, which the second leaves alone.
        guard = Guard(*roots, budget=_budget(first))
        checksums = guard.checksums()
        self.run_again(guard, first)
        if guard.changes():  # that is harmless only if the function never reads it
            with hiding(guard.changed_places()):
                guard = Guard(*roots, budget=_budget(first))
            checksums = guard.checksums()
            self.run_again(guard, first)
        is_small = len(first.steps) <= _MOST_STEPS_FOR_EXTRA_RUNS
        if not guard.is_complete and earlier is None and is_small:
            for _ in range(_EXTRA_RUNS):  # it may toss a coin that we have no way to see
                self.run_again(guard, first)
        if guard.changes() or guard.checksums() != checksums:
            raise TraceError(_NOT_REPLAYABLE)
        return guard

    def run_again(self, guard: Guard, first: Trace) -> None:
        """Record another run, which must do the same as the first."""
        if not (self.run(guard) and _are_alike(self.runs[-1], first)):
            raise TraceError(_NOT_REPLAYABLE)

    def run(self, guard: Guard) -> bool:
        """Record a run. Say whether it did without random numbers, and without its own counts."""
        walk = guard.walk
        if walk.has_endless_source():
            raise TraceError(_NOT_REPLAYABLE)
        trained: Sequence[Value] = ()  # hiding every gradient takes time, and is seldom needed
        if self.trained:
            _refuse_to_read_optimizer(guard)
            if walk.may_read("grad") or walk.is_reflective or not guard.is_complete:
                trained = [*self.trained, *walk.values]
        states = list(map(state_of, SHARED_GENERATORS))
        with hiding(walk.write_only) as stand_ins, noting_seeds() as seeds:
            try:
                self.runs.append(record(self.f, self.point, trained))
            except Exception:
                if not stand_ins:
                    raise
                return False  # if the fault is the function's own, it will come again without them
        if seeds or any(stand_in.was_read for stand_in in stand_ins):
            return False
        return states == list(map(state_of, SHARED_GENERATORS))


def record(f: ListFunction, point: Sequence[float], trained: Sequence[Value] = ()) -> Trace:
    """One run of `f`. It may not look at the gradients of the Values that are being `trained`."""
    start, recorder = next(clock), Recorder(point)
    faults: list[TraceError] = []
    used: set[ops.Op | None] = set()
    read_elsewhere: list[Value] = []

    def refuse(event: Event = "read") -> NoReturn:
        faults.append(TraceError(_frozen_message(event)))
        raise faults[-1]

    def hear(event: Event, node: Value) -> None:
        if event == "made":
            used.add(node.op)
            recorder.add(node)
        elif event == "detached":
            recorder.detach(node)
        elif not recorder.is_fixed(node):
            refuse(event)

    def overhear(event: Event, node: Value) -> None:
        if event == "detached":
            read_elsewhere.extend(node.inputs)
        elif event != "made":
            read_elsewhere.append(node)

    if is_tracing():
        refuse()
    gradients, hidden = [value.grad for value in trained], Hidden(refuse)
    try:
        for value in trained:
            value.grad = hidden  # type: ignore[assignment]
        with listening(hear), listening_to_other_threads(overhear):
            outputs = f(list(recorder.inputs))
            recorder.trace.outputs = list(map(recorder.step_of, outputs))
    finally:
        recorder.release()
        for value, gradient in zip(trained, gradients):
            value.grad = gradient
        if read_elsewhere and _depend_on(read_elsewhere, [*recorder.inputs, *trained], start):
            raise TraceError(
                "another thread has looked at the number in a Value that depends on an input or "
                "a weight, and jit would freeze what it saw"
            )
    if faults:  # the function caught it
        raise faults[-1]
    recorder.trace.value = outputs[0].data
    used.update(kind for kind, _ in recorder.trace.steps if isinstance(kind, ops.Op))
    recorder.trace.ops_used = {op for op in used if op is not None}
    return recorder.trace


def _ops_of(traced: Trace) -> set[ops.Op]:
    """Every op that ran, even if it ran on constants and left no step."""
    used: set[ops.Op] = traced.ops_used
    return used


def _budget(traced: Trace | None) -> int:
    """How many items of data we can compare in less time than tracing again would take."""
    if traced is None:
        return SMALL_BUDGET
    return SMALL_BUDGET + _ITEMS_PER_STEP * len(traced.steps) + len(traced.weights)


def _can_reuse(earlier: GuardedTrace, new: Trace) -> bool:
    """Whether both took the same steps, by ops that still mean the same."""
    return (
        _have_same_outline(earlier.trace, new)
        and earlier.trace.steps == new.steps
        and _ops_of(earlier.trace) == _ops_of(new)
        and earlier.op_guard.holds()
    )


def _are_alike(new: Trace, old: Trace) -> bool:
    """Whether two runs in a row did the same. A user's op may be made anew on each run."""
    if not _have_same_outline(new, old):
        return False
    pairs = zip(map(_likeness, new.steps), map(_likeness, old.steps))
    if new.steps != old.steps and any(a != b for a, b in pairs):
        return False
    return list(new.samples.values()) == list(old.samples.values())


def _have_same_outline(a: Trace, b: Trace) -> bool:
    if repr(a.constants) != repr(b.constants):  # with `!=`, NaN would differ from itself
        return False
    return (len(a.steps), a.outputs, a.weights) == (len(b.steps), b.outputs, b.weights)


def _likeness(step: tuple[object, object]) -> tuple[object, ...]:
    kind, operands = step
    if isinstance(kind, ops.Op):
        return kind.name, getattr(kind.forward, "__code__", None), operands
    return step


def _rules_of(traced: Trace, guard: Guard) -> Guard:
    """What the ops can read. The compiler takes every branch in them, where a run takes one."""
    with hiding(guard.walk.write_only):
        rules = Guard(*_ops_of(traced))
    walk = rules.walk
    if walk.generators or (walk.values and walk.may_read("data")):
        raise TraceError(
            "an op draws random numbers or looks into a Value, and jit would freeze what it "
            "found: pass those to the op as operands"
        )
    for op in ops.TABLE.values():
        forward, partials = op.as_declared
        is_replaced = op.forward is not forward or (
            op in _ARITHMETIC and op.partials is not partials
        )
        if is_replaced and id(op) in walk.visited:
            raise TraceError(
                f"the built-in op {op.name} has been changed, but native code has its own: "
                "declare yours with tg.Op(name, forward, partials)"
            )
    return rules


def _refuse_to_read_optimizer(guard: Guard) -> None:
    walk = guard.walk
    is_named = any(map(walk.may_read, ("steps", "averages", "lr")))
    if is_named and any(isinstance(thing, Optimizer) for thing in walk.visited.values()):
        raise TraceError(
            "the model or the loss reads the optimizer's state, which training changes, and "
            "jit would freeze it: let a callback set what depends on it"
        )


def _depend_on(nodes: list[Value], leaves: list[Value], start: int) -> bool:
    """Whether any of the nodes is one of the leaves, or has been computed from one."""
    sources = [x for node in topological_order(*nodes, since=start) for x in node.inputs]
    return not set(map(id, leaves)).isdisjoint(map(id, [*nodes, *sources]))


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
