"""This records a function so that the trace can stand for all later calls, or else refuses it.

Native code replays the trace's arithmetic, and has none of the function's side effects. So the
function may not read anything that it changes, such as a count or a generator of random numbers.
Only its first run may fill a cache.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..engine import Value
from ..ops import Op
from ..optim import Optimizer
from ..support.errors import TraceError
from .guard import Guard
from .guard.draws import noting_seeds, shared_states
from .guard.guard import SMALL_BUDGET
from .guard.volatile import has_endless_source, is_volatile
from .guard.write_only import hiding
from .one_run import ListFunction, OnlyCounted, record
from .op_checks import guard_for_ops, watches_on_ways_to_ops
from .recorder import Trace, TraceStep
from .stand_ins import make_constants

_ITEMS_PER_STEP = 30  # comparing this many items is still quicker than recording one step
_EXTRA_RUNS = 10
_MOST_STEPS_FOR_EXTRA_RUNS = 2000
_NOT_REPLAYABLE = (
    "the function changes something that it reads, so it cannot be replayed. It may draw random "
    "numbers, or keep a count or a state from call to call: make those outside it, and pass them "
    "in as inputs"
)


class GuardedTrace(NamedTuple):
    """This is a trace, with the guards that tell whether its compiled code may be used again."""

    trace: Trace
    guard: Guard  # on all that the function and its ops can read
    op_guard: Guard  # on the ops alone. If this fails, even an equal trace must be compiled anew
    is_volatile: bool  # as with the clock in reach. Then each row must be run in eager mode

    def needs_new_trace(self) -> bool:
        """Say whether the function must be traced again before its next call."""
        if self.is_volatile:  # eager mode will see any change in the rest for itself
            return not self.guard.watches_hold()
        return not self.guard.holds()


def trace(
    f: ListFunction,
    point: Sequence[float],
    roots: Sequence[object],
    trained: Sequence[Value] = (),
    earlier: GuardedTrace | None = None,
    is_size_checked: bool = False,
) -> GuardedTrace:
    """Record `f` at a point. The guard watches `roots`, the user's functions that `f` calls.

    If the code that was compiled for `earlier` still serves, the result has that very `trace`.
    `is_size_checked` says that the caller has already counted the nodes of a run.
    """
    tracer = _Tracer(f, point, roots, trained)
    tracer.may_only_count = earlier is None and not is_size_checked
    try:
        guarded = tracer.trace() if earlier is None else tracer.trace_again(earlier)
    finally:
        for run in tracer.runs:
            make_constants(run.stand_ins)
    guarded.trace.value = tracer.runs[-1].value
    return guarded


class _Tracer:
    """This runs a function as often as it takes to know that one run can stand for all."""

    def __init__(
        self,
        f: ListFunction,
        point: Sequence[float],
        roots: Sequence[object],
        trained: Sequence[Value],
    ) -> None:
        self.f = f
        self.point = point
        self.roots = roots
        self.trained = trained
        self.runs: list[Trace] = []
        self.may_only_count = False  # in the next run

    def trace(self) -> GuardedTrace:
        """Trace the function for the first time."""
        try:
            guard = self.run_until_sure(earlier=None)
        except OnlyCounted:
            guard = None
        if guard is None:  # now that its size is known, start afresh
            guard = self.run_until_sure(earlier=None)
        return _guarded(guard, self.runs[-1])

    def trace_again(self, earlier: GuardedTrace) -> GuardedTrace:
        """Trace the function after something may have changed, and keep what still serves."""
        guard = self.run_under_old_guard(earlier)
        if guard is None:
            guard = self.run_until_sure(earlier)
        elif _can_reuse(earlier, self.runs[-1]):
            return earlier._replace(guard=guard)
        elif not guard.is_complete:
            # Something unknown has changed the trace. If that was a rare draw, the next runs will
            # differ again, and they must not hide this one.
            changed = self.runs[-1]
            guard = self.run_until_sure(earlier)
            if not _are_alike(self.runs[-1], changed):
                raise TraceError(_NOT_REPLAYABLE)
        guarded = _guarded(guard, self.runs[-1])
        if _can_reuse(earlier, guarded.trace):
            return guarded._replace(trace=earlier.trace)
        return guarded

    def run_under_old_guard(self, earlier: GuardedTrace) -> Guard | None:
        """Record one run, and return the earlier guard brought up to date, if that is possible."""
        has_same_roots = list(map(id, self.roots)) == list(map(id, earlier.guard.functions))
        if not has_same_roots or not earlier.op_guard.holds():
            return None
        guard = earlier.guard.with_new_numbers()
        if guard is not None and self.run(guard) and guard.watches_hold():
            return guard
        return None

    def run_until_sure(self, earlier: GuardedTrace | None) -> Guard:
        """Record runs until the last can be trusted, and return a new guard on the function."""
        # Most functions change nothing and are fully understood. One run is enough for those.
        budget = SMALL_BUDGET if earlier is None else _budget(earlier.trace)
        guard = Guard(*self.roots, budget=budget)
        changes_nothing = self.run(guard) and not guard.changes()
        first = self.runs[-1]
        is_confirmed = earlier is not None and _can_reuse(earlier, first)
        if changes_nothing and (guard.is_complete or is_confirmed):
            return guard

        # The first run may have filled a cache, which the second leaves alone.
        guard = Guard(*self.roots, budget=_budget(first))
        checksums = guard.checksums()
        self.run_like(first, guard)

        # What it still changes is harmless only if it never reads it, so run it with that hidden.
        if guard.changes():
            with hiding(guard.changed_places()):
                guard = Guard(*self.roots, budget=_budget(first))
            checksums = guard.checksums()
            self.run_like(first, guard)

        # Something unknown may toss a coin that we have no way to see.
        is_small = len(first.steps) <= _MOST_STEPS_FOR_EXTRA_RUNS
        if not guard.is_complete and earlier is None and is_small:
            for _ in range(_EXTRA_RUNS):
                self.run_like(first, guard)
        if guard.changes() or guard.checksums() != checksums:
            raise TraceError(_NOT_REPLAYABLE)
        return guard

    def run_like(self, first: Trace, guard: Guard) -> None:
        """Record another run, which must do the same as the first."""
        if not (self.run(guard) and _are_alike(self.runs[-1], first)):
            raise TraceError(_NOT_REPLAYABLE)

    def run(self, guard: Guard) -> bool:
        """Record a run. Return False if it drew random numbers, or read one of its own counts."""
        if has_endless_source(guard.found):
            raise TraceError(_NOT_REPLAYABLE)
        if self.trained:
            _refuse_to_read_optimizer(guard)
        hidden = self.gradients_to_hide(guard)
        may_only_count = self.may_only_count
        self.may_only_count = False
        states = shared_states()
        with hiding(guard.found.write_only) as covers, noting_seeds() as seeds:
            try:
                self.runs.append(record(self.f, self.point, hidden, may_only_count))
            except Exception:
                if not covers:
                    raise
                return False  # if the fault is the function's own, it will come again without them
        if seeds or any(cover.was_read for cover in covers):
            return False
        return shared_states() == states

    def gradients_to_hide(self, guard: Guard) -> list[Value]:
        """Return the Values whose `grad` the run may not read. Hiding takes time, so it is rare."""
        found = guard.found
        may_read_one = found.may_read("grad") or found.uses_reflection or not guard.is_complete
        if self.trained and may_read_one:
            return [*self.trained, *found.values]
        return []


def _guarded(function_guard: Guard, run: Trace) -> GuardedTrace:
    """Add the watches on a run's ops to the guard on its function."""
    op_guard = guard_for_ops(run, function_guard)
    guard = function_guard.for_trace(op_guard, watches_on_ways_to_ops(run))
    return GuardedTrace(run, guard, op_guard, is_volatile(guard.found, op_guard.found))


def _budget(run: Trace) -> int:
    """Return how many items of data we can compare in less time than another run would take."""
    return SMALL_BUDGET + _ITEMS_PER_STEP * len(run.steps) + len(run.weights)


def _refuse_to_read_optimizer(guard: Guard) -> None:
    is_named = any(map(guard.found.may_read, ("steps", "averages", "lr")))
    if is_named and any(isinstance(thing, Optimizer) for thing in guard.found.visited.values()):
        raise TraceError(
            "the model or the loss reads the optimizer's state, which training changes, and "
            "jit would freeze it: let a callback set what depends on it"
        )


# Comparing traces.


def _can_reuse(earlier: GuardedTrace, run: Trace) -> bool:
    """Say whether a run took the same steps as an earlier one, by ops that still mean the same."""
    return (
        _have_same_leaves_and_outputs(earlier.trace, run)
        and earlier.trace.steps == run.steps
        and earlier.trace.ops_used == run.ops_used
        and earlier.op_guard.holds()
    )


def _are_alike(a: Trace, b: Trace) -> bool:
    """Say whether two runs in a row did the same. A user's op may be made anew on each run."""
    if not _have_same_leaves_and_outputs(a, b):
        return False
    if a.steps != b.steps and list(map(_by_code, a.steps)) != list(map(_by_code, b.steps)):
        return False
    return list(a.samples.values()) == list(b.samples.values())


def _have_same_leaves_and_outputs(a: Trace, b: Trace) -> bool:
    if a.outputs != b.outputs or a.weights != b.weights or a.constants.keys() != b.constants.keys():
        return False
    # As text, NaN equals itself, and 0.0 differs from −0.0.
    return list(map(float.hex, a.constants.values())) == list(map(float.hex, b.constants.values()))


def _by_code(step: TraceStep) -> tuple[object, ...]:
    """Return the step with its op's name and code in place of the op itself."""
    kind, operands = step
    if isinstance(kind, Op):
        return kind.name, getattr(kind.forward, "__code__", None), operands
    return step
