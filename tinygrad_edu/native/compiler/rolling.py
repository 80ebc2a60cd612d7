"""Finding the repeats in a list of nodes, such as a layer's units or a simulation's steps.

A repeat is compiled once and run as a loop, so a large graph needs little machine code.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import get_args

from ... import ops
from .graph import Kind, Node, Special
from .symbols import IN_MATH, PRIMITIVES

_LONGEST_PERIOD, _PERIODS_TRIED = 3000, 12
_LEAST_ROLLED, _MOST_IN_A_PIECE = 12, 500  # in instructions. Compiling is superlinear in a piece


@functools.cache
def cost(kind: Kind) -> int:
    """Roughly the instructions that a node takes: 25 for a series, and 3 for a choice."""
    if isinstance(kind, str):
        return 1 if kind in ("alias", "check", "select") else 3
    if kind in PRIMITIVES:
        return 25 if kind in IN_MATH and kind is not ops.absolute else 1
    return 3 if kind.selects else 25


_KINDS: list[Kind] = [*ops.TABLE.values(), *get_args(Special)]
_CODES = {kind: code for code, kind in enumerate(_KINDS)}
_COSTS = bytes(map(cost, _KINDS)).ljust(256)


def rolled(nodes: Sequence[Node]) -> Iterator[list[Sequence[Node]]]:
    """The nodes in order, as runs of pieces. The pieces of one run have the same ops."""
    for start, period, count in runs_in(bytes([_CODES[node.kind] for node in nodes]), _COSTS):
        yield [nodes[at : at + period] for at in range(start, start + count * period, period)]


@functools.lru_cache(maxsize=64)  # each position of a convolution asks the same
def runs_in(codes: bytes, cost_of_code: bytes) -> list[tuple[int, int, int]]:
    """The codes as runs, one after another. Each run has a start, a period and a count."""
    runs, costs = [], codes.translate(cost_of_code)
    at = loose = spent = 0
    while at < len(codes):
        period, count = _longest_repeat(codes, at)
        is_worth_it = count > 2 and count * sum(costs[at : at + period]) >= _LEAST_ROLLED
        if loose < at and (is_worth_it or spent > _MOST_IN_A_PIECE):
            runs.append((loose, at - loose, 1))
            loose, spent = at, 0
        if is_worth_it:
            runs.append((at, period, count))
            at = loose = at + period * count
        else:
            at, spent = at + 1, spent + costs[at]
    return runs + [(loose, at - loose, 1)] * (loose < at)


def _longest_repeat(codes: bytes, at: int) -> tuple[int, int]:
    """The period and the count that cover the most from here."""
    best = (1, 1)
    for length in (3, 24):  # a short mark finds short periods, and a long one is seldom misled
        mark, found = codes[at : at + length], at
        for _ in range(_PERIODS_TRIED):
            found = codes.find(mark, found + 1, at + _LONGEST_PERIOD)
            if found < 0:
                break
            period, piece, count = found - at, codes[at:found], 1
            if period % best[0] == 0 and period < best[0] * best[1]:
                continue  # a multiple covers no more
            while codes.startswith(piece, at + count * period):
                count += 1
            if count > 2 and period * count > best[0] * best[1]:
                best = period, count
    return best
