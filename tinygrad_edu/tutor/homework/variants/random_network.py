"""This file draws all the numbers of an MLP, for `Exercise.random`.

On some numbers a mistake costs nothing: if an input is 1, for one, it does no harm to forget it.
So this draws candidates until it finds one on which every known mistake changes some answer.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .... import losses, nn
from ....delta.closed_form import Run
from ....delta.network import Network, WiredLayer
from ....delta.output_rules import OutputRule, output_rule
from ....delta.problem import NO_TARGET, Problem
from ....losses import Loss
from ....sheet.cells import Numbers
from ....sheet.evaluation import evaluate
from ....sheet.network import NetworkSheet, TrainingSettings
from ....support.arguments import as_count
from ....support.tables import Array
from ..setting.solutions import mistaken_sheets
from .dice import BIASES, INPUTS, SMALLEST_ANSWER, WEIGHTS, Dice, NetworkVariant, round_targets

# These are the mistakes that a variant must bring out, with the faintest first. The list must
# never change, so a mistake that is added to judge/mistakes.py has no say in a variant.
_MUST_SHOW = (
    "updated_weights",
    "derivative_at_output",
    "missing_sum",
    "transposed",
    "shortcut_at_net",
    "raw_error",
    "softmax_diagonal",
    "extra_derivative",
    "missing_derivative",
    "missing_input",
    "bias_from_weights",
    "bias_summed",
    "missing_bias",
    "mean_over_outputs",
    "factor_two",
    "sign",
)
_ROLES_OF_ANSWERS = ("net", "out", "error", "slope", "delta", "dw", "db", "weight", "bias")
_SMALLEST_EFFECT = 6  # units of the last decimal. A mistake must move some answer at least so far
_MOST_CANDIDATES = 150
_MOST_TRIES_FOR_A_UNIT = 200

# Between these two sizes of its net, a unit is neither near 0 nor saturated.
_GOOD_NETS = {
    "tanh": (0.3, 1.1),
    "relu": (0.3, 2.0),
    "leaky_relu": (0.3, 2.0),
    "softmax": (0.1, 1.0),
}
_GOOD_NETS_OTHERWISE = (0.3, 1.6)


class _Candidate(NamedTuple):
    parameters: Array  # in the network's order
    x: Array  # the inputs of the first pattern
    d: Array  # its target for each output


class _Flaws(NamedTuple):
    """This is what speaks against a further pattern. Tuples compare in order, so worst is first."""

    is_repeat: bool
    relus_amiss: int  # how far the count of the relus that are off is from the one that is wanted
    nets_amiss: float  # how far the nets lie outside `_GOOD_NETS`


def random_network(
    model: nn.MLP,
    *,
    inputs: int,
    patterns: int,
    inactive: int | None,
    loss: Loss,
    lr: float,
    decimals: int,
    seed: str,
) -> NetworkVariant:
    """Fill the model with the numbers that this seed gives, and return it with its patterns."""
    rule = output_rule(loss)
    network = _network_of(model, inputs)
    units_off = _units_off(network, inactive)
    first = _best_candidate(network, units_off, loss, lr, decimals, Dice(seed))
    model.load_state_dict(network.by_key(first.parameters))
    if patterns == 1:
        return NetworkVariant(model, first.x.tolist(), _as_loss_takes(first.d, rule))

    X, D = [first.x], [first.d]
    dice = Dice(f"patterns of {seed}")
    while len(X) < patterns:
        x, d = _further_pattern(network, units_off, rule, first, X, dice)
        X.append(x)
        D.append(d)
    return NetworkVariant(model, [x.tolist() for x in X], [_as_loss_takes(d, rule) for d in D])


def _network_of(model: nn.MLP, inputs: int) -> Network:
    """Return the model's wiring. Its activations must be built in, with no weights of their own."""
    x = [0.0] * inputs
    network = Problem(
        model, x, NO_TARGET, losses.squared_error, 0, "sum", has_rows=False, takes_functions=False
    ).network
    if list(network.keys) != list(model.state_dict()) or len(network.fixed):
        raise ValueError("a variant needs activations that have a name, such as 'tanh'")
    return network


def _units_off(network: Network, inactive: int | None) -> list[int]:
    """Return for each layer how many of its units are to be off. Only hidden relus can be."""
    count = None if inactive is None else as_count(inactive, "inactive", least=0)
    units_off = [0] * len(network.layers)
    for at, layer in enumerate(network.layers[:-1]):
        if layer.f.name == "relu":
            units_off[at] = min(1, layer.size - 1) if count is None else count
            if units_off[at] >= layer.size:
                raise ValueError(
                    f"inactive={count} leaves no unit on in a hidden layer of {layer.size}, and so "
                    f"no signal would pass: it can be {layer.size - 1} at most"
                )
    return units_off


def _as_loss_takes(d: Array, rule: OutputRule) -> list[float]:
    """Return a target for each output as it is, or as a class's index if the loss takes that."""
    if rule.name == "cross_entropy":
        return [int(d.argmax())]
    return list(d.tolist())


# Drawing the numbers


def _best_candidate(
    network: Network, units_off: Sequence[int], loss: Loss, lr: float, decimals: int, dice: Dice
) -> _Candidate:
    """Return the first candidate on which all shows clearly, or else the one that comes closest."""
    sizes = (network.inputs, *(layer.size for layer in network.layers))
    *hidden, output = (layer.f.name for layer in network.layers)
    activation = hidden[0] if hidden else "linear"
    sheets = _sheets(sizes, activation, output, loss, lr, bool(network.is_bias.any()))

    best, best_margin = None, -1.0
    for _ in range(_MOST_CANDIDATES):
        candidate = _draw_candidate(network, units_off, output_rule(loss), dice)
        least_margin = 1.0
        for margin in _margins(sheets, candidate, 10.0**-decimals, has_zeros=any(units_off)):
            least_margin = min(least_margin, round(margin, 6))
            if least_margin <= best_margin:
                break  # it has lost already, so its other margins need not be worked out
        if least_margin > best_margin:
            best, best_margin = candidate, least_margin
        if best_margin == 1:
            break
    assert best is not None  # no margin is below 0, so the first candidate was the best so far
    return best


def _draw_candidate(
    network: Network, units_off: Sequence[int], rule: OutputRule, dice: Dice
) -> _Candidate:
    """Draw the inputs, then each layer's weights to suit what it is fed, and then the targets."""
    parameters = np.zeros(network.parameters)
    x = np.array([dice.pick(INPUTS) for _ in range(network.inputs)])
    out = x
    for layer, count in zip(network.layers, units_off):
        nets: list[float] = []
        for places in layer.places:  # the places of one unit's weights, and then of its bias
            parameters[places], net = _draw_unit(layer, out, nets, dice)
            nets.append(net)
        if count:
            _switch_off(count, layer, parameters, nets, dice)
        out = layer.f.f(np.array(nets))
    return _Candidate(parameters, x, _draw_targets(out, network.layers[-1].f.name, rule, dice))


def _draw_unit(
    layer: WiredLayer, inputs: Array, other_nets: Sequence[float], dice: Dice
) -> tuple[list[float], float]:
    """Return a unit's weights and bias, and its net, which should differ from its neighbours'."""
    low, high = _GOOD_NETS.get(layer.f.name, _GOOD_NETS_OTHERWISE)
    for _ in range(_MOST_TRIES_FOR_A_UNIT):
        numbers = [dice.pick(WEIGHTS) for _ in inputs]
        if layer.bias is not None:
            numbers.append(dice.pick(BIASES))
        net = round(math.fsum(w * x for w, x in zip(numbers, [*inputs, 1.0])), 9)
        size = net if layer.f.name in ("relu", "leaky_relu") else abs(net)  # a relu starts as on
        is_distinct = all(abs(abs(net) - abs(other)) > 0.25 / layer.size for other in other_nets)
        if low <= size <= high and is_distinct:
            break
    return numbers, net


def _switch_off(
    count: int, layer: WiredLayer, parameters: Array, nets: list[float], dice: Dice
) -> None:
    """Leave just so many of a layer's nets below 0, by negating the weights of some units."""
    units_on = list(range(len(nets)))
    for _ in range(count):
        units_on.remove(int(dice.pick(units_on)))
    for unit, net in enumerate(nets):
        if (net > 0) != (unit in units_on):
            parameters[layer.places[unit]] *= -1
            nets[unit] = -net


def _draw_targets(outs: Array, activation: str, rule: OutputRule, dice: Dice) -> Array:
    """Draw targets that are well away from the outputs, so that there is something to learn."""
    targets = np.zeros(len(outs))
    if activation == "softmax" or rule.takes_index:
        targets[int(dice.pick(range(len(outs))))] = 1
        return targets

    are_probabilities = activation == "sigmoid" or rule.squash_name
    options = (0, 1) if are_probabilities else round_targets(activation)
    for at, out in enumerate(outs):
        if rule.name == "hinge":  # from d·out = 1 on, this loss has no slope
            targets[at] = dice.pick([d for d in (-1, 1) if d * out < 0.8])
        else:
            well_away = [d for d in options if 0.4 < abs(d - out) < 1.6]
            targets[at] = dice.pick(well_away or options)
    return targets


def _further_pattern(
    network: Network,
    units_off: Sequence[int],
    rule: OutputRule,
    first: _Candidate,
    earlier_inputs: Sequence[Array],
    dice: Dice,
) -> tuple[Array, Array]:
    """Draw another x and d for the same weights, with as many relus off if that is possible."""

    def forward_pass(x: Array) -> Run:
        return Run(network, first.parameters, x[None], first.d[None], rule)

    def flaws_of(x: Array) -> _Flaws:
        relus_amiss, nets_amiss = 0, 0.0
        for numbers, count in zip(forward_pass(x).layers, units_off):
            activation = numbers.layer.f.name
            low, high = _GOOD_NETS.get(activation, _GOOD_NETS_OTHERWISE)
            sizes = abs(numbers.net)
            nets_amiss += abs(sizes - sizes.clip(low, high)).sum()
            if activation == "relu":
                relus_amiss += abs((numbers.net < 1e-9).sum() - count)
                relus_amiss += 9 * (sizes < 1e-9).sum()  # a net of 0 is neither on nor off
        is_repeat = any((x == earlier).all() for earlier in earlier_inputs)
        return _Flaws(is_repeat, relus_amiss, round(nets_amiss, 6))

    tries = [np.array([dice.pick(INPUTS) for _ in first.x]) for _ in range(_MOST_CANDIDATES)]
    x = min(tries, key=flaws_of)
    outs = forward_pass(x).outs[network.outputs, 0]
    return x, _draw_targets(outs, network.layers[-1].f.name, rule, dice)


# Judging a candidate


@functools.lru_cache(maxsize=16)
def _sheets(
    sizes: tuple[int, ...], activation: str, output: str, loss: Loss, lr: float, bias: bool
) -> list[NetworkSheet]:
    """Return the right sheet, and then one for each mistake that must show.

    Only their formulas matter, so all the variants of one class share them.
    """
    model = nn.MLP(sizes[0], sizes[1:], activation, output, init=0, seed=0, bias=bias)
    rule = output_rule(loss)
    x = np.zeros(sizes[0])
    d = _draw_targets(np.zeros(sizes[-1]), output, rule, Dice(""))
    problem = Problem(model, x, _as_loss_takes(d, rule), loss, 0, "sum", has_rows=False)
    sheet = NetworkSheet(problem, training=TrainingSettings(lr))
    return [sheet, *mistaken_sheets(sheet, _MUST_SHOW).values()]


def _margins(
    sheets: Sequence[NetworkSheet], candidate: _Candidate, unit: float, has_zeros: bool
) -> Iterator[float]:
    """Yield how clearly each thing shows: 1 if it just does, and less if it is too faint.

    `unit` is that of the last decimal. With `has_zeros`, a relu is off, so answers may be 0.
    """
    sheet, *mistaken = sheets
    only_pass = sheet.passes[0]
    givens = dict(sheet.givens)
    for number, bank in enumerate(sheet.banks):
        givens[sheet.banks.ref(number, 0)] = candidate.parameters[bank.places]
    givens[only_pass.inputs[0]] = candidate.x[:, None]
    givens[only_pass.target] = candidate.d[:, None]
    cells = [cell for cell in sheet.cells if cell.role in _ROLES_OF_ANSWERS]

    def worked(formulas: NetworkSheet) -> Numbers:
        on_candidate = copy.copy(formulas)
        on_candidate.givens = givens
        return evaluate(on_candidate)

    def answers_in(numbers: Numbers) -> Array:
        return np.concatenate([numbers[cell] for cell in cells], axis=None)

    # No weight's change, no answer and no f′ may be too small to show. An f′ counts even where the
    # loss cancels it, so that it has no blank.
    right = worked(sheet)
    changes = sheet.by_place(right, "change") * min(sheet.training.lr or 0.0, 1.0)
    slopes = [each.layer.f.f_prime(right[each.net]) for each in only_pass.layers if not each.slope]
    for numbers in (changes, answers_in(right), *slopes):
        sizes = np.abs(numbers[numbers != 0] if has_zeros else numbers)
        yield float(sizes.min(initial=np.inf)) / (SMALLEST_ANSWER * unit)

    # Each mistake must give other answers than the right work does, and than earlier mistakes do.
    seen = [answers_in(right)]
    for formulas in mistaken:
        answers = answers_in(worked(formulas))
        gaps = np.abs(answers - np.array(seen)).max(axis=1)
        # A gap of 0 means that in this network the two are the same thing, whatever its numbers.
        yield float(gaps[gaps > 1e-12].min(initial=1.0)) / (_SMALLEST_EFFECT * unit)
        seen.append(answers)
