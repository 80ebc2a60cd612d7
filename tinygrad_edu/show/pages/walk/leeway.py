"""How far a right guess may be from the exact result, when it is worked from rounded numbers."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import ops
from ....delta.closed_form import Site
from ....delta.transfers import SOFTMAX
from ....delta.worked import Step, Worked
from ....engine import Value
from ....sheet.writing.markup import number

MOST_NUMBERS_CHECKED = 100  # of one array
Span = tuple[float, float] | None  # None for inf and NaN, which are compared as text


class Rounding:
    """The errors that come of showing numbers to so many digits. It takes arrays too."""

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.relative = 0.5 * 10.0 ** (1 - digits)  # of one rounding, at worst

    def shown(self, x: Any) -> Any:
        """As read off the page."""
        numbers = [float(number(each, self.digits)) for each in np.ravel(x).tolist()]
        return np.reshape(numbers, np.shape(x))

    def gap(self, x: Any) -> Any:
        """Between a number and how it is shown."""
        return _apart(self.shown(x), x)

    def product(self, a: Any, b: Any) -> Any:
        """The error of a·b from the shown a and b, if it is rounded too."""
        gap = self.gap(b)
        return self.again(a * b, self.gap(a) * (np.abs(b) + gap) + np.abs(a) * gap)

    def again(self, x: Any, error: Any) -> Any:
        """The error after one more rounding. Exact work stays exact."""
        noise = 1e-12 * np.abs(x)
        is_rough = np.all(error >= noise) or error + self.gap(x) > noise  # gap is slow
        return error + is_rough * self.relative * (np.abs(x) + error)

    def spans(self, x: Any, error: Any) -> list[Span]:
        """The right guesses for each number of a result, row by row."""
        x, error = (np.ravel(each)[:MOST_NUMBERS_CHECKED] for each in (x, error))
        with np.errstate(all="ignore"):
            error = self.again(x, self.again(x, error)) + 1e-11 * np.abs(x)
            ends = np.column_stack([x - error, x + error])
        return [(e[0], e[1]) if np.isfinite(e).all() else None for e in ends.tolist()]


def _apart(a: Any, b: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(np.subtract(a, b)), posinf=0.0)


def of_value(node: Value, numbers: Sequence[float], rounding: Rounding) -> float:
    """For a node's data, where `numbers` are its inputs'."""
    assert node.op is not None
    error = 0.0
    if node.op is ops.dot:
        return float(rounding.product(*np.reshape(numbers, (2, -1))).sum())
    with contextlib.suppress(Exception):  # rounding may leave the op's domain
        error = _apart(node.op(*rounding.shown(numbers).tolist()), node.op(*numbers))
    return float(error)


def of_slopes(node: Value, out: float, numbers: Sequence[float], rounding: Rounding) -> Any:
    """For each of a node's slopes, by its rule or by the textbooks' shortcut from `out`."""
    assert node.op is not None
    out, inputs = float(rounding.shown(out)), rounding.shown(numbers).tolist()
    ways: list[Any] = [rounding.shown(node.slopes)]
    with contextlib.suppress(Exception):
        ways.append([float(slope) for slope in node.op.partials(out, *inputs)])
    if node.op in (ops.sigmoid, ops.tanh):
        ways.append([out - out * out if node.op is ops.sigmoid else 1 - out * out])
    return _apart(ways, node.slopes).max(axis=0)


class NetworkLeeway:
    """The errors of each quantity of a worked step. Arrays have a row per unit."""

    def __init__(self, worked: Worked) -> None:
        self.worked, self.rounding = worked, Rounding(worked.digits)
        self.outs = np.zeros_like(worked.outs)  # what the units above add to each δ's sum
        self.places = np.zeros(len(worked.run.weights))
        with np.errstate(all="ignore"):
            self.errors = self._of_loss(is_cancelled=False)[0]
            self.sites = {site.at: self._of_site(site) for site in reversed(worked.run.sites)}
            last, squash = worked.outs[worked.network.outputs], worked.loss.squash or (lambda x: x)
            self.chances = _apart(squash(self.rounding.shown(last)), worked.chances)
            decay = self.rounding.product(worked.problem.l2, worked.run.weights)
            self.places += decay

    def spans(self, step: Step, pattern: int) -> list[Span]:
        """The right guesses at a step. `pattern` is ignored where the step has them all."""
        return self.rounding.spans(step.value, self._of_step(step, pattern))

    def _of_step(self, step: Step, p: int) -> Any:
        worked, notation, quantity = self.worked, self.worked.notation, step.quantity
        layer, j = worked.network.layers[step.layer], step.unit
        if quantity == "error":
            return self.errors[p]
        if quantity == "total":
            return self.rounding.again(step.value, self.rounding.gap(worked.run.errors).sum())
        if quantity == "share":
            at, k, i = step.links[0]
            return self.sites[at]["shares"][k, i, p]
        own = self.sites.get(step.layer, {})
        is_copy = step.question == step.rule  # what it copies is hidden, and so is worked anew
        if quantity == "db":
            errors = self.places[layer.bias] + is_copy * own["delta"].sum(axis=1)
            return errors if j is None else errors[j]
        if quantity == "dw":
            errors = self.places[layer.weights]
            if j is not None:
                return errors[j, step.other]
            return errors if notation.weights_to_from else errors.T
        if quantity == "chance":
            units = range(layer.size) if j is None else [j]
            outputs = [k for u in units for k in worked.outputs.get(layer.units.start + u, ())]
            errors, j = self.chances[outputs], None if j is None else 0
        else:
            errors = own[quantity] + (is_copy and quantity == "out") * own["net"]
        if j is not None:
            return errors[j, p]
        return errors if notation.patterns_in_columns else errors.T

    def _of_site(self, site: Site) -> dict[str, Any]:
        """Also adds this layer's part to the layers below it, and to its weights."""
        worked, layer, r = self.worked, site.layer, self.rounding
        delta, net, out = worked.signal * site.delta, r.shown(site.net), r.shown(site.out)
        weight = site.weight[None] if layer.pool else site.weight[:, :, None]
        found = {
            "net": r.product(weight, site.inputs).sum(axis=1),
            "out": _apart(layer.f.f(net), site.out),
            "slope": _apart(layer.f.f_prime(net), site.slope),
            "shares": r.product(delta[:, None], weight),
        }
        if layer.f.f_prime_from_out:
            by_shortcut = _apart(layer.f.f_prime_from_out(out), site.slope)
            found["slope"] = np.maximum(found["slope"], by_shortcut)
        np.add.at(self.outs, layer.sources, found["shares"].sum(axis=0))
        mean = 1.0 if worked.notation.signal_holds_mean else worked.problem.scale
        np.add.at(self.places, layer.weights, mean * r.product(delta[:, None], site.inputs).sum(2))
        if layer.bias is not None:
            found["net"] += r.gap(worked.run.weights[layer.bias])[:, None]
            np.add.at(self.places, layer.bias, mean * r.gap(delta).sum(axis=1))

        error, is_cancelled = self.outs.copy(), worked.is_cancelled(site)
        if site.target is not None:
            own = abs(worked.signal) * self._of_loss(is_cancelled)[1]
            np.add.at(error, worked.network.outputs, own)
        error = found["blame"] = found["delta"] = error[layer.units]
        if is_cancelled:
            return found
        blame = worked.signal * (site.blame + site.uncancelled)
        error = r.again(blame, error)
        if layer.f is SOFTMAX:
            error = error + (r.product(blame, site.out) + error * out).sum(axis=0)
            found["delta"] = error * out + np.abs(delta) * 2 * r.relative
        else:
            slope = r.again(site.slope, found["slope"])
            found["delta"] = error * (np.abs(site.slope) + slope) + _apart(blame * slope, 0)
        return found

    def _of_loss(self, is_cancelled: bool) -> tuple[Any, Any]:
        """For each pattern's error, and for the blame on each output."""
        loss, r = self.worked.loss, self.rounding

        def terms(out: Any, d: Any) -> tuple[Any, Any]:
            if not (loss.partner or loss.squash):
                error, blame = loss.rule(out, d)
                return error[None], blame
            rest = (1 - d) * ("sigmoid" in (loss.partner, loss.squash_text))
            error = np.vstack([d * np.log(out), rest * np.log(1 - out)])
            if loss.squash or is_cancelled:
                return error, d - out
            return error, d / out - np.where(rest, rest / (1 - out), 0)

        exact = self.worked.chances, self.worked.problem.D.T
        error, blame = map(_apart, terms(*map(r.shown, exact)), terms(*exact))
        return error.sum(axis=0), blame
