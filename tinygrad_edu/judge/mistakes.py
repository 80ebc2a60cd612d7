"""The known mistakes in backpropagation. Each is a rewrite of one formula of the sheet.

Their names, and what each means, are in causes.py.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .. import ops
from ..delta.transfers import ACTIVATIONS, LINEAR, SIGMOID, SOFTMAX, Transfer
from ..sheet.expressions import (
    ActivationCall,
    Expr,
    Gather,
    OpCall,
    OutputCount,
    Product,
    Reduced,
    Reshaped,
    Scatter,
    Transposed,
    replaced,
    times,
    total,
    walk,
)
from ..sheet.network import DECAY, MOMENTUM, RATE, NetworkSheet
from ..support.tables import Index
from .slips import Rewrite, Site, Slip, making, sites_by_layer

_WIDEST_TRIED_IN_FULL = 16


class Mistake(NamedTuple):
    """The advice that mends a mistake, and its slips. The usual one is first.

    `advice` names the general rules of sheet/rules.py in braces.
    """

    advice: str
    slips: Callable[[Site], Iterable[Slip]]


def _scaling(
    targets: Iterable[str], factor: Callable[[Site], float], is_common: bool = True
) -> list[Slip]:
    def rewrite(at: Site, right: Expr) -> Expr:
        return OpCall(ops.mul, (factor(at), right))

    return [Slip(target, rewrite, is_common, is_factor=True) for target in targets]


def _times(site: Site, factor: Callable[[Site], float], is_common: bool = True) -> list[Slip]:
    """In δ, which the layers below inherit, or only in the gradients that the layer shows."""
    targets = ["delta", "signal in a change"]
    if site.sheet.problem.l2:  # the factor may have reached the penalty too
        targets.append("change")
    return _scaling(targets, factor, is_common)


def _sign(site: Site) -> list[Slip]:
    def uphill(at: Site, update: Expr) -> Expr:
        assert isinstance(update, OpCall)
        return OpCall(ops.sub if update.op is ops.add else ops.add, update.operands)

    return [*_times(site, lambda _: -1.0), Slip("update", uphill)]


def _over_outputs(site: Site) -> list[Slip]:
    count = len(site.of_pass.network.outputs)
    if count == 1:
        return []
    error = site.sheet.problem.rule.whole(site.cells.out, OutputCount(count))
    is_mean = any(isinstance(part, OutputCount) for part in walk(error))
    factor = float(count) if is_mean else 1 / count
    return [*_times(site, lambda _: factor), *_times(site, lambda _: 1 / factor, False)]


def _over_patterns(site: Site) -> list[Slip]:
    def factor(at: Site) -> float:
        return float(at.patterns) if at.sheet.problem.is_mean else 1 / at.patterns

    if len(site.sheet.batches[0]) == 1:
        return []
    in_one = _scaling(("weights' share", "biases' share"), factor, False)
    return [*_times(site, factor), *in_one, *_times(site, lambda at: 1 / factor(at), False)]


def _loss_cancels_slope(site: Site) -> bool:
    is_output = site.cells.target is not None
    has_partner = bool(site.sheet.problem.rule.partner)
    return is_output and has_partner and site.cells.layer.f in (SIGMOID, SOFTMAX)


def _with_slope(site: Site, slope: Callable[[Site], Expr], is_common: bool = True) -> list[Slip]:
    """Another f′. On paper it shows in the blank for f′, or else only in δ."""
    is_common &= not _loss_cancels_slope(site)  # where it does, few learners work f′ out at all
    return [
        Slip("slope", lambda at, _: slope(at), is_common),
        Slip("delta", lambda at, _: times(slope(at), at.cells.upstream), is_common),
    ]


def _no_slope(site: Site) -> list[Slip]:
    """Most of those who leave f′ out of δ have filled in its blank rightly."""
    return [] if site.cells.layer.f is LINEAR else _with_slope(site, lambda _: 1.0)[::-1]


def _at_output(site: Site) -> list[Slip]:
    f = site.cells.layer.f
    if f in (LINEAR, SOFTMAX):
        return []
    return _with_slope(site, lambda at: ActivationCall(f, at.cells.out, at.cells.at, is_slope=True))


def _shortcut(site: Site) -> list[Slip]:
    shortcut = site.cells.layer.f.f_prime_from_out
    return _with_slope(site, lambda at: shortcut(at.cells.net)) if shortcut else []


def _other_slope(site: Site) -> Iterator[Slip]:
    def slips(other: Transfer) -> Iterator[Slip]:
        def from_net(at: Site) -> Expr:
            return ActivationCall(other, at.cells.net, at.cells.at, is_slope=True)

        if shortcut := other.f_prime_from_out:
            yield from _with_slope(site, lambda at: shortcut(at.cells.out))
        # A relu's f′ is mostly 1, and then it is likelier that f′ was left out.
        yield from _with_slope(site, from_net, is_common=shortcut is not None)

    if site.cells.slope is not None and site.cells.probability is None:
        for name in ("sigmoid", "tanh", "relu"):
            if name != site.cells.layer.f.name:
                yield from slips(ACTIVATIONS[name])
        f, leaky = site.cells.layer.f, ACTIVATIONS["leaky_relu"]
        if f.name == leaky.name and f is not leaky:  # the leak was changed in f, but not in f′
            yield from slips(leaky)


def _diagonal(site: Site) -> Iterator[Slip]:
    def of_logits(at: Site, right: Expr) -> Expr:
        notation, target, p = at.sheet.notation, at.cells.target, at.cells.probability
        if target is None or p is None:
            return right
        factor = notation.sign * (at.mean if notation.signal_holds_mean else 1.0)
        return times(factor, times(target, 1.0 - p))

    if site.cells.layer.f is SOFTMAX:
        yield Slip("delta", lambda at, _: at.cells.upstream * at.cells.out * (1.0 - at.cells.out))
    elif site.cells.target is not None and site.sheet.problem.rule.squash_name == "softmax":
        yield Slip("delta", of_logits)


def _extra(site: Site) -> Iterator[Slip]:
    def by_slope(at: Site, delta: Expr) -> Expr:
        p = at.cells.probability
        return delta if p is None else delta * p * (1.0 - p)

    def by_jacobian(at: Site, delta: Expr) -> Expr:
        out = at.cells.out
        return out * (delta - Reduced(ops.total, out * delta, at.cells.layer.size))

    if site.cells.probability is not None:
        yield Slip("delta", by_slope)
    if _loss_cancels_slope(site) and site.cells.layer.f is SOFTMAX:
        yield Slip("delta", by_jacobian)


def _penalties(site: Site) -> list[bool]:
    """A learner may use a weight's gradient before or after adding the penalty to it."""
    return [False, True] if site.sheet.problem.l2 else [False]


def _updated(site: Site) -> list[Slip]:
    def moved(direction: float, has_penalty: bool) -> Rewrite:
        def rewrite(at: Site, weights: Expr) -> Expr:
            sheet, block, step = at.sheet, at.block, at.of_pass.step
            factor = sheet.notation.sign * (1.0 if sheet.notation.signal_holds_mean else at.mean)
            summed = Product(at.cells.delta, Transposed(block.inputs), at.patterns, "patterns")
            change = times(factor, summed)
            if has_penalty:
                change = change - DECAY * block.weights
            new = weights + times(direction, RATE) * change
            if sheet.training.momentum and step > 0:
                before = sheet.banks.formula(block.places, at.of_pass.network.fixed, step - 1)
                new = new + MOMENTUM * (block.weights - before)
            return new

        return rewrite

    # Where each pattern is worked by itself, no weight can move until all the δs are known.
    if not site.sheet.training.lr or len(site.sheet.passes) > len(site.sheet.batches):
        return []
    ways = [moved(direction, each) for direction in (1.0, -1.0) for each in _penalties(site)]
    return [Slip("weights going back", rewrite) for rewrite in ways]


def _transposed(site: Site) -> list[Slip]:
    def rewrite(at: Site, matrix: Expr) -> Expr:
        rows, columns = at.block.places.shape
        return Transposed(matrix) if rows == columns else matrix

    if not any(len(block.places) == len(block.sources) > 1 for block in site.cells.blocks):
        return []
    return [Slip("weights going back", rewrite), Slip("weights' share", rewrite)]


def _one_term(site: Site) -> list[Slip]:
    def only(k: int) -> Rewrite:
        def rewrite(at: Site, weights: Expr) -> Expr:
            row = np.array([min(k, at.cells.layer.size - 1)])
            return Scatter(weights, row, row, at.cells.layer.size)

        return rewrite

    def straight_across(at: Site, weights: Expr) -> Expr:
        above, below = at.block.places.shape
        kept = np.minimum(np.arange(below), above - 1) * below + np.arange(below)
        return Reshaped(Scatter(Reshaped(weights, below, 1), kept, kept, above * below), 1, below)

    above = site.cells.layer.size
    if above == 1:
        return []
    units = range(above) if above <= _WIDEST_TRIED_IN_FULL else (0, above - 1)
    return [Slip("weights going back", each) for each in (*map(only, units), straight_across)]


def _raw(site: Site) -> list[Slip]:
    if site.cells.layer.f is LINEAR:
        return []
    is_common = not _loss_cancels_slope(site)
    return [Slip("signal going back", lambda at, _: at.cells.upstream, is_common)]


def _filled(rows: int, value: int) -> Index:
    return np.full(rows, value, np.int64)


def _ones(at: Site, inputs: Expr) -> Expr:
    rows = len(at.block.sources)
    return Gather((), _filled(rows, -1), _filled(rows, 0), np.ones(rows), len(at.of_pass.rows))


def _summed(at: Site, share: Expr) -> Expr:
    rows = at.cells.layer.size
    summed = Reduced(ops.total, share, rows)
    return Gather((summed,), _filled(rows, 0), _filled(rows, 0), np.zeros(rows))


def _from_weights(site: Site) -> list[Slip]:
    def summed(has_penalty: bool) -> Rewrite:
        def rewrite(at: Site, right: Expr) -> Expr:
            notation, sums = at.sheet.notation, list[Expr]()
            for part in dict.fromkeys(part for _, part in at.parts("weights' share")):
                block = at.cells.blocks[part.block]
                share: Expr = part
                if has_penalty:
                    factor = notation.sign / (1.0 if notation.signal_holds_mean else at.mean)
                    share = part - times(factor, DECAY * block.weights)
                sums.append(Reduced(ops.total, share, len(block.sources), "patterns"))
            return total(sums) if sums else 0.0 * right

        return rewrite

    return [Slip("biases' share", summed(each)) for each in _penalties(site)]


def _no_bias(site: Site) -> list[Slip]:
    return [Slip("added bias", lambda _, bias: 0.0 * bias)]


def _in_base_10(site: Site) -> list[Slip]:
    def in_base_10(part: Expr) -> Expr:
        is_log = isinstance(part, OpCall) and part.op in (ops.log, ops.xlogy)
        return part / math.log(10) if is_log else part

    if site.cells.probability is None:
        return []
    return [Slip("error", lambda _, error: replaced(error, in_base_10))]


def _overwritten(site: Site) -> Iterator[Slip]:
    """`=` stands for `+=`, so only the first or the last term of a sum is left."""

    def one_use(which: int) -> Rewrite:
        def rewrite(at: Site, uses: Expr) -> Expr:
            terms = _terms(uses)
            # In each pass, the uses of a weight are terms of their own. The patterns still add up.
            count = len(terms) // len(at.sheet.passes_of(at.of_pass.step)) or 1
            return total(terms[which % count :: count])

        return rewrite

    def one_path(which: int) -> Rewrite:
        def rewrite(at: Site, delta: Expr) -> Expr:
            paths = at.cells.upstream
            return replaced(delta, lambda part: _terms(paths)[which] if part is paths else part)

        return rewrite

    layers = site.of_pass.layers
    family = next(each for each in site.of_pass.network.families if site.cells.at in each)
    if len(family) > 1:
        yield from (Slip("sum over uses", one_use(which)) for which in (0, -1))
    if any(len(_terms(layers[at].upstream)) > 1 for at in family):
        yield from (Slip("delta", one_path(which)) for which in (0, -1))


def _terms(formula: Expr) -> tuple[Expr, ...]:
    return (
        formula.operands if isinstance(formula, OpCall) and formula.op is ops.total else (formula,)
    )


def _fitted(site: Site) -> list[Slip]:
    """This mistake has no slips of its own, since its number is fitted to the learner's."""
    return []


# Slips of one formula are made in this order: those that replace it, and then those that scale it.
MISTAKES = {
    "missing_derivative": Mistake("{output} and {hidden}", _no_slope),
    "derivative_at_output": Mistake(
        "f′ is taken before the activation: {hidden}",
        _at_output,
    ),
    "shortcut_at_net": Mistake(
        "in $s · (1 − s)$ and $1 − s^{{2}}$, $s$ is the number after the activation",
        _shortcut,
    ),
    "other_slope": Mistake(
        "each layer has the f′ of its own activation: $s · (1 − s)$ is for a sigmoid's output $s$, "
        "and $1 − s^{{2}}$ for a tanh's",
        _other_slope,
    ),
    "softmax_diagonal": Mistake(
        "each score moves every probability, by $−p_{{k}} · p_{{m}}$ too, which gives {output}",
        _diagonal,
    ),
    "overwritten_gradient": Mistake(
        "whatever is used several times gets the sum of the gradients from all its uses",
        _overwritten,
    ),
    "extra_derivative": Mistake(
        "the loss has cancelled f′ already: {output}",
        _extra,
    ),
    "sign": Mistake("{sign}, so {gradient}", _sign),
    "factor_two": Mistake(
        "{error}, so {output}: a square brings down a 2, and a ½ cancels it",
        lambda site: [*_times(site, lambda _: 2.0), *_times(site, lambda _: 0.5, False)],
    ),
    "mean_over_outputs": Mistake("{error}", _over_outputs),
    "batch_scale": Mistake(
        "the gradient of a mean is divided by the number of patterns once, and that of a sum never",
        _over_patterns,
    ),
    "updated_weights": Mistake(
        "{hidden} uses the old weights: compute every δ before any weight moves",
        _updated,
    ),
    "transposed": Mistake(
        "{layout}: {hidden} and {weight}",
        _transposed,
    ),
    "missing_sum": Mistake(
        "{hidden} gathers from every unit that this one feeds",
        _one_term,
    ),
    "raw_error": Mistake(
        "what goes back through the weights is δ, with f′ in it: {hidden}",
        _raw,
    ),
    "missing_input": Mistake(
        "{weight}",
        lambda site: [Slip("inputs in a change", _ones)],
    ),
    "missing_bias": Mistake(
        "a bias is a weight on a constant input of 1, so {bias}",
        lambda site: [Slip("biases' share", lambda _, share: 0.0 * share)],
    ),
    "bias_from_weights": Mistake(
        "a bias has an input of its own, which is 1, so {bias}",
        _from_weights,
    ),
    "bias_summed": Mistake(
        "each bias has its own δ, {bias}: add over the patterns only",
        lambda site: [Slip("biases' share", _summed)],
    ),
    "forgotten_bias": Mistake("{net}", _no_bias),
    "missing_rate": Mistake(
        "each step is scaled by the learning rate: {update}",
        lambda site: [Slip("rate", lambda _, rate: 1.0)],
    ),
    "log_base": Mistake(
        "log is the natural logarithm, which a calculator calls ln: {error}",
        _in_base_10,
    ),
    "forward_pass": Mistake(
        "work the forward pass again: {net}",
        _fitted,
    ),
    "scaled": Mistake(
        "look for a stray or a missing constant in that one line",
        _fitted,
    ),
}


def every_slip(sheet: NetworkSheet, causes: Iterable[str] = MISTAKES) -> list[Slip]:
    """Every known way to go wrong on this sheet. Each is made in all the uses of one layer."""
    layers = sites_by_layer(sheet)
    return [slip for cause in causes for slip in slips_in(layers, cause)]


def slips_in(layers: list[tuple[Site, ...]], cause: str) -> list[Slip]:
    """The ways to make one mistake in these layers, each of which is given by all its sites."""
    found, rank = [], list(MISTAKES).index(cause)
    for sites in layers:
        for slip in MISTAKES[cause].slips(sites[-1]):
            slip.cause, slip.rank, slip.sites = cause, rank, sites
            slip.cells = {ref: site for site in sites for ref in site.cells_with(slip.target)}
            if slip.cells:
                found.append(slip)
    return found


def usual_slips(sheet: NetworkSheet, cause: str) -> list[Slip]:
    """A mistake as it is usually made: a factor once, at the output, and others in each layer."""
    return usual_among(slips_in(sites_by_layer(sheet), cause))


def usual_among(slips: Iterable[Slip]) -> list[Slip]:
    """The same, from the slips of one mistake."""
    firsts: dict[Site, Slip] = {}
    for slip in slips:
        if slip.is_common:
            firsts.setdefault(slip.sites[0], slip)
    return [
        slip
        for slip in firsts.values()
        if (not slip.is_factor or slip.sites[-1].cells.target is not None)
        and (slip.cause, slip.target) != ("transposed", "weights' share")
    ]


def with_mistake(sheet: NetworkSheet, cause: str) -> NetworkSheet | None:
    """The sheet of a learner who makes this mistake in the usual way, if it can be made."""
    slips = usual_slips(sheet, cause)
    return making(sheet, slips) if slips else None


def advice(cause: str, rules: Mapping[str, str]) -> str:
    """What mends a mistake, as prose. `rules` are the general rules in the course's notation."""
    return MISTAKES[cause].advice.format(**rules)


def about_reduction(is_mean: bool) -> str:
    """To go with "batch_scale", since it may be the question that is wrong, and not the answer."""
    own, other = ("mean", "sum") if is_mean else ("sum", "mean")
    return (
        f"Here the error is the {own} over the patterns. If in your exercise it is their {other}, "
        f'pass reduction="{other}".'
    )
