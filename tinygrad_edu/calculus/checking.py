"""gradcheck: autograd's derivatives against finite differences."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import losses, ops
from ..core.conveniences import numbers_of, set_numbers
from ..core.patterns import as_pattern, as_target
from ..engine import Value, as_value, topological_order
from ..support.arguments import as_count
from ..support.columns import argument_for, inputs_for
from ..support.report import Report
from ..support.sequences import is_sequence
from ..support.tables import as_patterns
from .differences import Estimate, estimate, quick_estimates, quick_step, steps_from
from .probes import Move, Probe
from .structures import Structure
from .sweeps import Edges, Twins, run_on_leaves
from .transforms import Function, is_differentiating, jacobian, require_function

_COLUMNS = ("derivative", "autograd", "finite differences", "±", "verdict")
_AGREES, _KINK, _FAINT = "agrees", "on a kink", "too small to measure"
_DISAGREES, _UNDEFINED = "DISAGREES", "NOT FINITE"
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_UNSTUDIED, _MOST_FAULTS_STUDIED = "in doubt", 50
_STUDIED_AT_ONCE = 64  # inputs
MOST_DERIVATIVES, MOST_WORK = 1_000_000, 2_000_000_000
_NOTHING_CHECKED = (
    "{} through any op, so nothing was checked. Compute with the Values themselves, and not "
    "with their .data. For a model's weights, use tg.gradcheck(model, X, D)."
)


def gradcheck(
    f: Function, x: Any, D: Any = None, loss: Function = losses.squared_error, *, order: int = 1
) -> Report:
    """Check derivatives against finite differences.

    `gradcheck(f, x, order=1)` checks every derivative of `f` at `x`, up to `order`.
    `gradcheck(model, X, D, loss=...)` checks the total loss's slope for every weight of a Module.
    It takes up to a million derivatives, and 2 billion inputs × nodes.
    On a kink, any slope between the left and the right one passes, and the report says so.

    >>> from tinygrad_edu import Op
    >>> wrong = Op("cube", lambda x: x**3, lambda out, x: (3.003 * x * x,))
    >>> gradcheck(lambda x: x**3, 2.0).ok, gradcheck(wrong, 2.0).ok
    (True, False)
    """
    require_function(f, "gradcheck")
    if not is_sequence(D):  # a number in third place is the order
        return _check_function(
            f, Structure(argument_for(f, x)), as_count(order if D is None else D, "order")
        )
    if not hasattr(f, "weight_arrays") or order != 1:
        raise TypeError("gradcheck(model, X, D) takes an nn.Module, and checks first derivatives")
    return _check_model(f, x, D, require_function(loss, "loss"))


def _check_function(f: Function, x: Structure, order: int) -> Report:
    point = [as_value(item, "each item of x").data for item in x.items]
    if not all(map(math.isfinite, point)):
        raise ValueError(f"gradcheck needs a finite point, not {point}")

    def checked(leaves: list[Any]) -> Any:
        token = is_differentiating.set(True)
        try:
            return Structure(f(x.as_argument(leaves))).items
        finally:
            is_differentiating.reset(token)

    leaves, outputs, _ = run_on_leaves(checked, point)
    used = _all_used(outputs)
    if any(isinstance(item, Value) and item in used for item in x.items):
        raise ValueError(
            "f uses the Values of x from outside, and not through its argument, so nothing would "
            "be checked. Build the result from the argument; for a model's weights, use "
            "tg.gradcheck(model, X, D) or delta.check"
        )
    if used.isdisjoint(leaves):
        return Report(False, _NOTHING_CHECKED.format("f does not depend on its argument"))
    count = len(outputs)
    _require_small(count * len(point) ** order, MOST_DERIVATIVES, "derivatives")
    names = [f"∂f[{i}]/" for i in range(count)] if count > 1 else ["∂f/"]
    rows, variables = [], x.names("x")
    function: Function = checked
    noise = np.zeros(count)
    for level in range(1, order + 1):

        def run(point: list[float], function: Function = function) -> list[Value]:
            return [as_value(out) for out in function([Value(number) for number in point])]

        power = "" if level == 1 else str(level).translate(_SUPERSCRIPTS)
        names = [f"{name}∂{variable}" for name in names for variable in variables]
        found, slack = _compare(run, *run_on_leaves(function, point)[:2], noise)
        noise = slack.ravel() / 8  # these slopes are the next order's function
        rows += [(f"∂{power}{name[1:]}", *each) for name, each in zip(names, found)]
        function = _flattened(jacobian(function))
    return _report(rows)


def _check_model(model: Any, X: Any, D: Any, loss: Function) -> Report:
    inputs, targets, _, x_shape, d_shape, labels = as_patterns(inputs_for(model, X), D)
    patterns = [
        (as_pattern(x, x_shape, labels), as_target(d, d_shape))
        for x, d in zip(inputs.tolist(), targets.tolist())
    ]
    names = {weight: weight.label or "a weight" for weight in model.parameters()}
    for key, (shape, held) in reversed(model.weight_arrays().items()):
        names.update(zip(held, Structure(np.empty(shape)).names(key)))
    weights = list(names)

    def total_loss(some: Any = patterns) -> Value:
        return as_value(ops.total(*[loss(model(x), d) for x, d in some]), "the loss's result")

    def run(point: list[float]) -> list[Value]:
        kept = numbers_of(weights).tolist()
        try:
            set_numbers(weights, point)
            return [total_loss()]
        finally:
            set_numbers(weights, kept)

    if len(patterns) > 1:  # refuse before the whole graph is built
        nodes = len(topological_order(total_loss(patterns[:1])))
        _require_small(len(weights) * nodes * len(patterns), MOST_WORK, "inputs × nodes")
    error = total_loss()
    if _all_used([error]).isdisjoint(weights):
        return Report(False, _NOTHING_CHECKED.format("The loss does not depend on any weight"))
    found, _ = _compare(run, weights, [error], np.zeros(1))
    return _report([(f"∂E/∂{name}", *each) for name, each in zip(names.values(), found)])


def _require_small(size: int, most: int, what: str) -> None:
    if size > most:
        raise ValueError(
            f"gradcheck takes up to {most:,} {what}, but this has {size:,}: check a smaller case, "
            "such as a few rows. A wrong rule shows there too"
        )


def _all_used(outputs: list[Value]) -> set[Value]:
    return {source for node in topological_order(*outputs) for source in node.inputs}.union(outputs)


def _report(found: list[tuple[Any, ...]]) -> Report:
    rows = [(*row[:3], float(f"{row[3]:.0e}"), row[4]) for row in found]
    flagged = [i for i, row in enumerate(rows) if row[-1] in (_DISAGREES, _UNDEFINED)]
    return Report(not flagged, _summary(rows), _COLUMNS, rows, flagged)


def _flattened(function: Function) -> Function:
    return lambda items: function(items).ravel()


def _compare(
    run: Function, leaves: list[Value], outputs: list[Value], noise: Any
) -> tuple[list[Any], Any]:
    """For each output and input: autograd's slope, the measured one, its error and the verdict.
    Also the rounding in autograd's slopes."""
    nodes = topological_order(*outputs, since=min(leaf.birth for leaf in leaves))
    _require_small(len(leaves) * len(nodes), MOST_WORK, "inputs × nodes")
    edges, probe = Edges(nodes), Probe(run, leaves, nodes, outputs)
    slopes = np.array(edges.jacobian(outputs, leaves))
    # A slope is a sum over paths. Where they cancel, it is as exact as the largest of them.
    twins = Twins([])
    order = [twins.twin_of(node, node.inputs, list(map(abs, node.slopes))) for node in nodes]
    sizes = Edges(order).jacobian([twins[y] for y in outputs], [twins[x] for x in leaves])
    slack = np.fmin(16 * np.finfo(float).eps * np.array(sizes), 1e-9)

    point = np.array(probe.point)
    step, far = quick_step(point), np.maximum(abs(point), 1.0) / 4
    near = np.column_stack([*(point + np.outer([-2, -1, 1, 2], step)), point - far, point + far])
    with np.errstate(all="ignore"):
        values = probe.at([(j, x) for j, xs in enumerate(near.tolist()) for x in xs])
        values, middle = values.reshape(len(leaves), 6, -1).transpose(1, 2, 0), probe.value[:, None]
        *measured, is_plain = quick_estimates(values[:4], middle, step, slopes)
        # Rounding may hide a faint slope nearby, so a slope of 0 must hold far out too.
        is_plain &= (slopes != 0) | (values[4:] == middle).all(axis=0)
    columns = (x.ravel().tolist() for x in (slopes, *measured))
    found: list[Any] = [(*row, _AGREES) for row in zip(*columns)]

    faults, doubted = 0, np.flatnonzero(~is_plain.all(axis=0)).tolist()
    studies = _along(probe, doubted)
    for j in doubted:
        moved = next(studies) if faults < _MOST_FAULTS_STUDIED else None
        for i in np.flatnonzero(~is_plain[:, j]).tolist():
            at = i * len(leaves) + j
            if moved is None:
                found[at] = (*found[at][:3], _UNSTUDIED)
                continue
            along = _component(moved, i)
            for blur in (noise[i], noise[i] + probe.rounding[i]):  # no blame for f's own rounding
                measure = functools.partial(estimate, along, probe.point[j], blur)
                found[at] = _judge(found[at][0], slack[i, j], measure)
                if found[at][-1] != _DISAGREES or Estimate(*found[at][1:3]).is_sharp:
                    break
            faults += found[at][-1] in (_DISAGREES, _UNDEFINED)
    return found, slack


def _along(probe: Probe, inputs: list[int]) -> Iterator[Callable[[float], list[float]]]:
    """The outputs as a function of each of these inputs."""
    known: dict[Move, list[float]] = {}

    def outputs(j: int, x: float) -> list[float]:
        if (j, x) not in known:
            known[j, x] = (probe.value if x == probe.point[j] else probe.at([(j, x)])[0]).tolist()
        return known[j, x]

    for start in range(0, len(inputs), _STUDIED_AT_ONCE):
        some = inputs[start : start + _STUDIED_AT_ONCE]
        known.clear()
        if probe.graph_is_all:  # then many points cost little more than one
            steps = ((j, step) for j in some for step in steps_from(probe.point[j]))
            moves = [(j, probe.point[j] + sign * step) for j, step in steps for sign in (-1, 1)]
            known.update(zip(moves, probe.at(moves).tolist()))
        yield from (functools.partial(outputs, j) for j in some)


def _component(function: Callable[[float], list[float]], i: int) -> Callable[[float], float]:
    return lambda number: function(number)[i]


def _judge(
    slope: float, slack: float, measure: Callable[[int], list[Estimate]]
) -> tuple[float, float, float, str]:
    left, right = measure(-1), measure(1)
    readings = measure(0) or left or right
    if not readings or not math.isfinite(slope):
        return slope, readings[-1].slope if readings else math.nan, math.nan, _UNDEFINED
    if (
        left
        and right
        and not any(a.admits(b.slope) or b.admits(a.slope) for a in left for b in right)
    ):
        low, high = sorted((left[0], right[0]))
        inside = low.slope <= slope <= high.slope or low.admits(slope) or high.admits(slope)
        is_clear = high.slope - low.slope > 1e-3 * max(abs(low.slope), abs(high.slope)) + slack
        is_slight = low.is_sharp and high.is_sharp and not readings[-1].admits(slope)
        if is_clear or (is_slight and inside):
            middle = float(np.mean([low.slope, high.slope]))
            return slope, middle, high.slope - middle, _KINK if inside else _DISAGREES
    for reading in readings:
        if reading.admits(slope) or abs(slope - reading.slope) <= slack:
            faint = abs(slope) > slack and reading.error > 1e-4 * abs(slope)
            return slope, *reading, _FAINT if faint else _AGREES
    return slope, *readings[-1], _DISAGREES


def _summary(rows: list[tuple[Any, ...]]) -> str:
    lines = []
    for verdict, sentence in (
        (_DISAGREES, "Autograd disagrees with finite differences on {}: check the rules."),
        (_UNDEFINED, "There is no finite slope to check for {}: see tg.find_nan, or move x."),
        (_UNSTUDIED, "With so many faults found, there was no closer look at {}."),
        (_KINK, "The point is on a kink for {}: the left and right slopes differ."),
        (_FAINT, "Rounding in f hides {}, so that is not checked closely."),
    ):
        if names := [row[0] for row in rows if row[-1] == verdict]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            lines.append(sentence.format(", ".join(names[:5]) + more))
    return "\n".join(lines) or f"Autograd agrees with finite differences ({len(rows)} checked)."
