"""Numbers for a variant of an exercise, drawn from a seed.

Teachers mark with the variants that they handed out, perhaps with another release. So nothing here
may change what a seed gives: tests/stored pins thousands.
"""

from __future__ import annotations

import copy
import functools
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .... import nn
from ....delta.closed_form import Run
from ....delta.network import Network
from ....delta.output_rules import OutputRule, output_rule
from ....delta.problem import Problem
from ....losses import Loss
from ....sheet.cells import Numbers
from ....sheet.evaluation import evaluate
from ....sheet.network import NetworkSheet, TrainingSettings
from ....support.tables import Array, Index
from ..setting.solutions import mistaken_sheets

# The mistakes that a variant must bring out, the faintest first. This list must never change, so a
# mistake that is added to the table has no say in a variant.
_MUST_SHOW = (
    *("updated_weights", "derivative_at_output", "missing_sum", "transposed", "shortcut_at_net"),
    *("raw_error", "softmax_diagonal", "extra_derivative", "missing_derivative", "missing_input"),
    *("bias_from_weights", "bias_summed", "missing_bias", "mean_over_outputs", "factor_two"),
    "sign",
)
_ROLES_THAT_COUNT = ("net", "out", "error", "slope", "delta", "dw", "db", "weight", "bias")
SMALLEST, CLEAR = 4, 6  # in units of the last decimal: any answer, and a mistake's effect
_MOST_TRIES = 150
INPUTS = (-2.0, -1.5, -1.0, -0.5, 0.5, 0.8, 1.2, 1.5, 2.0)
WEIGHTS = [tenths / 10 for tenths in range(-14, 15) if abs(tenths) not in (0, 1, 10)]
BIASES = [tenths / 10 for tenths in range(-6, 7) if tenths]
# The nets at which a unit is neither near 0 nor saturated.
_NETS = {"tanh": (0.3, 1.1), "relu": (0.3, 2.0), "leaky_relu": (0.3, 2.0), "softmax": (0.1, 1.0)}


class Variant(NamedTuple):
    """The parameters, in the network's order, and one pattern with a target per output."""

    parameters: Array
    x: Array
    d: Array

    def target_for(self, loss: OutputRule) -> list[float]:
        """The target as this loss takes it."""
        return [int(self.d.argmax())] if loss.name == "cross_entropy" else self.d.tolist()


class Dice:
    """SHA-256 of the seed and a count: the same on every machine, and in every Python."""

    def __init__(self, seed: str) -> None:
        self._seed, self._count = seed, itertools.count()

    def pick(self, options: Sequence[float]) -> float:
        """The next throw."""
        text = f"{self._seed}:{next(self._count)}".encode(errors="surrogatepass")
        return options[int.from_bytes(hashlib.sha256(text).digest()[:4]) % len(options)]


def draw(
    network: Network, loss: Loss, lr: float, decimals: int, seed: str, inactive: Sequence[int]
) -> Variant:
    """The first candidate on which everything shows clearly, or else the one that comes closest.

    `inactive` says for each layer how many of its units are off.
    """
    sizes = (network.inputs, *(layer.size for layer in network.layers))
    *hidden, output = (layer.f.name for layer in network.layers)
    has_biases = bool(network.is_bias.any())
    sheets = _sheets(sizes, hidden[0] if hidden else "linear", output, loss, lr, has_biases)
    dice, best = Dice(seed), list[tuple[float, Variant]]()
    for _ in range(_MOST_TRIES):
        variant = _candidate(network, output_rule(loss), dice, inactive)
        margin, to_beat = 1.0, best[0][0] if best else -1.0
        for each in _margins(sheets, variant, 10.0**-decimals, any(inactive)):
            if (margin := min(margin, round(each, 6))) <= to_beat:
                break
        else:
            best[:] = [(margin, variant)]
        if margin == 1:
            break
    return best[0][1]


def _candidate(network: Network, loss: OutputRule, dice: Dice, inactive: Sequence[int]) -> Variant:
    parameters = np.zeros(network.parameters)
    x = out = np.array([dice.pick(INPUTS) for _ in range(network.inputs)])
    for layer, count in zip(network.layers, inactive):
        low, high = _NETS.get(layer.f.name, (0.3, 1.6))
        nets: list[float] = []
        for places in layer.places:
            for _ in range(200):
                numbers = [dice.pick(WEIGHTS) for _ in out]
                numbers += [] if layer.bias is None else [dice.pick(BIASES)]
                net = round(math.fsum(w * v for w, v in zip(numbers, [*out, 1.0])), 9)
                is_new = all(abs(abs(net) - abs(other)) > 0.25 / layer.size for other in nets)
                if low <= (net if "relu" in layer.f.name else abs(net)) <= high and is_new:
                    break
            parameters[places] = numbers
            nets.append(net)
        if count:
            _switch_off(count, parameters, layer.places, nets, dice)
        out = layer.f.f(np.array(nets))
    return Variant(parameters, x, _targets(out, network.layers[-1].f.name, loss, dice))


def _switch_off(
    count: int, parameters: Array, places: Index, nets: list[float], dice: Dice
) -> None:
    """Leave just so many of a layer's nets below 0, by negating the weights of some units."""
    on = list(range(len(nets)))
    for _ in range(count):
        on.remove(int(dice.pick(on)))
    for unit, net in enumerate(nets):
        if (net > 0) != (unit in on):
            parameters[places[unit]] *= -1
            nets[unit] = -net


def patterns(
    network: Network,
    loss: OutputRule,
    first: Variant,
    count: int,
    seed: str,
    inactive: Sequence[int],
) -> list[Variant]:
    """The first pattern, and more for the same weights, with as many relus off if possible."""
    dice, found = Dice(f"patterns of {seed}"), [first]

    def run_on(x: Array) -> Run:
        return Run(network, first.parameters, x[None], first.d[None], loss)

    def flaws(x: Array) -> tuple[bool, int, float]:
        wrongly_off, outside = 0, 0.0
        for site, off in zip(run_on(x).layers, inactive):
            low, high = _NETS.get(site.layer.f.name, (0.3, 1.6))
            outside += abs(abs(site.net) - abs(site.net).clip(low, high)).sum()
            if site.layer.f.name == "relu":  # a net of 0 is neither clearly on nor off
                wrongly_off += abs((site.net < 1e-9).sum() - off) + 9 * (abs(site.net) < 1e-9).sum()
        return any((x == each.x).all() for each in found), wrongly_off, round(outside, 6)

    while len(found) < count:
        tries = [np.array([dice.pick(INPUTS) for _ in first.x]) for _ in range(_MOST_TRIES)]
        x = min(tries, key=flaws)
        out = run_on(x).outs[network.outputs, 0]
        found.append(first._replace(x=x, d=_targets(out, network.layers[-1].f.name, loss, dice)))
    return found


def targets_for(f: str) -> Sequence[float]:
    """Round targets for a unit whose output is no probability."""
    return (-1, -0.5, 0.5, 1) if f == "tanh" else (-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2)


def _targets(out: Array, f: str, loss: OutputRule, dice: Dice) -> Array:
    """Well away from the outputs, so that there is something to learn."""
    if f == "softmax" or loss.takes_index:
        return np.array(np.arange(len(out)) == dice.pick(range(len(out))), float)
    if loss.name == "hinge":
        return np.array([dice.pick([d for d in (-1, 1) if d * o < 0.8]) for o in out], float)
    options = (0, 1) if f == "sigmoid" or loss.squash_name else targets_for(f)
    far = [[d for d in options if 0.4 < abs(d - o) < 1.6] or options for o in out]
    return np.array([dice.pick(each) for each in far], float)


@functools.lru_cache(maxsize=16)
def _sheets(
    sizes: tuple[int, ...], activation: str, output: str, loss: Loss, lr: float, bias: bool
) -> list[NetworkSheet]:
    """The right sheet, and one for each mistake that must show. Only their formulas matter."""
    model = nn.MLP(sizes[0], sizes[1:], activation, output, init=0, seed=0, bias=bias)
    rule = output_rule(loss)
    x, d = np.zeros(sizes[0]), _targets(np.zeros(sizes[-1]), output, rule, Dice(""))
    target = Variant(np.zeros(0), x, d).target_for(rule)
    problem = Problem(model, x, target, loss, 0, "sum", has_rows=False)
    sheet = NetworkSheet(problem, training=TrainingSettings(lr))
    return [sheet, *mistaken_sheets(sheet, _MUST_SHOW).values()]


def _margins(
    sheets: list[NetworkSheet], variant: Variant, unit: float, has_zeros: bool
) -> Iterator[float]:
    """For each thing that must show: 1 if it just does. `unit` is that of the last decimal.

    A variant `has_zeros` if a relu is off on purpose, and those need not show.
    """
    sheet, only_pass = sheets[0], sheets[0].passes[0]
    givens = sheet.givens | {
        sheet.banks.ref(number, 0): variant.parameters[bank.places]
        for number, bank in enumerate(sheet.banks)
    }
    givens |= {only_pass.inputs[0]: variant.x[:, None], only_pass.target: variant.d[:, None]}
    cells = [ref for ref in sheet.cells if ref.role in _ROLES_THAT_COUNT]

    def numbers_of(formulas: NetworkSheet) -> Numbers:
        own = copy.copy(formulas)
        own.givens = givens
        return evaluate(own)

    def answers_in(numbers: Numbers) -> Array:
        return np.concatenate([numbers[ref] for ref in cells], axis=None)

    right = numbers_of(sheet)
    changes = sheet.by_place(right, "change") * min(sheet.training.lr or 0.0, 1.0)
    seen = [answers_in(right)]
    # An f′ counts even where the loss cancels it, so that it has no blank.
    slopes = [each.layer.f.f_prime(right[each.net]) for each in only_pass.layers if not each.slope]
    for numbers in (changes, seen[0], *slopes):
        sizes = np.abs(numbers[numbers != 0] if has_zeros else numbers)
        yield float(sizes.min(initial=np.inf)) / (SMALLEST * unit)
    for mistaken in sheets[1:]:
        answers = answers_in(numbers_of(mistaken))
        gaps = np.abs(answers - np.array(seen)).max(axis=1)
        # A gap of 0 means that in this net the two are the same thing, whatever its numbers.
        yield float(gaps[gaps > 1e-12].min(initial=1.0)) / (CLEAR * unit)
        seen.append(answers)
