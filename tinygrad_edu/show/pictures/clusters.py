"""A graph's nodes are grouped into nested clusters, one for each call of a module.

"Cluster" is Graphviz's word for a frame around some nodes. An MLP's cluster holds one for each
layer, and each of those holds one for each neuron.
"""

from __future__ import annotations

import bisect
from collections import Counter
from dataclasses import dataclass, field

from ...engine import Value
from ...nn import Module
from ...nn.calls import ModuleCall, calls_between
from .folding import Subgraph


@dataclass(eq=False)
class Cluster:
    """One call of a module, with its own nodes and the calls that it made.

    The root stands for the whole graph, and has no call.
    """

    call: ModuleCall | None = None
    name: str = ""
    nodes: list[Value] = field(default_factory=list)
    children: list[Cluster] = field(default_factory=list)

    @property
    def module(self) -> Module | None:
        """The module that was called, if it still exists."""
        return self.call.module if self.call else None


Nesting = list[Cluster]  # the clusters around a node, from the root inward


def clusters_of(graph: Subgraph) -> Cluster:
    """Put each node in a cluster, and return the root."""
    root = Cluster()
    nestings = _nest_computed_nodes(graph, root)
    nestings |= _nest_leaves(graph, root, nestings)
    for node in graph.edges:
        nestings[node][-1].nodes.append(node)
    _name_children(root)
    return root


def _nest_computed_nodes(graph: Subgraph, root: Cluster) -> dict[Value, Nesting]:
    """Make the clusters under the root. A computed node lies in the calls that it was born in."""
    computed = sorted((node for node in graph.edges if node.op), key=lambda node: node.birth)
    births = [node.birth for node in computed]
    nestings = {node: [root] for node in computed}
    stack = [root]  # the calls that have begun and not yet ended
    for call in calls_between(min(births, default=0), max(births, default=0)):
        first = bisect.bisect(births, call.births.start)
        end = bisect.bisect(births, call.births.stop)
        if first >= end:
            continue
        while stack[-1].call and call.births.stop not in stack[-1].call.births:
            stack.pop()
        cluster = Cluster(call)
        stack[-1].children.append(cluster)
        stack.append(cluster)
        nestings.update(dict.fromkeys(computed[first:end], stack.copy()))
    return nestings


def _nest_leaves(
    graph: Subgraph, root: Cluster, computed: dict[Value, Nesting]
) -> dict[Value, Nesting]:
    """A weight or a constant goes in the smallest cluster that holds all its users.

    Any other leaf is an input to the model, and stays outside it.
    """
    nestings_of_users: dict[Value, list[Nesting]] = {}
    for user, edges in graph.edges.items():
        for edge in edges:
            nestings_of_users.setdefault(edge.source, []).append(computed[user])

    models = {id(child.module): child.module for child in root.children if child.module is not None}
    weights_of = {model_id: set(model.parameters()) for model_id, model in models.items()}
    nestings = {}
    for leaf in graph.edges:
        if leaf.op is not None:
            continue
        nesting = _common_start(nestings_of_users.get(leaf, [[root]]))
        model = nesting[1].module if len(nesting) > 1 else None
        is_input = model is not None and not leaf.is_constant and leaf not in weights_of[id(model)]
        nestings[leaf] = [root] if is_input else nesting
    return nestings


def _common_start(nestings: list[Nesting]) -> Nesting:
    """Return the clusters that all of these nestings have."""
    return [clusters[0] for clusters in zip(*nestings) if len(set(clusters)) == 1]


def _name_children(parent: Cluster) -> None:
    """Give names such as `layers.0: Layer`. The calls of a module that is reused are numbered."""
    attributes = {} if parent.module is None else _attribute_names(parent.module)
    call_counts = Counter(id(child.module) for child in parent.children)
    calls_so_far = Counter[int]()
    for child in parent.children:
        assert child.call is not None
        module_id = id(child.module)
        calls_so_far[module_id] += 1
        child.name = child.call.name
        if module_id in attributes:
            child.name = f"{attributes[module_id]}: {child.name}"
        if call_counts[module_id] > 1 and child.module is not None:
            child.name += f", use {calls_so_far[module_id]}"
        _name_children(child)


def _attribute_names(owner: Module) -> dict[int, str]:
    """Return the name under which `owner` keeps each of its modules, by the module's id."""
    members: list[tuple[str, object]] = []
    for name, part in {**vars(owner), **owner._parts()}.items():
        if isinstance(part, dict):
            members += [(f"{name}.{key}", item) for key, item in part.items()]
        elif isinstance(part, (list, tuple)):
            members += [(f"{name}.{index}", item) for index, item in enumerate(part)]
        else:
            members.append((name, part))
    return {id(member): name for name, member in members if isinstance(member, Module)}
