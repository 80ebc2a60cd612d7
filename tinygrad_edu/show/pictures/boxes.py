"""Sorting a graph's nodes into nested boxes, one for each call of a module."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...engine import Value
from ...nn import Module
from ...nn.calls import ModuleCall, calls_between
from .folding import View


@dataclass(eq=False)
class Box:
    """A call's name, its own nodes, and the boxes within it. The outermost has no call."""

    call: ModuleCall | None = None
    name: str = ""
    nodes: list[Value] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)


def boxes_of(view: View) -> Box:
    """A weight goes in the smallest box that holds all its users."""
    computed = sorted((node for node in view.inputs if node.op), key=lambda node: node.birth)
    births = [node.birth for node in computed]
    whole = Box()
    path = [whole]
    paths = {node: [whole] for node in computed}
    for call in calls_between(min(births, default=0), max(births, default=0)):
        start, end = (bisect.bisect(births, at) for at in (call.births.start, call.births.stop))
        if start < end:
            while path[-1].call and call.births.stop not in path[-1].call.births:
                path.pop()
            path[-1].boxes.append(box := Box(call))
            path.append(box)
            paths.update(dict.fromkeys(computed[start:end], path.copy()))
    users: dict[Value, list[list[Box]]] = {}
    for node, edges in view.inputs.items():
        for _, source, _ in edges:
            users.setdefault(source, []).append(paths[node])
    owned: dict[int, set[Value]] = {}
    for node in view.inputs:
        shared = paths.get(node) or [
            boxes[0] for boxes in zip(*users.get(node, [[whole]])) if len(set(boxes)) == 1
        ]
        outer_call = shared[1].call if len(shared) > 1 else None
        outermost = outer_call.module if outer_call else None
        if outermost is not None and id(outermost) not in owned:
            owned[id(outermost)] = set(outermost.parameters())
        is_inside = node.op or node.is_constant or node in owned.get(id(outermost), [node])
        (shared[-1] if is_inside else whole).nodes.append(node)
    _name(whole)
    return whole


def _name(outer: Box) -> None:
    """Such as `layers.0: Layer`, with a count where one module is called several times."""
    owner = outer.call.module if outer.call else None
    keys = {} if owner is None else dict(_children({**vars(owner), **owner._parts()}, ""))
    calls = [box.call for box in outer.boxes if box.call]
    totals, seen = Counter(id(call.module) for call in calls), Counter[int]()
    for box, call in zip(outer.boxes, calls):
        seen[key := id(call.module)] += 1
        box.name = f"{keys[key]}: {call.name}" if key in keys else call.name
        if totals[key] > 1 and call.module is not None:
            box.name += f", use {seen[key]}"
        _name(box)


def _children(
    parts: Mapping[str, object] | Sequence[object], prefix: str
) -> Iterator[tuple[int, str]]:
    for key, part in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
        if isinstance(part, Module):
            yield id(part), f"{prefix}{key}"
        elif isinstance(part, (list, tuple, dict)) and not prefix:
            yield from _children(part, f"{key}.")
