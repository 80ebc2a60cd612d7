"""Finding the long loops in a trace, such as a simulation's steps.

A loop whose turns hand numbers on to the next becomes one node, a `Scan`. Its body is then lowered,
differentiated and scheduled once, and not once for each turn.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..recorder import CONSTANT, INPUT, Trace
from .layout import Places
from .rolling import runs_in

_FEWEST_TURNS = 64  # a shorter loop costs little as single nodes, and may be simplified further
_ONE_EACH = bytes([1] * 256)  # the cost of each code
_MOST_TURNS_BACK = 8  # as for xₙ₋₂ in Verlet's method


class Operand(NamedTuple):
    """One operand of a loop's body, which is found in one of two ways.

    If it is computed in the loop, `position` counts the steps from the start of the turn, and is
    below 0 for an earlier turn. Else `steps` has its step for each turn, or one step for all.
    """

    position: int | None
    steps: list[int]


class Repeat(NamedTuple):
    """A loop. `steps[turn][position]` is a step of the trace, and `before` has those before."""

    steps: Places
    before: Places
    operands: list[list[Operand]]  # for each position
    used_later: list[int]  # the positions whose numbers are needed after the loop


def repeats(trace: Trace, taken: set[int]) -> Iterator[Repeat]:
    """The loops of built-in ops that have none of the `taken` steps in them."""
    if len(trace.steps) < _FEWEST_TURNS:
        return
    steps = trace.steps
    computed = [
        i for i, (kind, _) in enumerate(steps) if kind is not CONSTANT and kind is not INPUT
    ]
    shapes: dict[object, int] = {}  # steps that have the same op and as many operands look alike
    looks = [None if i in taken else (steps[i][0], len(steps[i][1])) for i in computed]
    codes = bytes([min(shapes.setdefault(look, len(shapes)), 255) for look in looks])
    runs = [run for run in runs_in(codes, _ONE_EACH) if run[2] >= _FEWEST_TURNS]
    if not runs:
        return
    order, last_user = np.array(computed), None
    rank = np.full(len(steps) + len(trace.weights), -(2**40))  # a weight's step counts from the end
    rank[order] = np.arange(len(order))
    for start, period, count in runs:
        body = looks[start : start + period]
        if 255 in codes[start : start + period] or not all(map(_is_plain, body)):
            continue
        rows = [steps[i][1] for i in computed[start : start + period * count]]
        table = np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(count, -1)
        positions = rank[table] - (start + period * np.arange(count))[:, None]
        is_outside = rank[table] < start
        for first, last in _regular_turns(positions, is_outside, period):
            last_user = _last_users(trace, computed) if last_user is None else last_user
            own = order[start + first * period : start + last * period].reshape(-1, period)
            columns = map(
                _operand, *(part[first:last].T for part in (table, positions, is_outside))
            )
            operands = [list(itertools.islice(columns, len(row))) for row in rows[:period]]
            used_later = np.flatnonzero((last_user[own] > own[-1, -1]).any(axis=0)).tolist()
            yield Repeat(own, order[: start + first * period], operands, used_later)


def _is_plain(look: tuple[object, int] | None) -> bool:
    return look is not None and getattr(look[0], "is_built_in", True)  # a detach has no op


def _regular_turns(
    positions: Places, is_outside: NDArray[np.bool_], period: int
) -> Iterator[tuple[int, int]]:
    """Each long stretch of turns that are wired alike, and that hand something on."""
    wiring = np.where(is_outside, period, positions)
    changes = 1 + np.flatnonzero((wiring[1:] != wiring[:-1]).any(axis=1))
    for first, last in itertools.pairwise([0, *changes.tolist(), len(wiring)]):
        if last - first >= _FEWEST_TURNS and -_MOST_TURNS_BACK * period <= wiring[first].min() < 0:
            # The turns at either end often have other constants, or belong half to other code.
            yield first + 1, last - 1


def _operand(steps: Places, positions: Places, is_outside: NDArray[np.bool_]) -> Operand:
    if not is_outside[0]:
        return Operand(int(positions[0]), [])
    return Operand(None, steps[:1].tolist() if (steps == steps[0]).all() else steps.tolist())


def _last_users(trace: Trace, computed: list[int]) -> Places:
    """For each step, the last that uses it. An output is used after them all."""
    operands = [trace.steps[i][1] for i in computed]
    used = np.fromiter(itertools.chain.from_iterable(operands), np.int64)
    last = np.zeros(len(trace.steps) + len(trace.weights), np.int64)
    np.maximum.at(last, used, np.repeat(computed, list(map(len, operands))))
    last[trace.outputs] = len(trace.steps)
    return last
