"""This finds the units in the graph of a forward pass. wiring.py then groups them into layers.

A unit is an activation on a weighted sum, however that sum was written. For example,
`(w1 * x1 + w2 * x2 + b).tanh()` is five nodes, and one unit: it has the weights w1 and w2, the
sources x1 and x2, and the bias b. A plain sum is a linear unit with fixed weights, and a pool is a
unit that selects.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import ops
from ..core.probabilities import is_softmax, terms_of_sum
from ..engine import Value, topological_order
from ..nn.module import Module
from .transfers import ACTIVATIONS, LINEAR, SOFTMAX, Transfer

Source = Value | float  # a connection starts at a node or at a constant

_TRANSFERS = {ops.TABLE[name]: f for name, f in ACTIVATIONS.items() if name in ops.TABLE}
_POOLS = {ops.largest: "first", ops.maximum: "even"}  # each op, and how it settles a tie
_PRODUCTS = {ops.mul, ops.dot}
_SUM_PARTS = {ops.add, ops.sub, ops.neg, ops.total, ops.mean, ops.identity, ops.div, *_PRODUCTS}


class NoClosedFormError(ValueError):
    """The model has an op that the delta rules have no place for."""


class Parameters:
    """These are a model's parameters, in the order of their places.

    `place` gives each one's place, and `keys` the places of each array of `state_dict`.
    """

    def __init__(self, model: Module) -> None:
        arrays = model.weight_arrays()
        named = [value for _, values in arrays.values() for value in values]
        self.values = list(dict.fromkeys([*named, *model.parameters()]))
        self.place = {value: place for place, value in enumerate(self.values)}
        self.keys = {
            key: np.array([self.place[value] for value in values]).reshape(shape)
            for key, (shape, values) in arrays.items()
        }
        # A layer's weight is no bias, even where its input is the constant 1, as in a one-hot code.
        self.may_be_bias = set(self.values)
        for key, (_, values) in arrays.items():
            if key.endswith("weight"):
                self.may_be_bias.difference_update(values)


@dataclass(eq=False)
class Unit:
    """This is one unit: out = f(Σ weight·source + bias). Weights are given by their places."""

    net: Value | None  # the node whose gradient is −δ, if the graph has one
    birth: int  # units are put in the order in which the model made them
    f: Transfer = LINEAR
    pool: str = ""
    weights: list[int] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    bias: int | None = None
    denominator: Value | None = None  # for softmax: the sum that the whole layer is divided by

    def source_keys(self) -> tuple[Hashable, ...]:
        """Return the sources in a form that can be compared with another unit's."""
        return tuple(map(key_of, self.sources))


def key_of(source: Source) -> Hashable:
    """Return a key for a dict. The node itself would not do: it equals its own float."""
    return (id(source),) if isinstance(source, Value) else source


class _Term(NamedTuple):
    """This is one term of a sum: a fixed `factor` times a `node`."""

    factor: float
    node: Value


class UnitFinder:
    """It walks down from the `outputs` to the `inputs`, and finds every unit on the way.

    Afterwards, `unit_of` has the unit whose out each node is, and `units` has them all. `fixed`
    has the place of each fixed weight, `biases` has the places of the parameters that served as
    biases, and `constants` has the nodes whose numbers were taken into the wiring.
    """

    def __init__(
        self,
        outputs: list[Value],
        inputs: Collection[Value],
        parameters: Parameters,
        detached: set[Value],
    ) -> None:
        self._inputs = set(inputs)
        self._place = parameters.place
        self._may_be_bias = parameters.may_be_bias
        self._detached = detached

        nodes = topological_order(*outputs)
        self._uses = Counter(outputs)
        self._uses.update(source for node in nodes for source in node.inputs)
        self._learned = _with_descendants(set(self._place), nodes)  # these depend on a parameter
        self._variable = _with_descendants({*self._place, *inputs}, nodes)  # or on an input

        self.unit_of: dict[Value, Unit] = {}
        self.units: list[Unit] = []
        self.fixed: dict[float, int] = {}
        self.biases: set[int] = set()
        self.constants: list[Value] = []
        self._read_by_weights: set[int] = set()  # parameters that are inputs, as in an embedding
        self._softmax_units: dict[Value, dict[Value, Unit]] = {}  # by denominator and numerator

        pending = list(outputs)
        for node in pending:  # the list grows as we go: no recursion
            if node not in self.unit_of:
                unit = self.unit_of[node] = self._unit_at(node)
                pending += [
                    x for x in unit.sources if isinstance(x, Value) and x not in self._inputs
                ]
        self.biases -= self._read_by_weights
        # This is checked last, since an op that has no rule is the better cause to name.
        if not detached.isdisjoint(self.constants):
            raise _no_rule_for("detach")

    def _unit_at(self, node: Value) -> Unit:
        """Return the unit whose out is this node."""
        if self._is_known_softmax(node) or is_softmax(node):
            numerator, denominator = node.inputs
            if denominator not in self._softmax_units:
                self._add_softmax_layer(denominator)
            return self._softmax_units[denominator][numerator]

        unit = Unit(net=node, birth=node.birth)
        self.units.append(unit)
        if node.op in _POOLS:
            unit.pool = _POOLS[node.op]
            unit.sources = [self._as_source(each) for each in node.inputs]
            unit.weights = [self._place_of_fixed(0.0)] * len(node.inputs)
        elif node.op in _TRANSFERS:
            unit.f = _TRANSFERS[node.op]
            self._read_net(unit, node.inputs[0])
        else:
            if node.op is None:  # a parameter that feeds a unit, or an output that is not computed
                unit.net = None
                unit.birth = -1
            self._read_sum(unit, node)
        return unit

    # A softmax is exp(score − largest score) / Σ exp(…), for each score.

    def _is_known_softmax(self, node: Value) -> bool:
        """`is_softmax` looks at a whole layer, so it is asked about the first unit alone."""
        if node.op is not ops.div:
            return False
        numerator, denominator = node.inputs
        return numerator in self._softmax_units.get(denominator, ())

    def _add_softmax_layer(self, denominator: Value) -> None:
        numerators = terms_of_sum(denominator)
        scores = [self._before_shift(exp.inputs[0]) for exp in numerators]
        units = [Unit(None, denominator.birth, SOFTMAX, denominator=denominator) for _ in scores]
        for unit, score in zip(units, scores):
            self._read_net(unit, score)
        if len({(unit.source_keys(), unit.bias is None) for unit in units}) > 1:
            # The units of a layer must read the same sources, and these do not. So each score
            # becomes a unit of its own, and the softmax reads those through an identity matrix.
            for k, unit in enumerate(units):
                unit.net = None
                unit.bias = None
                unit.sources = [self._as_source(score) for score in scores]
                unit.weights = [self._place_of_fixed(float(k == m)) for m in range(len(scores))]
        self._softmax_units[denominator] = dict(zip(numerators, units))
        self.units += self._softmax_units[denominator].values()

    def _before_shift(self, score: Value) -> Value:
        """Return the score as it was before the largest was subtracted, which changes nothing."""
        is_shifted = score.op is ops.sub and score.inputs[1] in self._detached
        return score.inputs[0] if is_shifted else score

    # These methods read a weighted sum.

    def _read_net(self, unit: Unit, net: Value) -> None:
        """Connect the unit to the terms of `net`, or to `net` itself if that is not its sum."""
        if self._is_weighted_sum(net) and self._uses[net] == 1:
            unit.net = net
            self._read_sum(unit, net)
        else:
            unit.net = None
            self._connect(unit, self._place_of_fixed(1.0), net)

    def _read_sum(self, unit: Unit, root: Value) -> None:
        """Connect the unit to each term of `root`, and open the terms that are sums themselves."""
        pending = [_Term(1.0, root)]
        while pending:
            factor, node = pending.pop()
            # A node that is used elsewhere too, or that the user has named, stays a unit.
            may_open = node is root or (self._uses[node] == 1 and not node.label)
            if node in self._place and factor == 1.0:
                self._add_bias(unit, node)
            elif not (may_open and self._is_weighted_sum(node)):
                if node is root and node in self._learned:
                    raise _no_rule_for_op_of(node)
                self._connect(unit, self._place_of_fixed(factor), node)
            elif node.op not in _PRODUCTS:
                pending += reversed(self._terms_of(node, factor))
            elif factor != 1.0 and any(each in self._place for each in node.inputs):
                # A connection has one weight, so 2·(w·x) needs a unit of its own for w·x.
                self._connect(unit, self._place_of_fixed(factor), node)
            else:
                pending += reversed(self._read_products(unit, node, factor))

    def _terms_of(self, node: Value, factor: float) -> list[_Term]:
        """Return the terms of `factor` times a sum, difference, mean, negation or quotient."""
        inputs = node.inputs
        if node.op is ops.div:
            return [_Term(factor * (1.0 / self._as_constant(inputs[1])), inputs[0])]
        if node.op is ops.neg:
            return [_Term(-factor, inputs[0])]
        if node.op is ops.sub:
            return [_Term(factor, inputs[0]), _Term(-factor, inputs[1])]
        if node.op is ops.mean:
            factor *= 1.0 / len(inputs)
        return [_Term(factor, each) for each in inputs]

    def _read_products(self, unit: Unit, node: Value, factor: float) -> list[_Term]:
        """Connect each weight·source of a `mul` or a `dot`, and return the other terms."""
        pairs = _factors_of(node)
        if node.op is ops.dot:  # a neuron puts its bias last, on a constant input of 1
            weight, source = pairs[-1]
            if source.is_constant and source.data == 1.0 and weight in self._may_be_bias:
                self._add_bias(unit, weight)
                pairs.pop()
        other_terms = []
        for a, b in pairs:
            if a in self._place:
                self._connect(unit, self._place[a], b)
                if b in self._place:
                    self._read_by_weights.add(self._place[b])
            elif b in self._place:
                self._connect(unit, self._place[b], a)
            elif a in self._variable:
                other_terms.append(_Term(factor * self._as_constant(b), a))
            else:
                other_terms.append(_Term(factor * self._as_constant(a), b))
        return other_terms

    def _is_weighted_sum(self, node: Value) -> bool:
        """Tell whether the node adds up terms that each have a weight or a constant as a factor."""
        if node.op is ops.div:
            return node.inputs[1] not in self._variable
        if node.op not in _PRODUCTS:
            return node.op in _SUM_PARTS
        weights, variable = self._place, self._variable
        return all(
            a in weights or b in weights or a not in variable or b not in variable
            for a, b in _factors_of(node)
        )

    def _add_bias(self, unit: Unit, parameter: Value) -> None:
        place = self._place[parameter]
        self.biases.add(place)
        if unit.bias is None:
            unit.bias = place
        else:  # a second one is a weight on the constant 1
            unit.weights.append(place)
            unit.sources.append(1.0)

    def _connect(self, unit: Unit, place: int, node: Value) -> None:
        unit.weights.append(place)
        unit.sources.append(node if node in self._inputs else self._as_source(node))

    def _as_source(self, node: Value) -> Source:
        """Return the node, or its number if it is a constant or a feature such as sin(x[0])."""
        if node in self._learned or node in self._inputs:
            return node
        is_unit = node.op in _TRANSFERS or node.op in _POOLS or self._is_weighted_sum(node)
        if is_unit and node in self._variable:
            return node
        return self._as_constant(node)

    def _as_constant(self, node: Value) -> float:
        self.constants.append(node)
        return node.data

    def _place_of_fixed(self, weight: float) -> int:
        return self.fixed.setdefault(weight, len(self._place) + len(self.fixed))


def _with_descendants(found: set[Value], nodes: list[Value]) -> set[Value]:
    """Add to `found` all that is computed from it. The `nodes` must be in topological order."""
    for node in nodes:
        if not found.isdisjoint(node.inputs):
            found.add(node)
    return found


def _factors_of(product: Value) -> list[tuple[Value, Value]]:
    """Return the pairs that a `mul` or a `dot` multiplies: its first half with its second half."""
    inputs = product.inputs
    return list(zip(inputs, inputs[len(inputs) // 2 :]))


def _no_rule_for_op_of(node: Value) -> NoClosedFormError:
    assert node.op is not None
    if node.op in _PRODUCTS:
        return _no_rule_for(f"{node.op.name}, of two numbers that are not weights")
    return _no_rule_for(node.op.name)


def _no_rule_for(op: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"there is no closed form for this model: the delta rules have no place for its op {op}. "
        f"They cover weighted sums, pooling and the activations {', '.join(ACTIVATIONS)}. "
        "tg.gradcheck(model, X, D) checks any model against finite differences"
    )
