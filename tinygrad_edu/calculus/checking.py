"""`gradcheck` checks autograd's derivatives against finite differences, and writes a report."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from .. import losses, ops
from ..core.conveniences import numbers_of, set_numbers
from ..core.patterns import as_pattern, as_target
from ..engine import Value, as_value, topological_order
from ..support.arguments import as_count
from ..support.collector import collector_paused
from ..support.columns import argument_for, inputs_for
from ..support.report import Report
from ..support.sequences import is_sequence
from ..support.tables import Array, as_patterns
from . import verdicts
from .perturbations import PerturbedFunction, Runner
from .structures import Structure
from .sweeps import run_on_leaves
from .transforms import Function, call_to_differentiate, jacobian, require_function
from .verdicts import Finding

if TYPE_CHECKING:
    from ..nn import Module

MOST_DERIVATIVES = 1_000_000
HIGHEST_ORDER = 12  # the graph of a derivative may double with each order
MOST_WORK = 2_000_000_000  # inputs × nodes
FlatFunction = Callable[[list[Value]], Iterable[object]]  # from flat inputs to flat outputs

_COLUMNS = ("derivative", "autograd", "finite differences", "±", "verdict")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_NOTHING_CHECKED = (
    "{} through any op, so nothing was checked. Compute with the Values themselves, and not "
    "with their .data. For a model's weights, use tg.gradcheck(model, X, D)."
)
_SENTENCES = {
    verdicts.DISAGREES: "Autograd disagrees with finite differences on {}: check the rules.",
    verdicts.NOT_FINITE: "There is no finite slope to check for {}: see tg.find_nan, or move x.",
    verdicts.IN_DOUBT: "With so many faults found, there was no closer look at {}.",
    verdicts.ON_A_KINK: "The point is on a kink for {}: the left and right slopes differ.",
    verdicts.TOO_SMALL: "Rounding in f hides {}, so that is not checked closely.",
}
_MOST_NAMES_IN_A_SENTENCE = 5


def gradcheck(
    f: Function,
    x: object,
    D: object = None,
    loss: Function = losses.squared_error,
    *,
    order: int = 1,
) -> Report:
    """Check derivatives against finite differences, and return a report with a row for each.

    - `gradcheck(f, x, order=1)` checks every derivative of `f` at `x`, up to that `order`. `x` is
      arranged as for `grad`, and `f` may return several numbers.
    - `gradcheck(model, X, D, loss=...)` checks the slope of the total loss, over the patterns `X`
      and their targets `D`, for every weight of a Module.

    On a kink, any slope between the left one and the right one passes, and the report says so.
    The limits are a million derivatives, 2 billion for inputs × nodes, and order 12.

    >>> from tinygrad_edu import Op
    >>> wrong = Op("cube", lambda x: x**3, lambda out, x: (3.003 * x * x,))
    >>> gradcheck(lambda x: x**3, 2.0).ok, gradcheck(wrong, 2.0).ok
    (True, False)
    """
    require_function(f, "gradcheck")
    if not is_sequence(D):
        # In `gradcheck(f, x, 2)`, the number in third place is the order.
        order = as_count(order if D is None else D, "order")
        if order > HIGHEST_ORDER:
            raise ValueError(f"gradcheck goes up to order {HIGHEST_ORDER}, not {order}")
        if isinstance(x, np.ndarray):  # refuse a huge array before it is made into a list
            _require_at_most(x.size**order, MOST_DERIVATIVES, "derivatives")
        return _check_function(f, Structure(argument_for(f, x)), order)
    if not _is_module(f) or order != 1:
        raise TypeError("gradcheck(model, X, D) takes an nn.Module, and checks first derivatives")
    return _check_model(f, x, D, require_function(loss, "loss"))


def _is_module(f: object) -> TypeGuard[Module]:
    return hasattr(f, "weight_arrays")  # `nn` builds on this folder, so we cannot import it


def _check_function(f: Function, x: Structure, order: int) -> Report:
    derivatives_per_output = len(x.items) ** order
    _require_at_most(derivatives_per_output, MOST_DERIVATIVES, "derivatives")
    point = [as_value(item, "each item of x").data for item in x.items]
    if not all(map(math.isfinite, point)):
        raise ValueError(f"gradcheck needs a finite point, not {point}")

    def flat_f(leaves: list[Value]) -> list[object]:
        return call_to_differentiate(f, x.as_argument(leaves)).items

    leaves, outputs, edges = run_on_leaves(flat_f, point)
    _require_at_most(len(leaves) * len(edges.nodes), MOST_WORK, "inputs × nodes")
    used = _all_used_by(outputs)
    if any(isinstance(item, Value) and item in used for item in x.items):
        raise ValueError(
            "f uses the Values of x from outside, and not through its argument, so nothing would "
            "be checked. Build the result from the argument; for a model's weights, use "
            "tg.gradcheck(model, X, D) or delta.check"
        )
    if used.isdisjoint(leaves):
        return Report(False, _NOTHING_CHECKED.format("f does not depend on its argument"))
    _require_at_most(len(outputs) * derivatives_per_output, MOST_DERIVATIVES, "derivatives")
    findings = _check_each_order(flat_f, point, len(outputs), order)
    return _report(_derivative_names(len(outputs), x.names("x"), order), findings)


def _check_each_order(f: FlatFunction, point: list[float], count: int, order: int) -> list[Finding]:
    """Check the slopes of the `count` outputs of `f`, then the slopes of those, and so on."""
    findings: list[Finding] = []
    noise = np.zeros(count)
    for _ in range(order):
        leaves, outputs, _ = run_on_leaves(f, point)
        found, tolerances = _compare(functools.partial(_run_at, f), leaves, outputs, noise)
        findings += found
        f = _flat_jacobian(f)
        noise = tolerances.ravel() / 8  # `Estimate.admits` allows for 8 times an error
    return findings


def _run_at(f: FlatFunction, point: list[float]) -> list[Value]:
    return [as_value(out) for out in f([Value(number) for number in point])]


def _flat_jacobian(f: FlatFunction) -> FlatFunction:
    matrix = jacobian(f)
    return lambda leaves: matrix(leaves).ravel()


def _derivative_names(count: int, variables: list[str], order: int) -> list[str]:
    """Name the derivatives of `count` outputs, up to `order`, as in ∂²f[0]/∂x[0]∂x[1]."""
    names = []
    fractions = [f"f[{i}]/" for i in range(count)] if count > 1 else ["f/"]
    for level in range(1, order + 1):
        fractions = [f"{start}∂{variable}" for start in fractions for variable in variables]
        power = str(level).translate(_SUPERSCRIPTS) if level > 1 else ""
        names += [f"∂{power}{fraction}" for fraction in fractions]
    return names


def _check_model(model: Module, X: object, D: object, loss: Function) -> Report:
    data = as_patterns(inputs_for(model, X), D)
    names = _weight_names(model)
    weights = list(names)

    def total_loss(X: Array, D: Array) -> Value:
        terms = []
        for x, d in zip(X.tolist(), D.tolist()):
            out = model(as_pattern(x, data.x_shape, data.labels))
            terms.append(loss(out, as_target(d, data.d_shape)))
        return as_value(ops.total(*terms), "the loss's result")

    def run_with_weights(point: list[float]) -> list[Value]:
        kept = numbers_of(weights).tolist()
        try:
            set_numbers(weights, point)
            return [total_loss(data.X, data.D)]
        finally:
            set_numbers(weights, kept)

    if len(data.X) > 1:  # refuse a large case before its whole graph is built
        nodes = len(topological_order(total_loss(data.X[:1], data.D[:1]))) * len(data.X)
        _require_at_most(len(weights) * nodes, MOST_WORK, "inputs × nodes")
    error = total_loss(data.X, data.D)
    if _all_used_by([error]).isdisjoint(weights):
        return Report(False, _NOTHING_CHECKED.format("The loss does not depend on any weight"))
    findings, _ = _compare(run_with_weights, weights, [error], np.zeros(1))
    return _report([f"∂E/∂{name}" for name in names.values()], findings)


def _weight_names(model: Module) -> dict[Value, str]:
    """Name each weight by its place in the model's `state_dict`, as in `layers.0.bias[1]`."""
    names = {weight: weight.label or "a weight" for weight in model.parameters()}
    # In reverse, so that a weight which is in two arrays ends with its name in the first.
    for key, (shape, weights) in reversed(model.weight_arrays().items()):
        names.update(zip(weights, Structure(np.empty(shape)).names(key)))
    return names


def _all_used_by(outputs: list[Value]) -> set[Value]:
    return {source for node in topological_order(*outputs) for source in node.inputs}.union(outputs)


def _compare(
    run: Runner, leaves: list[Value], outputs: list[Value], noise: Array
) -> tuple[list[Finding], Array]:
    """Return a finding for each first derivative, and the rounding in each of autograd's."""
    nodes = topological_order(*outputs, since=min(leaf.birth for leaf in leaves))
    _require_at_most(len(leaves) * len(nodes), MOST_WORK, "inputs × nodes")
    tolerances = verdicts.rounding_in_slopes(leaves, nodes, outputs)
    f = PerturbedFunction(run, leaves, nodes, outputs)
    return verdicts.compare(f, noise, tolerances), tolerances


def _require_at_most(size: int, most: int, what: str) -> None:
    if size > most:
        raise ValueError(
            f"gradcheck takes up to {most:,} {what}, but this has {size:,}: check a smaller case, "
            "such as a few rows. A wrong rule shows there too"
        )


@collector_paused
def _report(names: list[str], findings: list[Finding]) -> Report:
    rows = [
        (name, autograd, measured, float(f"{error:.0e}"), verdict)  # an error bar needs one digit
        for name, (autograd, measured, error, verdict) in zip(names, findings)
    ]
    flagged = [i for i, finding in enumerate(findings) if finding.verdict in verdicts.FAULTS]
    return Report(not flagged, _summary(names, findings), _COLUMNS, rows, flagged)


def _summary(names: list[str], findings: list[Finding]) -> str:
    """Write a sentence for each verdict other than agreement, with the derivatives that got it."""
    names_with: dict[str, list[str]] = {verdict: [] for verdict in (verdicts.AGREES, *_SENTENCES)}
    for name, finding in zip(names, findings):
        names_with[finding.verdict].append(name)
    lines = []
    for verdict, sentence in _SENTENCES.items():
        listed = ", ".join(names_with[verdict][:_MOST_NAMES_IN_A_SENTENCE])
        unlisted = len(names_with[verdict]) - _MOST_NAMES_IN_A_SENTENCE
        if unlisted > 0:
            listed += f" and {unlisted} more"
        if listed:
            lines.append(sentence.format(listed))
    return "\n".join(lines) or f"Autograd agrees with finite differences ({len(findings)} checked)."
