"""find_nan: where a NaN or an infinity first arose, and why."""

from __future__ import annotations

import math

from ..core.graph import require_value
from ..engine import Value, topological_order
from ..ops.failures import describe_call
from ..support.report import Report
from .sweeps import Edges, shares, sweep


class Anomaly(Report):
    """`ok` if the value and all its gradients are finite. If not, `node` is where that began."""

    def __init__(self, node: Value | None, reason: str) -> None:
        inputs = zip(node.inputs, node.slopes) if node is not None else ()
        rows = [(x.label or f"input {i}", x.data, slope) for i, (x, slope) in enumerate(inputs)]
        super().__init__(node is None, reason, ("input", "data", "slope"), rows)
        self.node = node


def find_nan(value: Value) -> Anomaly:
    """Find the first node at which `value`, or a gradient of it, stops being finite.

    It reruns the backward pass on the side, and changes no `.grad`.

    >>> x = Value(0, "x")
    >>> find_nan(x.sqrt() + 1).summary
    'In the backward pass, sqrt(x=0.0) has a slope of inf with respect to x.'
    """
    if not math.isfinite(require_value(value, "find_nan").data):
        return _origin(value)
    edges = Edges(topological_order(value))
    sources, users, slopes = edges.upward
    leaves = list(dict.fromkeys(source for source in sources if source.op is None))
    spoiled = [
        x for x, slope in zip(leaves, edges.reverse(value, leaves)) if not math.isfinite(slope)
    ]
    # An infinity does no harm unless it lies on the way to one of those leaves.
    on_the_way = sweep(zip(sources, users, slopes), dict.fromkeys(spoiled, 1.0))
    for node, position, gradient, _, total in shares(value) if spoiled else ():
        source, slope = node.inputs[position], node.slopes[position]
        if math.isfinite(total) or source not in on_the_way:
            continue
        for earlier in (node, *node.inputs):
            if not math.isfinite(earlier.data) and not math.isfinite(slope):
                return _origin(earlier)
        name = source.label or f"input {position}"
        if math.isfinite(slope):
            why = f"passes {name} a gradient too large for a float: {gradient:g} × {slope:g}"
        else:
            why = f"has a slope of {slope} with respect to {name}"
            if gradient == 0.0 and math.isinf(slope):
                why += ", and the gradient that arrives is 0: 0 × inf is NaN"
            elif math.isnan(slope):
                why += ": no derivative exists there"
        return Anomaly(node, f"In the backward pass, {_call(node)} {why}.")
    return Anomaly(None, "The value and all its gradients are finite.")


def _origin(node: Value) -> Anomaly:
    """Follow a number that is not finite back to the first node that had one."""
    while culprits := [source for source in node.inputs if not math.isfinite(source.data)]:
        node = min(culprits, key=lambda source: (not math.isnan(source.data), source.birth))
    if node.op is None:
        kind = "constant" if node.is_constant else "leaf"
        name = f"The {kind} {node.label}" if node.label else f"A {kind}"
        return Anomaly(node, f"{name} is {node.data} to begin with.")
    why = (
        "the result is too large for a float" if math.isinf(node.data) else "it has no value there"
    )
    return Anomaly(node, f"In the forward pass, {_call(node)} gives {node.data}: {why}.")


def _call(node: Value) -> str:
    return describe_call(node.op, node.inputs) + (f", named {node.label}," if node.label else "")
