"""explain: the forward and the backward pass of any expression, step by step."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .... import ops
from ....calculus.sweeps import shares
from ....core.graph import all_nodes, require_fresh, require_value
from ....engine import Value
from ....sheet.writing.document import Block, Equation, Heading, Prose
from ....sheet.writing.markup import factor, number
from ....support.arguments import as_count
from ....support.text import abridged
from ...formulas import Speller, node_names
from ...pictures import folding, style
from ...pictures.graph_picture import GraphSheet
from . import glossary, leeway
from .walkthrough import (
    FILL,
    Frame,
    Key,
    PageTooLarge,
    Scene,
    Slot,
    Walkthrough,
    fill_keys,
    widest_texts,
)

MOST_EDGES = 500_000
MOST_NODES_ON_A_PAGE, MOST_EDGES_ON_A_PAGE = 400, 800
_DATA, _GRAD, _WAITS = range(3)  # a node's live texts
_GLOSSARY = (
    ((ops.sigmoid, ops.softplus), "$σ$ is the sigmoid."),
    ((ops.relu, ops.leaky_relu, ops.where), "$step(x)$ is 1 if $x > 0$, else 0."),
    ((ops.maximum, ops.minimum), "$wins(a, b)$ is 1 if $a > b$, $½$ at a tie, else 0."),
)


@dataclass(repr=False, eq=False, kw_only=True)
class NodeStep(Equation):
    """A step that gives `value`: `node`'s data going forward, its gradient so far going backward.

    A backward step adds `contribution`, which comes from `user`'s operand at `position`.
    """

    phase: str
    node: Value
    value: float
    user: Value | None = None
    position: int = 0
    contribution: float | None = None


def explain(value: Value, digits: int = 4) -> Walkthrough:
    """Walk through the graph under `value`: each step has the rule, the numbers and the sum so far.

    >>> a, b = Value(2, "a"), Value(3, "b")
    >>> explain(a * b).steps[2]
    ∂L/∂a += ∂L/∂L · b = 1 · 3 = 3
    """
    nodes = all_nodes(require_value(value, "explain"))
    if (edges := sum(len(node.inputs) for node in nodes)) > MOST_EDGES:
        raise ValueError(
            f"this graph has {edges:,} edges, and explain takes {MOST_EDGES:,} at most: "
            "explain one pattern's loss, or use explain_network"
        )
    require_fresh(nodes, "explain")
    speller = Speller(node_names(nodes), as_count(digits, "digits"))
    # Read now: the page is made later, perhaps after a training step has moved the leaves.
    data = {node: node.data for node in nodes}
    given = {node: speller.numeral(node)[0] for node in speller.names if node.op is None}
    blocks = [*_forward(nodes, given, speller), *_backward(nodes, speller)]
    steps = [block for block in blocks if isinstance(block, NodeStep)]
    title = f"Backpropagation from ${speller.names[value]}$"
    return Walkthrough(title, blocks, lambda: _scene(data, given, steps, speller))


def _forward(nodes: list[Value], given: dict[Value, str], speller: Speller) -> Iterator[Block]:
    names = speller.names
    leaves = [f"${names[leaf]} = {data}$" for leaf, data in given.items()]
    yield Heading("Forward pass")
    yield Prose(f"Start from {abridged(len(leaves), leaves.__getitem__, ', ', 40) or 'constants'}.")
    for node in nodes:
        if node.op is not None:
            symbols, numbers = speller.value(node)
            result = speller.numeral(node)[0]
            yield NodeStep(
                f"{names[node]} = {symbols}",
                numbers,
                result,
                phase="forward",
                node=node,
                value=node.data,
            )


def _backward(nodes: list[Value], speller: Speller) -> Iterator[Block]:
    """The same additions as `backward`, in the same order, and so the same numbers."""
    names, digits, output = speller.names, speller.digits, nodes[-1]
    symbol = {node: f"∂{names[output]}/∂{name}" for node, name in names.items()}
    expected = Counter(source for node in nodes for source in node.inputs)
    arrived: Counter[Value] = Counter()
    grad = defaultdict(float, {output: 1.0})
    yield Heading("Backward pass")
    used = {node.op for node in nodes}
    yield Prose(
        "In reverse topological order: a node passes on its gradient once all of it has arrived."
        + "".join(f" {meaning}" for kinds, meaning in _GLOSSARY if used.intersection(kinds))
    )
    yield NodeStep(symbol[output], "", "1", phase="backward", node=output, value=1.0)
    for user, position, gradient, amount, total in shares(output):
        if position == 0:
            factors = speller.slopes(user)
        node, (rule, numbers) = user.inputs[position], factors[position]
        if node not in names:
            continue
        before, contribution, grad[node] = grad[node], amount or 0.0, total
        arrived[node] += 1
        remarks = [f"{arrived[node]} of {expected[node]}"] if expected[node] > 1 else []
        if arrived[node] > 1:
            running = f"{number(before, digits)} + {factor(contribution, digits)}"
            remarks.append(f"sum ${running} = {number(total, digits)}$")
        if amount is None and gradient * user.slopes[position] != 0.0:  # the product is NaN
            remarks.append("a branch that is not taken passes nothing")
        yield NodeStep(
            f"{symbol[node]} += {symbol[user]} · {rule}",
            f"{number(gradient, digits)} · {numbers}",
            number(contribution, digits),
            "; ".join(remarks),
            phase="backward",
            node=node,
            value=total,
            user=user,
            position=position,
            contribution=contribution,
        )
    yield from (Heading("Result"), Prose("The gradient at each leaf."))
    for node in names:
        if node.op is None:
            result = number(grad[node], digits)
            yield NodeStep(symbol[node], "", result, phase="result", node=node, value=grad[node])


def _scene(
    data: dict[Value, float], given: dict[Value, str], steps: list[NodeStep], speller: Speller
) -> Scene:
    nodes = list(data)
    edges = sum(len(node.inputs) for node in nodes)
    if len(nodes) > MOST_NODES_ON_A_PAGE or edges > MOST_EDGES_ON_A_PAGE:
        raise PageTooLarge(
            f"This graph is too large for a page: {len(nodes):,} nodes and {edges:,} edges, where "
            f"the limits are {MOST_NODES_ON_A_PAGE} and {MOST_EDGES_ON_A_PAGE}. Explain a smaller "
            "part, use explain_network for a network, or save as .md or .txt."
        )
    sheet = GraphSheet(folding.whole(nodes), speller.names, speller.digits)
    start: dict[Slot, str] = {}
    for node in speller.names:
        texts = given.get(node, ""), "", ""
        start.update({(sheet.ids[node], i): text for i, text in enumerate(texts)})
    if not sheet.is_large:  # labels on the edges double the time that the layout takes
        start.update(
            {(sheet.edge_id(s.user, s.position), 0): "" for s in steps if s.user is not None}
        )
    frames = list(_frames(steps, sheet, speller))
    with np.errstate(all="ignore"):
        _add_guesses(frames, steps, data, leeway.Rounding(speller.digits))
    widest = widest_texts(start, frames)

    def look(node: Value) -> dict[str, str]:
        rows = [(name, widest[sheet.ids[node], i]) for i, name in enumerate(("data", "grad", ""))]
        return {"label": sheet.box(node, rows, live=True)}

    def edge_look(node: Value, position: int, slope: float) -> dict[str, str]:
        text = widest.get((sheet.edge_id(node, position), 0))
        return {"label": f"<{style.text(text, style.LIVE_INK)}>"} if text else {}

    output = speller.names[nodes[-1]]
    legend = [*fill_keys("gradient"), Key("leaf", "a leaf"), Key("oval", "a constant")]
    legend += [Key("line", "× is the local derivative", style.LINE)] * (not sheet.is_large)
    conventions = [f"A node's grad is $∂{output}/∂node$: the sum of what its users pass back."]
    leaves = [step for step in steps if step.phase == "result"]
    words = _summary(output, data[nodes[-1]], leaves, speller), [leaf.line() for leaf in leaves]
    return Scene(sheet.picture(look, edge_look), start, frames, legend, conventions, *words)


def _summary(output: str, value: float, leaves: list[NodeStep], speller: Speller) -> list[str]:
    lines = [f"${output} = {speller.numeral(value)[0]}$."]
    if moving := [step for step in leaves if abs(step.value) > 0]:
        top = max(moving, key=lambda step: abs(step.value))
        lines.append(
            f"No leaf matters more than ${speller.names[top.node]}$: raising it a little "
            f"{'raises' if top.value > 0 else 'lowers'} ${output}$ "
            f"{speller.numeral(abs(top.value))[0]} times as much."
        )
    return lines


def _add_guesses(
    frames: list[Frame], steps: list[NodeStep], data: dict[Value, float], rounding: leeway.Rounding
) -> None:
    """Which guesses are right at each step."""
    gathered: dict[Value, tuple[float, float]] = {}  # each gradient so far, and its leeway
    slopes: dict[Value, Any] = {}
    for frame, step in zip(frames, steps):
        node, user = step.node, step.user
        if step.phase == "forward":
            inputs = [data[source] for source in node.inputs]
            frame.right = rounding.spans(step.value, leeway.of_value(node, inputs, rounding))
            slopes[node] = leeway.of_slopes(node, step.value, inputs, rounding)
        elif user is None:
            gathered.setdefault(node, (step.value, 0.0))
            frame.right = rounding.spans(*gathered[node])
        else:
            gradient, slope = gathered[user][0], user.slopes[step.position]
            error = float(rounding.gap(gradient)) * abs(slope)
            error += abs(float(rounding.shown(gradient))) * float(slopes[user][step.position])
            error = error if math.isfinite(error) else 0.0
            frame.right = rounding.spans(step.contribution, error)
            before, earlier = gathered.get(node, (0.0, 0.0))
            error += earlier + float(rounding.gap([before, step.contribution]).sum())
            gathered[node] = step.value, error
            frame.running = rounding.spans(step.value, error)


def _frames(steps: list[NodeStep], sheet: GraphSheet, speller: Speller) -> Iterator[Frame]:
    ids = sheet.ids
    scale = style.largest(step.value for step in steps if step.phase != "forward")
    waiting: dict[Value, deque[str]] = {node: deque() for node in speller.names}
    for step in steps:
        if step.user is not None:
            waiting[step.node].append(speller.names[step.user])

    def status(node: Value) -> str:
        users = waiting[node]
        return (
            f"waits for {abridged(len(users), users.__getitem__, ', ', 4)}" if users else "complete"
        )

    for step in steps:
        node, here = step.node, ids[step.node]
        frame = Frame(here, owns=[here])
        frame.masks[here, _DATA if step.phase == "forward" else _GRAD] = "?"
        frame.masks[here, FILL] = ""
        at_work = node if step.phase == "forward" else step.user
        if at_work is not None and at_work.op is not None:
            frame.about = glossary.line_on(at_work.op)
        if step.phase == "forward":
            frame.lit = [sheet.edge_id(node, i) for i in range(len(node.inputs))]
            frame.lit += [ids[source] for source in node.inputs]
            frame.writes[here, _DATA] = step.result
        elif step.phase == "backward":
            if step.user is None:
                frame.writes.update({(ids[other], _WAITS): status(other) for other in waiting})
            else:
                edge = sheet.edge_id(step.user, step.position)
                frame.lit, frame.owns = [edge, ids[step.user]], [here, edge]
                waiting[node].popleft()
                if not sheet.is_large:
                    slope = step.user.slopes[step.position]
                    frame.writes[edge, 0] = f"×{factor(slope, speller.digits)}"
                frame.writes[here, _WAITS] = status(node)
            frame.writes[here, _GRAD] = speller.numeral(step.value)[0]
            frame.writes[here, FILL] = style.themed_fill(step.value, scale)
        yield frame
