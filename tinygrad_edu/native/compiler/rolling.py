"""Loop rerolling finds the repeats in straight-line code, such as a layer's units.

    sub  mul tanh  mul tanh  mul tanh  mul tanh  add     →     sub, 4 × (mul tanh), add

A repeat is compiled once and run as a loop, so a large graph needs little machine code. The search
works on a string with one byte for each op, because Python searches strings quickly.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from ... import ops
from .graph import Kind, Node, Special
from .symbols import IN_MATH, PRIMITIVES

_LONGEST_PERIOD = 3000
_PERIODS_TRIED = 12
_FEWEST_TIMES = 3
_LEAST_COST_OF_A_LOOP = 12  # a repeat of fewer instructions in all is not worth a loop
_MOST_COST_OF_A_BLOCK = 500  # LLVM's time grows faster than the length of a block

BasicBlock = Sequence[Node]  # these nodes run one after another, with no branch


class Repeat(NamedTuple):
    """From `start` on, the same `period` ops come so many `times`, which may be just once."""

    start: int
    period: int
    times: int


@functools.cache
def cost(kind: Kind) -> int:
    """Return roughly how many instructions a node takes."""
    if isinstance(kind, str):
        return 1 if kind in ("alias", "check", "select") else 3
    if kind is ops.absolute or (kind in PRIMITIVES and kind not in IN_MATH):  # as for + and *
        return 1
    if kind.selects:  # it compares and chooses, as relu does
        return 3
    return 25  # it sums a series, as exp does


_KINDS: list[Kind] = [*ops.BUILT_IN.values(), *get_args(Special)]
_CODE_OF_KIND = {kind: code for code, kind in enumerate(_KINDS)}
_COST_OF_CODE = bytes(map(cost, _KINDS)).ljust(256)


def rolled(nodes: Sequence[Node]) -> Iterator[list[BasicBlock]]:
    """Cut the nodes into blocks. Yield those in order, in lists that have the same ops."""
    codes = bytes([_CODE_OF_KIND[node.kind] for node in nodes])
    for start, period, times in find_repeats(codes, _COST_OF_CODE):
        yield [nodes[i : i + period] for i in range(start, start + times * period, period)]


@functools.lru_cache(maxsize=64)  # each position of a convolution asks the same
def find_repeats(codes: bytes, cost_of_code: bytes) -> list[Repeat]:
    """Cut the codes into repeats, greedily from the left. What does not repeat comes once."""
    costs = codes.translate(cost_of_code)
    repeats = []
    # The codes from `pending` until `position` have been passed over, and belong to no repeat yet.
    position = pending = pending_cost = 0
    while position < len(codes):
        period, times = _longest_repeat(codes, position)
        is_loop = (
            times >= _FEWEST_TIMES
            and times * sum(costs[position : position + period]) >= _LEAST_COST_OF_A_LOOP
        )
        if pending < position and (is_loop or pending_cost > _MOST_COST_OF_A_BLOCK):
            repeats.append(Repeat(pending, position - pending, 1))
            pending = position
            pending_cost = 0
        if is_loop:
            repeats.append(Repeat(position, period, times))
            position += period * times
            pending = position
        else:
            pending_cost += costs[position]
            position += 1
    if pending < position:
        repeats.append(Repeat(pending, position - pending, 1))
    return repeats


def _longest_repeat(codes: bytes, start: int) -> tuple[int, int]:
    """Return the period and the times of the repeat that covers the most codes from `start`.

    Wherever the first few codes occur again, a second period may begin.
    """
    best_period = best_times = 1
    for length in (3, 24):  # a short prefix finds short periods, and a long one seldom misleads
        prefix = codes[start : start + length]
        found = start
        for _ in range(_PERIODS_TRIED):
            found = codes.find(prefix, found + 1, start + _LONGEST_PERIOD)
            if found < 0:
                break
            period = found - start
            covered = best_period * best_times
            if period % best_period == 0 and period < covered:
                continue  # a multiple of the best period covers no more
            body = codes[start:found]
            times = 1
            while codes.startswith(body, start + times * period):
                times += 1
            if times >= _FEWEST_TIMES and period * times > covered:
                best_period, best_times = period, times
    return best_period, best_times
