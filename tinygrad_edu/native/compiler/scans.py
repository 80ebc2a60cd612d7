"""This pass finds the long loops in a trace, such as a simulation's steps (loop rerolling).

    v0 = mul x0 x1;  v1 = sin v0               y = x0
    v2 = mul v1 x1;  v3 = sin v2       →       repeat 500 times:
    … and 498 more such lines                      y = sin(y · x1)

A trace has every Python loop unrolled. A loop that carries numbers from one iteration to the next
becomes a `Scan`, whose body is then lowered, differentiated and scheduled just once.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ... import ops
from ...support.tables import Index, Mask
from ..recorder import Trace
from .dense_layers import computed_steps
from .rolling import Repeat, find_repeats

_FEWEST_ITERATIONS = 64  # a shorter loop costs little unrolled, and may be simplified further
_MOST_ITERATIONS_BACK = 8  # Verlet's method, for one, reads xₙ₋₂
_LAST_CODE = 255  # a code is one byte, so all further kinds of step share this one
_EQUAL_COSTS = bytes([1] * 256)
_LONG_AGO = -(2**40)


class InnerOperand(NamedTuple):
    """This operand is computed in the loop."""

    position: int  # in steps from the start of this iteration: below 0, it is in an earlier one


class OuterOperand(NamedTuple):
    """This operand is there before the loop starts."""

    steps: list[int]  # one for each iteration, or just one if they all read the same


class TracedLoop(NamedTuple):
    """This is a stretch of a trace that does the same again and again."""

    steps: Index  # (iterations, positions in the body)
    steps_before: Index  # all the computed steps before it, so that position −1 is the last one
    operands: list[list[InnerOperand | OuterOperand]]  # for each position
    used_later: list[int]  # the positions whose numbers are read after the loop


def find_loops(trace: Trace, excluded: set[int]) -> list[TracedLoop]:
    """Return the long loops that have only built-in ops, and none of the `excluded` steps."""
    if len(trace.steps) < _FEWEST_ITERATIONS:
        return []
    computed = computed_steps(trace)
    codes, barred_codes = _encoded(trace, computed, excluded)
    repeats = [
        repeat
        for repeat in find_repeats(codes, _EQUAL_COSTS)
        if repeat.times >= _FEWEST_ITERATIONS
        and barred_codes.isdisjoint(codes[repeat.start : repeat.start + repeat.period])
    ]
    if not repeats:
        return []
    finder = _LoopFinder(trace, computed)
    return [loop for repeat in repeats for loop in finder.loops_in(repeat)]


def _encoded(trace: Trace, computed: list[int], excluded: set[int]) -> tuple[bytes, set[int]]:
    """Return a byte for each computed step, and the bytes that may not be part of a loop.

    Two steps get the same byte if they have the same op, and as many operands.
    """
    codes = bytearray()
    code_of: dict[tuple[object, int], int] = {}
    barred_codes = {_LAST_CODE}
    for step in computed:
        kind, operands = trace.steps[step]
        signature = (None, 0) if step in excluded else (kind, len(operands))
        if signature not in code_of:
            code_of[signature] = min(len(code_of), _LAST_CODE)
            if step in excluded or (isinstance(kind, ops.Op) and not kind.is_built_in):
                barred_codes.add(code_of[signature])
        codes.append(code_of[signature])
    return bytes(codes), barred_codes


class _LoopFinder:
    """The same ops in the same order are not yet a loop. This looks at their operands too."""

    def __init__(self, trace: Trace, computed: list[int]) -> None:
        self.trace = trace
        self.computed = np.array(computed)
        self.operands: list[tuple[int, ...]] = [trace.steps[step][1] for step in computed]
        # A step's rank is its position among the computed steps. The array has room at its end
        # for the weights, whose steps are negative.
        self.rank = np.full(len(trace.steps) + len(trace.weights), _LONG_AGO)
        self.rank[self.computed] = np.arange(len(computed))

    def loops_in(self, repeat: Repeat) -> Iterator[TracedLoop]:
        """Yield each long stretch of a repeat whose iterations all find their operands alike."""
        start, period, times = repeat
        operands = self.operands[start : start + period * times]
        # These three have a row for each iteration, and a column for each operand in the body.
        steps = _flattened(operands).reshape(times, -1)
        is_outer = self.rank[steps] < start
        positions = self.rank[steps] - (start + period * np.arange(times))[:, np.newaxis]

        for stretch in _regular_stretches(positions, is_outer, period):
            columns = map(_operand, steps[stretch].T, positions[stretch].T, is_outer[stretch].T)
            body = [list(itertools.islice(columns, len(each))) for each in operands[:period]]
            first, end = start + stretch.start * period, start + stretch.stop * period
            own_steps = self.computed[first:end].reshape(-1, period)
            is_used_later = self.last_uses[own_steps] > own_steps[-1, -1]
            used_later = np.flatnonzero(is_used_later.any(axis=0)).tolist()
            yield TracedLoop(own_steps, self.computed[:first], body, used_later)

    @functools.cached_property
    def last_uses(self) -> Index:
        """The last step that uses each step. An output counts as used after them all."""
        users = np.repeat(self.computed, list(map(len, self.operands)))
        last = np.zeros(len(self.rank), np.int64)
        np.maximum.at(last, _flattened(self.operands), users)
        last[self.trace.outputs] = len(self.trace.steps)
        return last


def _regular_stretches(positions: Index, is_outer: Mask, period: int) -> Iterator[slice]:
    """Yield each long stretch of iterations that are wired alike, and that carry a number on."""
    wiring = np.where(is_outer, period, positions)  # no inner operand has the position `period`
    changes = 1 + np.flatnonzero((wiring[1:] != wiring[:-1]).any(axis=1))
    for first, end in itertools.pairwise([0, *changes.tolist(), len(wiring)]):
        if end - first < _FEWEST_ITERATIONS:
            continue
        farthest_back = wiring[first].min()
        if -_MOST_ITERATIONS_BACK * period <= farthest_back < 0:
            # The iterations at either end often have other constants, or are half other code.
            yield slice(first + 1, end - 1)


def _operand(steps: Index, positions: Index, is_outer: Mask) -> InnerOperand | OuterOperand:
    """Describe one operand of a loop's body. Each array has an entry for each iteration."""
    if not is_outer[0]:
        return InnerOperand(int(positions[0]))
    if (steps == steps[0]).all():
        return OuterOperand([int(steps[0])])
    return OuterOperand(steps.tolist())


def _flattened(operands: list[tuple[int, ...]]) -> Index:
    return np.fromiter(itertools.chain.from_iterable(operands), np.int64)
