"""`find_nan` says where a NaN or an infinity first arose, and why."""

from __future__ import annotations

import math

from ..core.graph import require_value
from ..engine import Value, topological_order
from ..ops.failures import describe_call
from ..support.collector import collector_paused
from ..support.report import Report
from .sweeps import Edges, Share, shares


class Anomaly(Report):
    """This report is `ok` if the value and all its gradients are finite.

    If they are not, `node` is the Value at which that began, and the table lists its inputs.
    """

    def __init__(self, node: Value | None, reason: str) -> None:
        rows = []
        if node is not None:
            for position, (source, slope) in enumerate(zip(node.inputs, node.slopes)):
                rows.append((source.label or f"input {position}", source.data, slope))
        super().__init__(node is None, reason, ("input", "data", "slope"), rows)
        self.node = node


@collector_paused
def find_nan(value: Value) -> Anomaly:
    """Find the first node at which `value`, or a gradient of it, stops being finite.

    It returns a report. It runs a backward pass of its own, and changes no `.grad`.

    >>> x = Value(0, "x")
    >>> find_nan(x.sqrt() + 1).summary
    'In the backward pass, sqrt(x=0.0) has a slope of inf with respect to x.'
    """
    if not math.isfinite(require_value(value, "find_nan").data):
        return _in_forward_pass(value)
    edges = Edges(topological_order(value))
    leaves = edges.leaves()
    gradient = edges.reverse(value, leaves)
    spoiled = [leaf for leaf, slope in zip(leaves, gradient) if not math.isfinite(slope)]
    if spoiled:
        # An infinity does no harm unless it lies on a path to one of those leaves.
        on_a_path = edges.all_tangents(dict.fromkeys(spoiled, 1.0))
        for share in shares(value):
            if not math.isfinite(share.total) and share.user.inputs[share.position] in on_a_path:
                return _in_backward_pass(share)
    return Anomaly(None, "The value and all its gradients are finite.")


def _in_forward_pass(node: Value) -> Anomaly:
    """Follow a number that is not finite back to the first node that had one."""
    while True:
        culprits = [source for source in node.inputs if not math.isfinite(source.data)]
        if not culprits:
            break
        nans = [source for source in culprits if math.isnan(source.data)]
        node = min(nans or culprits, key=lambda source: source.birth)  # an inf may be harmless

    if node.op is None:
        kind = "constant" if node.is_constant else "leaf"
        name = f"The {kind} {node.label}" if node.label else f"A {kind}"
        return Anomaly(node, f"{name} is {node.data} to begin with.")
    if math.isinf(node.data):
        why = "the result is too large for a float"
    else:
        why = "it has no value there"
    return Anomaly(node, f"In the forward pass, {_describe(node)} gives {node.data}: {why}.")


def _in_backward_pass(share: Share) -> Anomaly:
    """Explain the first share that made a gradient infinite or NaN."""
    node = share.user
    slope = node.slopes[share.position]
    name = node.inputs[share.position].label or f"input {share.position}"
    if math.isfinite(slope):
        why = f"passes {name} a gradient too large for a float: {share.gradient:g} × {slope:g}"
    else:
        for earlier in (node, *node.inputs):
            if not math.isfinite(earlier.data):  # the slope was only computed from this
                return _in_forward_pass(earlier)
        why = f"has a slope of {slope} with respect to {name}"
        if math.isnan(slope):
            why += ": no derivative exists there"
        elif share.gradient == 0.0:
            why += ", and the gradient that arrives is 0: 0 × inf is NaN"
    return Anomaly(node, f"In the backward pass, {_describe(node)} {why}.")


def _describe(node: Value) -> str:
    assert node.op is not None
    call = describe_call(node.op, node.inputs)
    return f"{call}, named {node.label}," if node.label else call
