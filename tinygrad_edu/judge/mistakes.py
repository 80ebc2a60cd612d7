"""This is the table of known mistakes in a network's backpropagation.

Each is a function that is given a layer (a `Site`), and returns the ways to make the mistake there
(its `Slip`s), the usual way first. slips.py lists what a slip can rewrite. To add a mistake, write
one such function here, and `diagnose`, marking and `check_backprop` will all know it:

    @mistake("the bias gradients have the wrong sign", advice="a bias is a weight on 1: {bias}")
    def bias_sign(site: Site) -> list[Slip]:
        # Right: Δb = δ.  Wrong: Δb = −δ.
        return [Slip("biases' share", lambda at, right: -right)]

Slips of one formula are made in the order of this file, so those that replace a formula come
before those that scale it. The formulas below have the article's signs, and `upstream` is −∂E/∂out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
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
from .slips import Rewrite, Site, Slip, rewritten_sheet, sites_by_layer

_MOST_UNITS_TRIED = 16  # in a wider layer, `missing_sum` tries only the first unit and the last

SlipMaker = Callable[[Site], list[Slip]]


class Mistake(NamedTuple):
    """A mistake has a `description` of what the learner did, the `advice` that mends it, and slips.

    In `advice`, a name in braces stands for that general rule of sheet/rules.py.
    """

    description: str
    advice: str
    slips: SlipMaker


MISTAKES: dict[str, Mistake] = {}


def mistake(description: str, advice: str) -> Callable[[SlipMaker], SlipMaker]:
    """Enter the function below into `MISTAKES`. Its name is the one that reports give."""

    def enter(slips: SlipMaker) -> SlipMaker:
        MISTAKES[slips.__name__] = Mistake(description, advice, slips)
        return slips

    return enter


# These mistakes are in f′.


@mistake("f′ is left out of δ", advice="{output} and {hidden}")
def missing_derivative(site: Site) -> list[Slip]:
    """Right: δ = f′(net)·upstream.  Wrong: δ = upstream."""
    if site.cells.layer.f is LINEAR:
        return []
    in_slope, in_delta = _wrong_slope(site, lambda at: 1.0)
    return [in_delta, in_slope]  # most who leave f′ out of δ have filled in its blank rightly


@mistake(
    "f′ is taken at the unit's output, so the activation is applied twice",
    advice="f′ is taken before the activation: {hidden}",
)
def derivative_at_output(site: Site) -> list[Slip]:
    """Right: f′(net).  Wrong: f′(out)."""
    f = site.cells.layer.f
    if f in (LINEAR, SOFTMAX):
        return []
    return _wrong_slope(
        site, lambda at: ActivationCall(f, at.cells.out, at.cells.at, is_slope=True)
    )


@mistake(
    "the weighted sum is put into a formula for f′ that is meant for the unit's output",
    advice="in $s · (1 − s)$ and $1 − s^{{2}}$, $s$ is the number after the activation",
)
def shortcut_at_net(site: Site) -> list[Slip]:
    """Right: f′ = out·(1 − out).  Wrong: f′ = net·(1 − net). It is the same for tanh."""
    shortcut = site.cells.layer.f.f_prime_from_out
    if shortcut is None:
        return []
    return _wrong_slope(site, lambda at: shortcut(at.cells.net))


@mistake(
    "the f′ of another activation is used",
    advice="each layer has the f′ of its own activation: $s · (1 − s)$ is for a sigmoid's output "
    "$s$, and $1 − s^{{2}}$ for a tanh's",
)
def other_slope(site: Site) -> list[Slip]:
    """Right, in a tanh layer: f′ = 1 − out².  Wrong: f′ = out·(1 − out), or another's f′(net)."""
    if site.cells.slope is None or site.cells.probability is not None:
        return []
    f = site.cells.layer.f
    others = [ACTIVATIONS[name] for name in ("sigmoid", "tanh", "relu") if name != f.name]
    if f.name == "leaky_relu" and f is not ACTIVATIONS["leaky_relu"]:
        others.append(ACTIVATIONS["leaky_relu"])  # the leak was changed in f, but not in f′
    return [slip for other in others for slip in _slope_of_other(site, other)]


def _slope_of_other(site: Site, other: Transfer) -> list[Slip]:
    def from_net(at: Site) -> Expr:
        return ActivationCall(other, at.cells.net, at.cells.at, is_slope=True)

    shortcut = other.f_prime_from_out
    if shortcut is None:  # a relu's f′ is mostly 1, and then it is likelier that f′ was left out
        return _wrong_slope(site, from_net, is_common=False)
    return _wrong_slope(site, lambda at: shortcut(at.cells.out)) + _wrong_slope(site, from_net)


def _wrong_slope(site: Site, slope: Callable[[Site], Expr], is_common: bool = True) -> list[Slip]:
    """Return the two ways to use this `slope` for f′: in the blank for f′, or only in δ."""
    if _loss_cancels_slope(site):  # then few learners work f′ out at all
        is_common = False
    return [
        Slip("slope", lambda at, right: slope(at), is_common),
        Slip("delta", lambda at, right: times(slope(at), at.cells.upstream), is_common),
    ]


def _loss_cancels_slope(site: Site) -> bool:
    """Tell whether this is a sigmoid or softmax output, under a loss on probabilities."""
    is_on_probabilities = bool(site.sheet.problem.rule.partner)
    return site.is_output and is_on_probabilities and site.cells.layer.f in (SIGMOID, SOFTMAX)


# These put another formula in the place of δ, or of a sum.


@mistake(
    "only the diagonal of softmax's Jacobian, p·(1 − p), is used",
    advice="each score moves every probability, by $−p_{{k}} · p_{{m}}$ too, which gives {output}",
)
def softmax_diagonal(site: Site) -> list[Slip]:
    """Right: δ = p·(upstream − Σ upstream·p).  Wrong: δ = upstream·p·(1 − p)."""

    def in_softmax_layer(at: Site, right: Expr) -> Expr:
        p = at.cells.out
        return at.cells.upstream * p * (1.0 - p)

    def in_loss_on_logits(at: Site, right: Expr) -> Expr:
        """Here upstream is d / p, so the wrong δ comes to d·(1 − p)."""
        d, p = at.cells.target, at.cells.probability
        if d is None or p is None:
            return right
        return times(at.sheet.notation.sign * at.mean_in_delta, times(d, 1.0 - p))

    if site.cells.layer.f is SOFTMAX:
        return [Slip("delta", in_softmax_layer)]
    if site.is_output and site.sheet.problem.rule.squash_name == "softmax":
        return [Slip("delta", in_loss_on_logits)]
    return []


@mistake(
    "one path, or one use of a number, is kept in place of their sum",
    advice="whatever is used several times gets the sum of the gradients from all its uses",
)
def overwritten_gradient(site: Site) -> list[Slip]:
    """Right: grad += term.  Wrong: grad = term, so only the first or the last term is left."""

    def one_use_of_a_weight(kept: int) -> Rewrite:
        def rewrite(at: Site, right: Expr) -> Expr:
            terms = _terms(right)  # there is one for each use in each pass
            uses = max(1, len(terms) // len(at.sheet.passes_of(at.of_pass.step)))
            return total(terms[kept % uses :: uses])  # the passes still add up

        return rewrite

    def one_path_from_a_unit(kept: int) -> Rewrite:
        def rewrite(at: Site, right: Expr) -> Expr:
            upstream = at.cells.upstream
            return _substituted(right, upstream, _terms(upstream)[kept])

        return rewrite

    slips = []
    first_or_last = (0, -1)
    family = next(each for each in site.of_pass.network.families if site.cells.at in each)
    if len(family) > 1:
        slips += [Slip("sum over uses", one_use_of_a_weight(kept)) for kept in first_or_last]
    if any(len(_terms(site.of_pass.layers[at].upstream)) > 1 for at in family):
        slips += [Slip("delta", one_path_from_a_unit(kept)) for kept in first_or_last]
    return slips


def _substituted(formula: Expr, old: Expr, new: Expr) -> Expr:
    """Put `new` for an operand `old`. Unlike `replaced`, this never walks through `old` itself."""
    if formula is old:
        return new
    if isinstance(formula, OpCall):
        return OpCall(formula.op, tuple(_substituted(each, old, new) for each in formula.operands))
    return formula


def _terms(formula: Expr) -> tuple[Expr, ...]:
    """Return the terms of a sum. Any other formula is its own only term."""
    if isinstance(formula, OpCall) and formula.op is ops.total:
        return formula.operands
    return (formula,)


@mistake(
    "a cross-entropy δ is multiplied by f′ again",
    advice="the loss has cancelled f′ already: {output}",
)
def extra_derivative(site: Site) -> list[Slip]:
    """Right: δ = d − p.  Wrong: δ = (d − p)·p·(1 − p), or d − p times softmax's Jacobian."""

    def times_slope(at: Site, right: Expr) -> Expr:
        p = at.cells.probability
        return right if p is None else right * p * (1.0 - p)

    def times_jacobian(at: Site, right: Expr) -> Expr:
        p = at.cells.out
        return p * (right - Reduced(ops.total, p * right, at.cells.layer.size))

    slips = []
    if site.cells.probability is not None:
        slips.append(Slip("delta", times_slope))
    if _loss_cancels_slope(site) and site.cells.layer.f is SOFTMAX:
        slips.append(Slip("delta", times_jacobian))
    return slips


# These are off by a factor.


@mistake("the sign is reversed", advice="{sign}, so {gradient}")
def sign(site: Site) -> list[Slip]:
    """Right: δ, and w ← w + η·Δw.  Wrong: −δ, or w ← w − η·Δw."""

    def uphill(at: Site, right: Expr) -> Expr:
        assert isinstance(right, OpCall)
        return OpCall(ops.sub if right.op is ops.add else ops.add, right.operands)

    return [*_wrong_factor(site, lambda at: -1.0), Slip("update", uphill)]


@mistake(
    "the numbers are off by a factor of 2",
    advice="{error}, so {output}: a square brings down a 2, and a ½ cancels it",
)
def factor_two(site: Site) -> list[Slip]:
    """Right: δ.  Wrong: 2·δ, or more rarely δ / 2."""
    doubled = _wrong_factor(site, lambda at: 2.0)
    halved = _wrong_factor(site, lambda at: 0.5, is_common=False)
    return doubled + halved


@mistake("a sum over the outputs and their mean are mixed up", advice="{error}")
def mean_over_outputs(site: Site) -> list[Slip]:
    """Right: δ.  Wrong, for K outputs: δ / K if the loss is their sum, and K·δ if it is a mean."""
    count = len(site.of_pass.network.outputs)
    if count == 1:
        return []
    error = site.sheet.problem.rule.whole(site.cells.out, OutputCount(count))
    is_mean = any(isinstance(part, OutputCount) for part in walk(error))
    factor = float(count) if is_mean else 1 / count
    mixed_up = _wrong_factor(site, lambda at: factor)
    the_other_way = _wrong_factor(site, lambda at: 1 / factor, is_common=False)
    return mixed_up + the_other_way


@mistake(
    "a sum over the patterns and their mean are mixed up",
    advice="the gradient of a mean is divided by the number of patterns once, and that of a sum "
    "never",
)
def batch_scale(site: Site) -> list[Slip]:
    """Right: Δw.  Wrong, for n patterns: Δw / n if E is their sum, and n·Δw if it is a mean."""

    def factor(at: Site) -> float:
        return float(at.patterns) if at.sheet.problem.is_mean else 1 / at.patterns

    if len(site.sheet.batches[0]) == 1:
        return []
    mixed_up = _wrong_factor(site, factor)
    in_one_array = _multiplying(["weights' share", "biases' share"], factor, is_common=False)
    the_other_way = _wrong_factor(site, lambda at: 1 / factor(at), is_common=False)
    return mixed_up + in_one_array + the_other_way


def _wrong_factor(
    site: Site, factor: Callable[[Site], float], is_common: bool = True
) -> list[Slip]:
    """Put the factor into δ, which the layers below inherit, or only into this layer's Δw."""
    targets = ["delta", "signal in a change"]
    if site.sheet.problem.l2:  # the factor may have reached the penalty too
        targets.append("change")
    return _multiplying(targets, factor, is_common)


def _multiplying(
    targets: list[str], factor: Callable[[Site], float], is_common: bool
) -> list[Slip]:
    def rewrite(at: Site, right: Expr) -> Expr:
        return OpCall(ops.mul, (factor(at), right))

    return [Slip(target, rewrite, is_common, is_factor=True) for target in targets]


# These are in passing δ back. The site is the layer above, which δ leaves.


@mistake(
    "δ is passed back through weights that have already been updated",
    advice="{hidden} uses the old weights: compute every δ before any weight moves",
)
def updated_weights(site: Site) -> list[Slip]:
    """Right: upstream = Wᵀ·δ.  Wrong: upstream = (W + η·ΔW)ᵀ·δ, or the same with W − η·ΔW."""

    def through_new_weights(direction: float, has_penalty: bool) -> Rewrite:
        def rewrite(at: Site, weights: Expr) -> Expr:
            sheet = at.sheet
            block = at.block
            step = at.of_pass.step
            summed = Product(at.cells.delta, Transposed(block.inputs), at.patterns, "patterns")
            change = times(sheet.notation.sign * at.mean_in_change, summed)
            if has_penalty:
                change = change - DECAY * block.weights
            new = weights + times(direction, RATE) * change
            if sheet.training.momentum and step > 0:
                before = sheet.banks.formula(block.places, at.of_pass.network.fixed, step - 1)
                new = new + MOMENTUM * (block.weights - before)
            return new

        return rewrite

    # Where each pattern is worked by itself, no weight can move until all the δs are known.
    has_a_pass_per_pattern = len(site.sheet.passes) > len(site.sheet.batches)
    if not site.sheet.training.lr or has_a_pass_per_pattern:
        return []
    return [
        Slip("weights going back", through_new_weights(direction, has_penalty))
        for direction in (1.0, -1.0)
        for has_penalty in _without_and_with_penalty(site)
    ]


def _without_and_with_penalty(site: Site) -> list[bool]:
    """A learner may use a weight's gradient before or after adding the penalty to it."""
    return [False, True] if site.sheet.problem.l2 else [False]


@mistake(
    "a weight matrix is used or written the wrong way round",
    advice="{layout}: {hidden} and {weight}",
)
def transposed(site: Site) -> list[Slip]:
    """Right: upstream = Wᵀ·δ, and ΔW = δ·inputsᵀ.  Wrong: W·δ, or inputs·δᵀ, if W is square."""

    def rewrite(at: Site, right: Expr) -> Expr:
        rows, columns = at.block.places.shape
        return Transposed(right) if rows == columns else right

    if not any(len(block.places) == len(block.sources) > 1 for block in site.cells.blocks):
        return []
    return [
        Slip("weights going back", rewrite),
        Slip("weights' share", rewrite, may_be_usual=False),
    ]


@mistake(
    "one unit stands in for the sum over all of them",
    advice="{hidden} gathers from every unit that this one feeds",
)
def missing_sum(site: Site) -> list[Slip]:
    """Right: upstream_j = Σ_k δ_k·w_kj.  Wrong: δ_k·w_kj for just one k, or δ_j·w_jj."""

    def from_one_unit(k: int) -> Rewrite:
        def rewrite(at: Site, weights: Expr) -> Expr:
            """Keep row k of the weights, and make the rest 0."""
            row = np.array([min(k, at.cells.layer.size - 1)])
            return Scatter(weights, row, row, at.cells.layer.size)

        return rewrite

    def straight_across(at: Site, weights: Expr) -> Expr:
        """Keep the diagonal of the weights. Any further columns keep their last row."""
        rows, columns = at.block.places.shape
        j = np.arange(columns)
        kept = np.minimum(j, rows - 1) * columns + j  # positions in the flattened matrix
        flat = Reshaped(weights, columns, 1)
        return Reshaped(Scatter(flat, kept, kept, rows * columns), 1, columns)

    size = site.cells.layer.size
    if size == 1:
        return []
    units = range(size) if size <= _MOST_UNITS_TRIED else (0, size - 1)
    rewrites = [*(from_one_unit(k) for k in units), straight_across]
    return [Slip("weights going back", rewrite) for rewrite in rewrites]


@mistake(
    "the error is passed back without the f′ of the layer that it leaves",
    advice="what goes back through the weights is δ, with f′ in it: {hidden}",
)
def raw_error(site: Site) -> list[Slip]:
    """Right: the layer below gets Wᵀ·δ.  Wrong: it gets Wᵀ·upstream, such as Wᵀ·(d − out)."""

    def upstream(at: Site, right: Expr) -> Expr:
        # With no δ cell in between, this formula holds that of every later time step. A Scatter of
        # all its rows changes no number, but the calculator works out what is in it only once.
        rows = np.arange(at.cells.layer.size)
        return Scatter(at.cells.upstream, rows, rows, len(rows))

    if site.cells.layer.f is LINEAR:
        return []
    return [Slip("signal going back", upstream, is_common=not _loss_cancels_slope(site))]


# These are in making Δw and Δb from δ.


@mistake("a weight's gradient lacks the input that the weight multiplies", advice="{weight}")
def missing_input(site: Site) -> list[Slip]:
    """Right: Δw_ji = δ_j·out_i.  Wrong: Δw_ji = δ_j, as if every input were 1."""

    def ones(at: Site, right: Expr) -> Expr:
        rows = len(at.block.sources)
        zeros = np.zeros(rows, np.int64)
        constant = np.full(rows, -1)  # no row is picked from an array
        return Gather((), constant, zeros, np.ones(rows), len(at.of_pass.rows))

    return [Slip("inputs in a change", ones)]


@mistake(
    "the bias gradients are left at zero",
    advice="a bias is a weight on a constant input of 1, so {bias}",
)
def missing_bias(site: Site) -> list[Slip]:
    """Right: Δb = δ.  Wrong: Δb = 0."""
    return [Slip("biases' share", lambda at, right: 0.0 * right)]


@mistake(
    "a bias's gradient is the sum of its unit's weight gradients",
    advice="a bias has an input of its own, which is 1, so {bias}",
)
def bias_from_weights(site: Site) -> list[Slip]:
    """Right: Δb_j = δ_j.  Wrong: Δb_j = Σ_i Δw_ji."""

    def row_sums(has_penalty: bool) -> Rewrite:
        def rewrite(at: Site, right: Expr) -> Expr:
            sums: list[Expr] = []
            for part in dict.fromkeys(part for _, part in at.parts("weights' share")):
                block = at.cells.blocks[part.block]
                share: Expr = part
                if has_penalty:  # the share is yet to be multiplied by the mean, and this is not
                    factor = at.sheet.notation.sign / at.mean_in_change
                    share = part - times(factor, DECAY * block.weights)
                # "patterns" is the sheet's name for the axis along a row.
                sums.append(Reduced(ops.total, share, len(block.sources), "patterns"))
            return total(sums) if sums else 0.0 * right

        return rewrite

    return [Slip("biases' share", row_sums(each)) for each in _without_and_with_penalty(site)]


@mistake(
    "every bias of a layer gets the sum over all its units",
    advice="each bias has its own δ, {bias}: add over the patterns only",
)
def bias_summed(site: Site) -> list[Slip]:
    """Right: Δb_j = δ_j.  Wrong: Δb_j = Σ_k δ_k, as from `delta.sum()` with no axis."""

    def one_sum_for_all(at: Site, right: Expr) -> Expr:
        units = at.cells.layer.size
        summed = Reduced(ops.total, right, units)
        zeros = np.zeros(units, np.int64)  # every unit picks row 0 of array 0
        return Gather((summed,), zeros, zeros, np.zeros(units))

    return [Slip("biases' share", one_sum_for_all)]


# These are in the forward pass and in the update.


@mistake("the bias is left out of a weighted sum", advice="{net}")
def forgotten_bias(site: Site) -> list[Slip]:
    """Right: net = W·inputs + b.  Wrong: net = W·inputs."""
    return [Slip("added bias", lambda at, right: 0.0 * right)]


@mistake(
    "the learning rate is left out of the update",
    advice="each step is scaled by the learning rate: {update}",
)
def missing_rate(site: Site) -> list[Slip]:
    """Right: w ← w + η·Δw.  Wrong: w ← w + Δw."""
    return [Slip("rate", lambda at, right: 1.0)]


@mistake(
    "the logarithm is taken to base 10",
    advice="log is the natural logarithm, which a calculator calls ln: {error}",
)
def log_base(site: Site) -> list[Slip]:
    """Right: E = −Σ d·ln p.  Wrong: E = −Σ d·log₁₀ p."""
    if site.cells.probability is None:
        return []
    return [Slip("error", lambda at, right: with_logs_to_base_10(right))]


def with_logs_to_base_10(formula: Expr) -> Expr:
    """Return the formula with each natural logarithm divided by ln 10."""

    def change(part: Expr) -> Expr:
        if isinstance(part, OpCall) and part.op in (ops.log, ops.log1p, ops.xlogy):
            return part / math.log(10)
        return part

    return replaced(formula, change)


# The last two have no slips, since a number in each is fitted to the learner's.


@mistake(
    "the gradients follow rightly from a wrong output",
    advice="work the forward pass again: {net}",
)
def forward_pass(site: Site) -> list[Slip]:
    """Right: out = f(net).  Wrong: out is any other number, which forward_pass.py fits."""
    return []


@mistake(
    "one array is off by a constant factor",
    advice="look for a stray or a missing constant in that one line",
)
def scaled(site: Site) -> list[Slip]:
    """Right: ΔW.  Wrong: c·ΔW for any constant c, which `Scaling` in search.py fits."""
    return []


# The table ends here. The functions below look things up in it.


def every_slip(sheet: NetworkSheet) -> list[Slip]:
    """Return every known way to go wrong on this sheet."""
    layers = sites_by_layer(sheet)
    return [slip for cause in MISTAKES for slip in slips_in(layers, cause)]


def slips_in(layers: list[tuple[Site, ...]], cause: str) -> list[Slip]:
    """Return the ways to make one mistake in these layers, each of which is given by its sites."""
    found = []
    rank = list(MISTAKES).index(cause)
    for sites in layers:
        for slip in MISTAKES[cause].slips(sites[-1]):
            slip.cause = cause
            slip.rank = rank
            slip.sites = sites
            slip.cells = {ref: site for site in sites for ref in site.cells_with(slip.target)}
            if slip.cells:  # a layer with no biases has no "biases' share", for example
                found.append(slip)
    return found


def usual_among(slips: Iterable[Slip]) -> list[Slip]:
    """Return those of one mistake's slips that a learner usually makes: each layer's first one.

    A factor is usually put in just once, at the output, and the layers below inherit it.
    """
    first_in_layer: dict[Site, Slip] = {}
    for slip in slips:
        if slip.is_common and slip.may_be_usual:
            first_in_layer.setdefault(slip.sites[0], slip)
    firsts = first_in_layer.values()
    return [slip for slip in firsts if not slip.is_factor or slip.sites[-1].is_output]


def with_mistake(sheet: NetworkSheet, cause: str) -> NetworkSheet | None:
    """Return the sheet with this mistake made in the usual way, or None if it cannot be made."""
    slips = usual_among(slips_in(sites_by_layer(sheet), cause))
    return rewritten_sheet(sheet, slips) if slips else None


def advice(cause: str, rules: Mapping[str, str]) -> str:
    """Return what mends a mistake. `rules` are the general rules in the course's notation."""
    return MISTAKES[cause].advice.format(**rules)


def about_reduction(is_mean: bool) -> str:
    """Return a remark for "batch_scale", where the question may be wrong and not the answer."""
    own = "mean" if is_mean else "sum"
    other = "sum" if is_mean else "mean"
    return (
        f"Here the error is the {own} over the patterns. If in your exercise it is their {other}, "
        f'pass reduction="{other}".'
    )
