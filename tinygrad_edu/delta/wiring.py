"""Reading a Network off the graph of one forward pass. Only the wiring comes from there.

A unit is an activation on a weighted sum, however that sum was written. A plain sum is a linear
unit with fixed weights, and a pool is a unit that selects.
"""

from __future__ import annotations

import copy
import functools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from .. import ops
from ..core.clock import clock
from ..core.listening import listening
from ..core.patterns import as_pattern
from ..core.probabilities import is_softmax, terms_of_sum
from ..engine import Value, as_value, topological_order
from ..losses import shape_of
from ..support.columns import Labels
from ..support.sequences import flat_items
from ..support.tables import Array
from .network import Network, WiredLayer
from .transfers import ACTIVATIONS, LINEAR, SOFTMAX, Transfer

_TRANSFERS = {ops.TABLE[name]: f for name, f in ACTIVATIONS.items() if name in ops.TABLE}
_POOLS = {ops.largest: "first", ops.maximum: "even"}
_SUMS = {ops.add, ops.sub, ops.neg, ops.total, ops.mean, ops.identity, ops.mul, ops.div, ops.dot}


class NoClosedFormError(ValueError):
    """The model has an op that the delta rules have no place for."""


class Parameters:
    """A model's parameters, in order, and the places of each array of its `state_dict`."""

    def __init__(self, model: Any) -> None:
        arrays = model.weight_arrays()
        held = [value for _, values in arrays.values() for value in values]
        self.values: list[Value] = list(dict.fromkeys([*held, *model.parameters()]))
        self.place = {value: place for place, value in enumerate(self.values)}
        # A layer's weight is no bias, even where its input is the constant 1, as in a one-hot code.
        self.may_be_bias = set(self.values).difference(
            *(values for key, (_, values) in arrays.items() if key.endswith("weight"))
        )
        self.keys = {
            key: np.array([self.place[value] for value in values]).reshape(shape)
            for key, (shape, values) in arrays.items()
        }


@dataclass(eq=False)
class _Unit:
    net: Value | None  # the node whose gradient is −δ, if there is one
    f: Transfer = LINEAR
    pool: str = ""
    weights: list[int] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)  # nodes, and floats for constants
    bias: int | None = None
    whole: Value | None = None  # for softmax: the sum that the whole layer is divided by
    birth: int = -1


class Reading:
    """One forward pass of `model` on the pattern `x`, and the `network` that it shows.

    `nets` has the node of each unit's net. `is_general` says whether the same network
    holds for any other pattern, which it does not if the model has looked at the numbers.
    """

    def __init__(self, model: Any, parameters: Parameters, x: Array, labels: Labels | None) -> None:
        self._labels = labels
        self._place, self._may_be_bias = parameters.place, parameters.may_be_bias
        self.is_general = True
        self._start, self._detached, self._is_cut = next(clock), set[Value](), False
        self._inputs = {Value(number): slot for slot, number in enumerate(x.ravel().tolist())}
        given = self._run(model, x)
        self.outputs, self._output_shape = _as_nodes(given), shape_of(given)
        nodes = topological_order(*self.outputs)
        self._uses = Counter([*self.outputs, *(x for node in nodes for x in node.inputs)])
        self._learned, self._moving = set(self._place), {*self._place, *self._inputs}
        for node in nodes:
            for kind in (self._learned, self._moving):
                if not kind.isdisjoint(node.inputs):
                    kind.add(node)
        self._fixed: dict[float, int] = {}
        self._biases: set[int] = set()
        self._weighted: set[int] = set()  # parameters that a weight reads, as in an embedding
        self._units: dict[Any, _Unit] = {}  # by the node of each one's out
        pending = list(self.outputs)
        for node in pending:  # the list grows as we go
            if node not in self._units:
                for unit in self._units_at(node):
                    pending += [x for x in unit.sources if self._needs_unit(x)]
        if self._is_cut:  # only now, since an op that has no rule is the better cause to name
            raise NoClosedFormError(_NO_RULE.format("detach", ""))
        self.network = self._assembled(x.shape, parameters)

    def _run(self, model: Any, x: Array) -> Any:
        with listening(self._hear):
            try:
                return model(as_pattern(list(self._inputs), x.shape, self._labels))
            except TypeError:  # it needs floats, as for math.sin(x[0])
                self.is_general = False
                return model(as_pattern(x.ravel().tolist(), x.shape, self._labels))

    def _hear(self, event: str, node: Value) -> None:
        if event == "detached":
            self._detached.add(node)
        elif event != "made" and not node.is_constant:
            self.is_general = False

    def again(self, model: Any, x: Array) -> Reading:
        """Another pattern's pass through the same wiring, which need not be read anew."""
        other, inputs = copy.copy(self), list(map(Value, x.ravel().tolist()))
        other.outputs = _as_nodes(model(as_pattern(inputs, x.shape, self._labels)))
        nodes, (steps, nets) = list(other.outputs), self._way_down
        for user, position in steps:
            nodes.append(nodes[user].inputs[position])
        other.nets = [None if at is None else nodes[at] for at in nets]
        return other

    @functools.cached_property
    def _way_down(self) -> tuple[list[tuple[int, int]], list[int | None]]:
        """From the outputs on, each computed node as an input of an earlier one; and the nets."""
        nodes, steps = list(self.outputs), []
        found: dict[Value | None, int] = {node: at for at, node in enumerate(nodes)}
        for user, node in enumerate(nodes):  # the list grows as we go
            for position, source in enumerate(node.inputs):
                if source.op is not None and source not in found:
                    found[source] = len(nodes)
                    nodes.append(source)
                    steps.append((user, position))
        return steps, [found.get(net) for net in self.nets]

    # From nodes to units.

    def _units_at(self, node: Value) -> list[_Unit]:
        # Telling a softmax takes a look at all its shares, so that is done for the first alone.
        is_known = node.op is ops.div and (node.inputs[1], node.inputs[0]) in self._units
        if is_known or is_softmax(node):
            return self._softmax(node)
        unit = self._units[node] = _Unit(node, birth=node.birth)
        if node.op in _POOLS:
            unit.pool, unit.sources = _POOLS[node.op], [self._source(x) for x in node.inputs]
            unit.weights = [self._fixed_place(0.0)] * len(node.inputs)
        elif node.op in _TRANSFERS:
            unit.f = _TRANSFERS[node.op]
            self._take_net(unit, node.inputs[0])
        elif node.op is None:  # a parameter that feeds a unit, or an output that nothing computed
            unit.net, unit.birth = None, -1
            self._add_terms(unit, node)
        else:
            self._add_terms(unit, node)
        return [unit]

    def _softmax(self, node: Value) -> list[_Unit]:
        share, whole = node.inputs
        if whole not in self._units:
            shares = terms_of_sum(whole)
            nets = [self._unshifted(each.inputs[0]) for each in shares]
            units = [_Unit(None, SOFTMAX, whole=whole, birth=whole.birth) for _ in shares]
            for unit, net in zip(units, nets):
                self._take_net(unit, net)
            if len({(_marks(unit.sources), unit.bias is None) for unit in units}) > 1:
                # They share no inputs, so each score is a unit, and softmax a layer on those.
                for k, unit in enumerate(units):
                    unit.net, unit.bias, unit.sources = None, None, list(map(self._source, nets))
                    unit.weights = [self._fixed_place(float(k == m)) for m in range(len(nets))]
            self._units.update({(whole, each): unit for each, unit in zip(shares, units)})
            self._units[whole] = units[0]
        unit = self._units[node] = self._units[whole, share]
        return [unit]

    def _unshifted(self, score: Value) -> Value:
        is_shifted = score.op is ops.sub and score.inputs[1] in self._detached
        return score.inputs[0] if is_shifted else score

    def _take_net(self, unit: _Unit, net: Value) -> None:
        if net.op in _SUMS and self._uses[net] == 1 and self._is_linear(net):
            unit.net = net
            self._add_terms(unit, net)
        else:
            unit.net = None
            self._connect(unit, self._fixed_place(1.0), net)

    def _add_terms(self, unit: _Unit, root: Value) -> None:
        """Open up a sum, through all the sums and products that nothing else uses."""
        pending = [(1.0, root)]
        while pending:
            factor, node = pending.pop()
            is_own = node is root or (self._uses[node] == 1 and not node.label)
            if node in self._place and factor == 1.0:
                self._add_bias(unit, node)
            elif not (is_own and node.op in _SUMS and self._is_linear(node)):
                if node is root and node in self._learned:
                    self._refuse(node)
                self._connect(unit, self._fixed_place(factor), node)
            elif node.op not in (ops.mul, ops.dot):
                pending += reversed([(factor * c, x) for c, x in self._fixed_terms(node)])
            elif factor != 1.0 and not self._place.keys().isdisjoint(node.inputs):
                self._connect(unit, self._fixed_place(factor), node)
            else:
                pending += reversed(self._add_products(unit, node, factor))

    def _add_products(self, unit: _Unit, node: Value, factor: float) -> list[tuple[float, Value]]:
        """Connect each weight × input, and give back the terms that have a fixed factor."""
        others, pairs = [], _pairs(node)
        if node.op is ops.dot and _is_one(pairs[-1][1]) and pairs[-1][0] in self._may_be_bias:
            self._add_bias(unit, pairs.pop()[0])
        for a, b in pairs:
            if a in self._place or b in self._place:
                a, b = (a, b) if a in self._place else (b, a)
                self._connect(unit, self._place[a], b)
                if b in self._place:
                    self._weighted.add(self._place[b])
            else:
                a, b = (b, a) if a in self._moving else (a, b)
                others.append((factor * self._number(a), b))
        return others

    def _fixed_terms(self, node: Value) -> list[tuple[float, Value]]:
        inputs = node.inputs
        if node.op is ops.div:
            return [(1.0 / self._number(inputs[1]), inputs[0])]
        if node.op in (ops.sub, ops.neg):
            return list(zip((1.0, -1.0)[-len(inputs) :], inputs))
        return [(1.0 / len(inputs) if node.op is ops.mean else 1.0, x) for x in inputs]

    def _is_linear(self, node: Value) -> bool:
        """Whether each product in it has a weight, or a fixed number, as one factor."""
        if node.op is ops.div:
            return node.inputs[1] not in self._moving
        pairs = _pairs(node) if node.op in (ops.mul, ops.dot) else []
        place, moving = self._place, self._moving
        return all(a in place or b in place or a not in moving or b not in moving for a, b in pairs)

    def _add_bias(self, unit: _Unit, parameter: Value) -> None:
        place = self._place[parameter]
        self._biases.add(place)
        if unit.bias is None:
            unit.bias = place
        else:  # a second one is a weight on the constant 1
            unit.weights.append(place)
            unit.sources.append(1.0)

    def _connect(self, unit: _Unit, place: int, node: Value) -> None:
        unit.weights.append(place)
        unit.sources.append(node if node in self._inputs else self._source(node))

    def _source(self, node: Value) -> Any:
        """The node, or its number if it is a constant or a feature made from inputs alone."""
        if node in self._learned or node in self._inputs:
            return node
        is_unit = node.op in _TRANSFERS or node.op in _POOLS or node.op in _SUMS
        if node in self._moving and is_unit and self._is_linear(node):
            return node
        return self._number(node)

    def _number(self, node: Value) -> float:
        self._is_cut |= node in self._detached
        self.is_general &= node.op is None and not 0 <= node.birth < self._start
        return node.data

    def _needs_unit(self, source: Any) -> bool:
        return isinstance(source, Value) and source not in self._inputs

    def _fixed_place(self, number: float) -> int:
        return self._fixed.setdefault(number, len(self._place) + len(self._fixed))

    def _refuse(self, node: Value) -> NoReturn:
        assert node.op is not None
        why = ", of two numbers that are not weights" if node.op in (ops.mul, ops.dot) else ""
        raise NoClosedFormError(_NO_RULE.format(node.op.name, why))

    # From units to layers.

    def _assembled(self, shape: tuple[int, ...], parameters: Parameters) -> Network:
        units = sorted(dict.fromkeys(self._units.values()), key=lambda unit: unit.birth)
        groups: dict[Any, list[_Unit]] = {}
        for unit in units:
            alone = unit if unit.pool else unit.whole
            mark = _marks(unit.sources), unit.f.name, unit.bias is None, id(alone)
            groups.setdefault(mark, []).append(unit)
        constants = list(dict.fromkeys(x for mark in groups for x in mark[0] if type(x) is float))
        slot: dict[Any, int] = {(id(node),): at for node, at in self._inputs.items()}
        slot.update((number, at) for at, number in enumerate(constants, len(slot)))
        ordered = [unit for group in groups.values() for unit in group]
        own = {unit: at for at, unit in enumerate(ordered, len(slot))}
        for node, unit in self._units.items():  # an input that is also an output stays an input
            slot.setdefault((id(node),), own[unit])
        self.nets = [unit.net for unit in ordered]
        layers = [
            WiredLayer(
                slice(own[group[0]], own[group[-1]] + 1),
                np.array([slot[source] for source in mark[0]], dtype=np.int64),
                np.array([unit.weights for unit in group], dtype=np.int64),
                None if group[0].bias is None else np.array([unit.bias for unit in group]),
                group[0].f,
                group[0].pool,
            )
            for mark, group in groups.items()
        ]
        is_bias = np.zeros(len(self._place), bool)
        for key, places in parameters.keys.items():  # for those that this pass has not used
            is_bias[places] = key.rpartition(".")[2] in ("b", "bias")
        is_bias[list(self._biases - self._weighted)] = True
        outputs = np.array([own[self._units[node]] for node in self.outputs])
        fixed = np.array(list(self._fixed))
        wiring = np.array(constants), layers, outputs, fixed
        return Network(shape, *wiring, parameters.keys, is_bias, self._output_shape)


_NO_RULE = (
    "there is no closed form for this model: the delta rules have no place for its op {}{}. They "
    f"cover weighted sums, pooling and the activations {', '.join(ACTIVATIONS)}. "
    "tg.gradcheck(model, X, D) checks any model against finite differences"
)


def _as_nodes(outputs: Any) -> list[Value]:
    return [as_value(out, "each output") for out in flat_items(outputs, "the model")]


def _pairs(product: Value) -> list[tuple[Value, Value]]:
    inputs = product.inputs
    return list(zip(inputs, inputs[len(inputs) // 2 :]))


def _is_one(node: Value) -> bool:
    return node.is_constant and node.data == 1.0


def _marks(sources: list[Any]) -> tuple[Any, ...]:
    """Sources in a form that can be compared: a Value would equal the float that it holds."""
    return tuple(x if type(x) is float else (id(x),) for x in sources)
