"""This pass finds the dense layers in a trace. Compilers call that idiom recognition.

    a = w0·x0 + w1·x1 + b0                a layer with the inputs x0 and x1, and two units:
    c = dot([w2, w3], [x0, x1])     →         a has the weights w0 and w1, and the other term b0
                                              c has the weights w2 and w3

A dense layer is several sums of weight × input over the same inputs, however they were written.
Look-ups such as `take([w0, w1], i)` count too: their inputs are the one-hot code of i.

A trace names each number by its step. A weight's step is negative, and any other's is not.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ... import ops
from ..recorder import CONSTANT, INPUT, Trace

_FEWEST_WEIGHTS = 20  # below this, single multiplications are quicker than a matrix product
_SUMS = (ops.add, ops.total)
_PRODUCTS = (ops.mul, ops.dot)


@dataclass(slots=True)
class Unit:
    """A unit is a step whose number is Σ weights·inputs + Σ other_terms."""

    step: int
    weights: list[int] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    other_terms: list[tuple[int, ...]] = field(default_factory=list)  # each is a product of steps
    absorbed: list[int] = field(default_factory=list)  # the steps that only this sum needed


class DenseLayer(NamedTuple):
    """These units all have the same inputs."""

    units: list[Unit]
    lookup: int | None = None  # if there is such a step, its one-hot code serves as the inputs

    @property
    def weight_count(self) -> int:
        """How many weights its matrix has."""
        return len(self.units) * len(self.units[0].weights)


def find_dense_layers(trace: Trace) -> list[DenseLayer]:
    """Return the layers that are large enough to be worth a matrix product."""
    if len(trace.weights) < _FEWEST_WEIGHTS:
        return []
    computed = computed_steps(trace)
    uses = _count_uses(trace, computed)
    layers: dict[object, DenseLayer] = {}  # by what their units have in common
    absorbed: set[int] = set()
    for step in reversed(computed):  # a sum is met before its own terms
        kind, operands = trace.steps[step]
        if kind is ops.take and _looks_up_a_weight(trace, operands):
            *weights, index = operands
            layer = layers.setdefault(("take", len(weights), index), DenseLayer([], index))
            layer.units.append(Unit(step, weights))
        elif (kind in _SUMS or kind is ops.dot) and step not in absorbed:
            unit = _as_unit(trace, step, uses)
            absorbed.update(unit.absorbed)
            if len(unit.inputs) > 1:
                layers.setdefault(tuple(unit.inputs), DenseLayer([])).units.append(unit)
    for layer in layers.values():
        layer.units.reverse()
    return [layer for layer in layers.values() if layer.weight_count >= _FEWEST_WEIGHTS]


def computed_steps(trace: Trace) -> list[int]:
    """Return the steps that are neither inputs nor constants."""
    return [
        step
        for step, (kind, _) in enumerate(trace.steps)
        if kind is not INPUT and kind is not CONSTANT
    ]


def _count_uses(trace: Trace, computed: list[int]) -> Counter[int]:
    """Count the uses of each step. Only one use or more than one is told apart reliably."""
    # Without its weights, each unit of a layer has the same operands. So they are counted as a
    # whole, which is far quicker than one by one.
    operand_lists: Counter[tuple[int, ...]] = Counter()
    for step in computed:
        kind, operands = trace.steps[step]
        half = len(operands) // 2
        if kind is ops.dot and max(operands[:half], default=0) < 0:
            operands = operands[half:]
        operand_lists[operands] += 1
    uses = Counter(trace.outputs)
    for operands, count in operand_lists.items():
        uses.update(operands * min(count, 2))
    return uses


def _looks_up_a_weight(trace: Trace, operands: tuple[int, ...]) -> bool:
    """Say whether a `take` chooses among several weights, by an index that varies."""
    *choices, index = operands
    are_weights = len(choices) > 1 and max(choices) < 0
    return are_weights and index >= 0 and index not in trace.constants


def _as_unit(trace: Trace, step: int, uses: Counter[int]) -> Unit:
    """Open a sum up into its terms, through all the sums and products that nothing else uses."""
    unit = Unit(step)
    pending = [step]
    while pending:
        term = pending.pop()
        is_shared = term != step and uses[term] > 1
        if term < 0 or is_shared:
            unit.other_terms.append((term,))
            continue
        kind, operands = trace.steps[term]
        if kind in _SUMS and operands:
            pending += reversed(operands)
        elif kind in _PRODUCTS and operands:
            _add_products(unit, trace, operands)
        else:
            unit.other_terms.append((term,))
            continue
        if term != step:
            unit.absorbed.append(term)
    return unit


def _add_products(unit: Unit, trace: Trace, operands: tuple[int, ...]) -> None:
    """Add the terms of a `dot` or a `mul`, whose first half of operands multiplies the second."""
    half = len(operands) // 2
    left, right = operands[:half], operands[half:]
    if trace.constants.get(right[-1]) == 1.0:  # a bias is a weight times 1
        unit.other_terms.append((left[-1],))
        left, right = left[:-1], right[:-1]
    if left and max(left) < 0 <= min(right):  # usually, all the weights are on the left
        unit.weights += left
        unit.inputs += right
        return
    for a, b in zip(left, right):
        if a < 0 <= b:
            unit.weights.append(a)
            unit.inputs.append(b)
        elif b < 0 <= a:
            unit.weights.append(b)
            unit.inputs.append(a)
        else:
            unit.other_terms.append((a, b))
