"""This file finds other numbers for an exercise on a graph, for `Exercise.vary`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from .... import ops
from ....core.graph import all_nodes
from ....engine import Value
from ....sheet.graph_by_hand import copy_of
from .dice import SMALLEST_ANSWER, Dice

_ROUNDS = 2  # a round goes over all the leaves
_TRIES = 12  # for one leaf in one round
_LEAST_GAP = 0.05  # from a kink or a tie
_KINKED_AT_ZERO = (ops.relu, ops.leaky_relu, ops.absolute, ops.where, ops.step, ops.sign)
_COMPARING = (ops.maximum, ops.minimum, ops.largest, ops.wins, ops.equals)


class _GraphOutcome(NamedTuple):
    """This is how the two passes go on some numbers. A variant must go as the original does.

    The numbers are rounded, since the last bit of an exp or a log differs between machines.
    """

    branches: list[list[bool]]  # the way that each op with a kink has gone
    gaps: list[float]  # how far those ops are from going another way
    sizes: list[float]  # of the values and the gradients


def varied_graph(output: Value, seed: str, decimals: int) -> Value:
    """Return a copy of the graph, with each given moved by up to half of itself.

    The leaves change one at a time, and a change stays only if the exercise is still the same one.
    So a leaf that cannot change, such as an index, keeps its number. Constants keep theirs too.
    """
    original = copy_of(output, {})
    wanted = _outcome_of(original)
    leaves = [node for node in all_nodes(original) if node.op is None and not node.is_constant]
    numbers = {leaf: leaf.data for leaf in leaves}
    dice = Dice(seed)
    for leaf in leaves * _ROUNDS:
        options = _numbers_near(leaf.data)
        for _ in range(_TRIES):
            number = dice.pick(options)
            # Between two equal givens, nobody could tell which one a student has used.
            if any(abs(number) == abs(numbers[other]) for other in leaves if other is not leaf):
                continue
            if _goes_the_same_way(original, numbers | {leaf: number}, wanted, decimals):
                numbers[leaf] = number
                break
    if all(numbers[leaf] == leaf.data for leaf in leaves):
        raise ValueError(
            "no other numbers were found for this graph: a variant needs a given that can change "
            "without breaking a tie, crossing a kink or leaving an op's domain"
        )
    return copy_of(original, numbers)


def _numbers_near(x: float) -> list[float]:
    """Return short numbers of the same sign, but not ±1, which would hide whether it was used.

    >>> _numbers_near(-1.0)
    [-0.5, -0.6, -0.7, -0.8, -0.9, -1.1, -1.2, -1.3, -1.4, -1.5]
    """
    if x == 0:
        return [tenths / 10 for tenths in range(-9, 10) if abs(tenths) > 1]
    # Working in decimal digits keeps the numbers short. 0.234 is about 23e-2: try 12e-2 to 34e-2.
    mantissa, exponent = f"{abs(x):.1e}".split("e")
    two_digits = int(mantissa.replace(".", ""))
    nearby = range((two_digits + 1) // 2, two_digits * 3 // 2 + 1)
    sizes = [float(f"{digits}e{int(exponent) - 1}") for digits in nearby]
    return [math.copysign(size, x) for size in sizes if size not in (1, abs(x))]


def _goes_the_same_way(
    original: Value, numbers: Mapping[Value, float], wanted: _GraphOutcome, decimals: int
) -> bool:
    """Say whether these numbers take the same branches, with no answer too small or too large."""
    try:
        found = _outcome_of(copy_of(original, numbers))
    except Exception:  # they are outside an op's domain, and a user's op may say so in any way
        return False
    if found.branches != wanted.branches:
        return False

    # A variant may always be as awkward as the original is.
    if any(gap < min(old_gap, _LEAST_GAP) for gap, old_gap in zip(found.gaps, wanted.gaps)):
        return False
    largest_writable = 10 ** (13 - decimals)
    for size, old_size in zip(found.sizes, wanted.sizes):
        smallest = min(old_size, SMALLEST_ANSWER / 10**decimals)
        largest = max(100, old_size, min(10 * old_size, largest_writable))
        if not smallest <= size <= largest:
            return False
    return True


def _outcome_of(output: Value) -> _GraphOutcome:
    """Run the backward pass, and note how it goes. The graph must be a fresh copy."""
    output.backward()
    outcome = _GraphOutcome(branches=[], gaps=[], sizes=[])
    for node in all_nodes(output):
        if not node.is_constant:
            outcome.sizes.extend([round(abs(node.data), 9), round(abs(node.grad), 9)])
        inputs = [round(source.data, 9) for source in node.inputs]
        if node.op in _KINKED_AT_ZERO:
            outcome.branches.append([inputs[0] > 0, inputs[0] < 0])
            outcome.gaps.append(abs(inputs[0]))
        elif node.op in _COMPARING and len(inputs) > 1:
            *_, second_largest, largest = sorted(inputs)
            outcome.branches.append([x == largest for x in inputs])
            outcome.gaps.append(round(largest - second_largest, 9))
        elif node.op is not None and node.op.selects:
            outcome.branches.append([slope == 0 for slope in node.slopes])
    return outcome
