"""This reads a Network off the graph of one forward pass, so it works for any model.

The model is run, units.py finds the units in its graph, and those that read the same sources
become a layer. Only the wiring comes from the graph: the closed form works out its own numbers.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..core.clock import clock
from ..core.listening import listening
from ..core.patterns import as_pattern
from ..engine import Value, as_value
from ..losses import shape_of
from ..nn.module import Module
from ..support.columns import Labels
from ..support.sequences import flat_items
from ..support.tables import Array, Mask
from .network import Network, WiredLayer
from .units import Parameters, Unit, UnitFinder, key_of


class _Route(NamedTuple):
    """This says how to find the nets in another graph of the same shape.

    Start a list with the outputs. Each of the `steps` is a pair (n, i), and appends input i of
    the list's node n. `nets` then has the position of each unit's net in the list.
    """

    steps: list[tuple[int, int]]
    nets: list[int | None]


class Reading:
    """This is one forward pass of `model` on the pattern `x`, and the `network` that it shows.

    `outputs` has the nodes that the model returned, and `nets` has each unit's net, if that is a
    node. The reading `is_general` if the same network holds for any other pattern, which it does
    not if the model has looked at its numbers.
    """

    def __init__(
        self, model: Module, parameters: Parameters, x: Array, labels: Labels | None
    ) -> None:
        self.is_general = True
        self._labels = labels
        self._detached: set[Value] = set()

        start = next(clock)
        inputs = [Value(number) for number in x.ravel().tolist()]
        result = self._run(model, inputs, x)
        self.outputs = _as_nodes(result)

        found = UnitFinder(self.outputs, inputs, parameters, self._detached)
        # A constant may differ next time if it was computed, or if it is a Value from before.
        if any(node.op is not None or 0 <= node.birth < start for node in found.constants):
            self.is_general = False

        groups = _group_into_layers(found.units)
        units = [unit for group in groups for unit in group]
        self.nets = [unit.net for unit in units]
        slots = _Slots(inputs, groups, found)
        self.network = Network(
            shape=x.shape,
            constants=np.array(slots.constants),
            layers=[slots.layer_of(group) for group in groups],
            outputs=np.array([slots.of_unit[found.unit_of[node]] for node in self.outputs]),
            fixed=np.array(list(found.fixed)),
            keys=parameters.keys,
            is_bias=_is_bias(parameters, found),
            output_shape=shape_of(result),
        )

    def _run(self, model: Module, inputs: list[Value], x: Array) -> object:
        with listening(self._hear):
            try:
                return model(as_pattern(list(inputs), x.shape, self._labels))
            except TypeError:  # the model needs floats, as for math.sin(x[0])
                self.is_general = False
                return model(as_pattern(x.ravel().tolist(), x.shape, self._labels))

    def _hear(self, event: str, node: Value) -> None:
        """Take note when the model detaches a node, or looks at a node's number."""
        if event == "detached":
            self._detached.add(node)
        elif event != "made" and not node.is_constant:
            self.is_general = False

    def again(self, model: Module, x: Array) -> Reading:
        """Run the model on another pattern that meets the same wiring, which is not read anew."""
        route = self._route
        inputs = [Value(number) for number in x.ravel().tolist()]
        other = copy.copy(self)
        other.outputs = _as_nodes(model(as_pattern(inputs, x.shape, self._labels)))
        nodes = list(other.outputs)
        for user, position in route.steps:
            nodes.append(nodes[user].inputs[position])
        other.nets = [None if at is None else nodes[at] for at in route.nets]
        return other

    @functools.cached_property
    def _route(self) -> _Route:
        nodes = list(self.outputs)
        steps = []
        position_of: dict[Value | None, int] = {node: at for at, node in enumerate(nodes)}
        for user, node in enumerate(nodes):  # the list grows as we go: no recursion
            for position, source in enumerate(node.inputs):
                if source.op is not None and source not in position_of:
                    position_of[source] = len(nodes)
                    nodes.append(source)
                    steps.append((user, position))
        return _Route(steps, [position_of.get(net) for net in self.nets])


def _as_nodes(outputs: object) -> list[Value]:
    return [as_value(out, "each output") for out in flat_items(outputs, "the model")]


def _group_into_layers(units: list[Unit]) -> list[list[Unit]]:
    """Group the units that read the same sources and have the same f, oldest first."""
    groups: dict[Hashable, list[Unit]] = {}
    for unit in sorted(units, key=lambda unit: unit.birth):
        # Each pool is a layer by itself, and so is each softmax.
        apart = id(unit) if unit.pool else id(unit.denominator)
        key = (unit.source_keys(), unit.f.name, unit.bias is None, apart)
        groups.setdefault(key, []).append(unit)
    return list(groups.values())


class _Slots:
    """This numbers the slots: first the inputs, then the constants, then the units."""

    def __init__(self, inputs: list[Value], groups: list[list[Unit]], found: UnitFinder) -> None:
        sources = [source for group in groups for source in group[0].sources]
        self.constants = list(dict.fromkeys(x for x in sources if isinstance(x, float)))
        givens: list[Value | float] = [*inputs, *self.constants]
        units = [unit for group in groups for unit in group]
        self.of_unit = {unit: slot for slot, unit in enumerate(units, start=len(givens))}
        self._of_source = {key_of(node): self.of_unit[u] for node, u in found.unit_of.items()}
        # These go in last, so that an input which is also an output stays an input.
        self._of_source.update((key_of(given), slot) for slot, given in enumerate(givens))

    def layer_of(self, group: list[Unit]) -> WiredLayer:
        """Return the layer that a group of units makes."""
        first = group[0]
        start = self.of_unit[first]
        return WiredLayer(
            units=slice(start, start + len(group)),
            sources=np.array([self._of_source[key] for key in first.source_keys()], np.int64),
            weights=np.array([unit.weights for unit in group], np.int64),
            bias=None if first.bias is None else np.array([unit.bias for unit in group]),
            f=first.f,
            pool=first.pool,
        )


def _is_bias(parameters: Parameters, found: UnitFinder) -> Mask:
    """Mark the biases. One that this pass has not used is still known by its name."""
    is_bias = np.zeros(len(parameters.values), bool)
    for key, places in parameters.keys.items():
        is_bias[places] = key.rpartition(".")[2] in ("b", "bias")
    is_bias[list(found.biases)] = True
    return is_bias
