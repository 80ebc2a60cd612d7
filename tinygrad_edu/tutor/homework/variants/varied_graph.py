"""Other numbers for an exercise on a graph, drawn from a seed.

Teachers mark with the variants that they handed out, perhaps with another release. So nothing here
may change what a seed gives, and the table of mistakes has no say in it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from .... import ops
from ....core.graph import all_nodes
from ....engine import Value
from ....sheet.graph_by_hand import copy_of
from .random_network import Dice

_ROUNDS, _TRIES = 2, 12  # over all the leaves, and for one leaf in one round
_SMALLEST = 4  # in units of the last decimal: an answer that is not 0
_CLEAR_OF_A_KINK = 0.05
_KINKED_AT_ZERO = (ops.relu, ops.leaky_relu, ops.absolute, ops.where, ops.step, ops.sign)
_COMPARING = (ops.maximum, ops.minimum, ops.largest, ops.wins, ops.equals)


class _Profile(NamedTuple):
    """What a variant has in common with the original.

    The numbers are rounded, since the last bit of an exp or a log differs between machines.
    """

    branches: list[object]  # the way that each op with a kink has gone
    gaps: list[float]  # how far each of those is from going another way
    sizes: list[float]  # of the values and the gradients


def varied(value: Value, seed: str, decimals: int) -> Value:
    """A copy of the graph, with each given moved by up to half of itself. Constants are kept.

    The leaves change one at a time, and a change stays only if the exercise is still the same one.
    So a leaf that cannot change, such as an index, keeps its number.
    """
    original, dice = copy_of(value, {}), Dice(seed)
    leaves = [node for node in all_nodes(original) if node.op is None and not node.is_constant]
    wanted, numbers = _profile(original), {leaf: leaf.data for leaf in leaves}
    for leaf in leaves * _ROUNDS:
        options = _numbers_near(leaf.data)
        for _ in range(_TRIES):
            number = dice.pick(options)
            # Between two equal givens, nobody could tell which one a learner has used.
            if any(abs(number) == abs(numbers[other]) for other in leaves if other is not leaf):
                continue
            if _suits(original, {**numbers, leaf: number}, wanted, decimals):
                numbers[leaf] = number
                break
    if all(numbers[leaf] == leaf.data for leaf in leaves):
        raise ValueError(
            "no other numbers were found for this graph: a variant needs a given that can change "
            "without breaking a tie, crossing a kink or leaving an op's domain"
        )
    return copy_of(original, numbers)


def _numbers_near(x: float) -> list[float]:
    """Short numbers of the same sign. A factor of 1 would hide whether it was used.

    >>> _numbers_near(-1.0)
    [-0.5, -0.6, -0.7, -0.8, -0.9, -1.1, -1.2, -1.3, -1.4, -1.5]
    """
    if x == 0:
        return [tenths / 10 for tenths in range(-9, 10) if abs(tenths) > 1]
    mantissa, exponent = f"{abs(x):.1e}".split("e")
    digits = int(mantissa.replace(".", ""))
    near = range((digits + 1) // 2, digits * 3 // 2 + 1)
    sizes = [float(f"{each}e{int(exponent) - 1}") for each in near]
    return [math.copysign(size, x) for size in sizes if size not in (1, abs(x))]


def _suits(original: Value, numbers: dict[Value, float], wanted: _Profile, decimals: int) -> bool:
    """Whether it goes the same way at each kink, and no answer has vanished or become unwieldy."""
    try:
        found = _profile(copy_of(original, numbers))
    except Exception:  # outside an op's domain. A user's op may say so in any way
        return False
    if found.branches != wanted.branches:
        return False
    if any(gap < min(old, _CLEAR_OF_A_KINK) for gap, old in zip(found.gaps, wanted.gaps)):
        return False
    smallest, largest = _SMALLEST / 10**decimals, 10 ** (13 - decimals)
    return all(
        min(old, smallest) <= size <= max(100, old, min(10 * old, largest))
        for size, old in zip(found.sizes, wanted.sizes)
    )


def _profile(output: Value) -> _Profile:
    """This sets the gradients, so the graph must be a fresh copy."""
    output.backward()
    profile = _Profile([], [], [])
    for node in all_nodes(output):
        if not node.is_constant:
            profile.sizes.extend(round(abs(x), 9) for x in (node.data, node.grad))
        inputs = [round(source.data, 9) for source in node.inputs]
        if node.op in _KINKED_AT_ZERO:
            profile.branches.append((inputs[0] > 0, inputs[0] < 0))
            profile.gaps.append(abs(inputs[0]))
        elif node.op in _COMPARING and len(inputs) > 1:
            *_, second, first = sorted(inputs)
            profile.branches.append([x == first for x in inputs])
            profile.gaps.append(round(first - second, 9))
        elif node.op is not None and node.op.selects:
            profile.branches.append([slope == 0 for slope in node.slopes])
    return profile
