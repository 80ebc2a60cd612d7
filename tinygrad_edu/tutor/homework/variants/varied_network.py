"""Other numbers for a teacher's own exercise on a network.

Numbers that are drawn all at once seldom leave the same relus off in every pattern and step. So
they are replaced one at a time, and a replacement that would take another branch is passed over.

Only the closed form judges a draw. Nothing here may change what a seed gives.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .... import nn
from ....delta.closed_form import LayerNumbers, Run
from ....delta.problem import Problem
from ....sheet.network import NetworkSheet
from ....support.tables import Array
from .random_network import BIASES, INPUTS, SMALLEST, WEIGHTS, Dice, targets_for

_FEWEST_ROUNDS, _MOST_ROUNDS, _TRIES = 2, 6, 6
_NUDGES = (-0.1, -0.05, -0.02, 0.0, 0.02, 0.05, 0.1)  # for a number that has little room
_GAP = 0.1  # from a kink, from a tie, and between an output and its target
_LARGEST_NETS = {"sigmoid": 2.5, "tanh": 1.5, "softmax": 2.5}  # beyond these, f′ is nearly 0


class Givens(NamedTuple):
    """The parameters in the network's order, and a flat row of inputs and targets per pattern."""

    parameters: Array
    X: Array
    D: Array


class _Trial(NamedTuple):
    """The side that each kink and maximum takes, and how badly the numbers suit a calculator."""

    branches: list[bytes]
    flaws: float


def varied(sheet: NetworkSheet, seed: str, decimals: int) -> Givens:
    """Other givens that take the same branches. A truth table and class labels stay as they are."""
    problem, dice, unit = sheet.problem, Dice(seed), 10.0**-decimals
    givens = Givens(problem.weights.copy(), problem.X.copy(), problem.D.copy())
    now, spots = _trial(sheet, givens, unit), list(_spots(sheet, givens))
    old = set(range(len(spots)))  # the spots that still have the teacher's number
    for rounds in range(1, _MOST_ROUNDS + 1):
        for spot, (numbers, at, options) in enumerate(spots):
            kept = float(numbers[at])
            draws = [dice.pick(options) for _ in range(_TRIES)]
            if spot in old:
                draws += [round(kept + dice.pick(_NUDGES), 2) for _ in range(_TRIES)]
            for number in (number for number in draws if number not in (kept, 0)):
                numbers[at] = number
                trial = _trial(sheet, givens, unit)
                # An old number must go, even at the price of a flaw that a later round mends.
                is_better = spot in old or trial.flaws <= now.flaws
                if trial.branches == now.branches and math.isfinite(trial.flaws) and is_better:
                    now, kept = trial, number
                    old.discard(spot)
                    break
            numbers[at] = kept
        if rounds >= _FEWEST_ROUNDS and not old and now.flaws == 0:
            break
    if len(old) == len(spots):
        raise ValueError("no other numbers were found on which this exercise goes the same way")
    return givens


def as_arguments(givens: Givens, problem: Problem, x: Any, d: Any) -> tuple[nn.Module, Any, Any]:
    """A model, an x and a d with these givens, in place of the teacher's own."""
    model, rows = copy.deepcopy(problem.model), (len(givens.X),) if problem.has_rows else ()
    model.load_state_dict(problem.network.by_key(givens.parameters))
    if not np.array_equal(givens.X, problem.X):
        X = givens.X.reshape(*rows, *problem.shape)
        if problem.labels is None:
            x = X.tolist()
        elif X.ndim > 1:  # a DataFrame stays one, since the model may pick its inputs by name
            x = type(x)(X, columns=problem.labels)
        else:
            x = type(x)(X, index=problem.labels)
    if not np.array_equal(givens.D, problem.D):
        d = givens.D.reshape(*rows, *(problem.network.output_shape or (-1,))).tolist()
    return model, x, d


def _spots(sheet: NetworkSheet, givens: Givens) -> Iterator[tuple[Array, int, list[float]]]:
    """Each number that may change: a row of the givens, its position there, and its options."""
    network, loss = sheet.problem.network, sheet.problem.rule
    if not np.isin(givens.X, (0, 1)).all():
        yield from ((x, at, list(INPUTS)) for x in givens.X for at in range(len(x)))
    for at, is_bias in enumerate(network.is_bias.tolist()):
        yield givens.parameters, at, BIASES if is_bias else WEIGHTS
    f = network.layers[-1].f.name
    are_labels = np.isin(givens.D, (-1, 0, 1)).all() or loss.takes_index or f == "softmax"
    if not are_labels:
        is_probability = f == "sigmoid" or loss.partner or loss.squash_name
        options = [0.1, 0.2, 0.3, 0.7, 0.8, 0.9] if is_probability else list(targets_for(f))
        yield from ((d, at, options) for d in givens.D for at in range(len(d)))


def _trial(sheet: NetworkSheet, givens: Givens, unit: float) -> _Trial:
    """Train on these givens. `unit` is that of the last decimal."""
    problem, training = copy.copy(sheet.problem), sheet.training
    problem.weights, problem.X, problem.D = givens
    branches, move = list[bytes](), np.zeros(len(givens.parameters))
    flaws = float(len(givens.X) - len({x.tobytes() for x in givens.X}))  # a pattern that repeats
    with np.errstate(all="ignore"):
        for step, rows in enumerate(sheet.batches):
            summed = np.zeros(len(move))
            for each in sheet.passes_of(step):
                try:
                    network = each.network
                    if not sheet.problem.ignores_numbers:  # it has an `if` of its own, perhaps
                        with problem.at_weights(problem.weights):
                            network = problem.network_for(each.rows.start)
                    run = problem.run_on(network, each.rows)
                except (ValueError, ArithmeticError):  # outside the domain of the model or loss
                    return _Trial([], math.inf)
                summed += run.backward()
                branches += _branches(run)
                flaws += sum(_flaws_at(site, unit) for site in run.layers)
                flaws += _short_of(_GAP, run.outs[network.outputs] - run.D.T)
            change = summed / (len(rows) if problem.is_mean else 1) - problem.decay
            move = (training.lr or 0.0) * change + training.momentum * move
            flaws += _faint(change, unit) + _faint(move, unit)
            problem.weights = problem.weights + move
    # Rounding keeps a machine's last digits from having a say.
    return _Trial(branches, round(flaws, 6) if np.isfinite(problem.weights).all() else math.inf)


def _branches(run: Run) -> Iterator[bytes]:
    for site in run.layers:
        yield site.layer.sources.tobytes() + site.layer.places.tobytes()
        if site.layer.pool:
            yield (site.inputs.round(9) == site.net.round(9)).tobytes()
        elif site.layer.f.slope_below_0 is not None:
            yield (site.net.round(9) > 0).tobytes()
    if run.loss.name == "hinge":
        yield ((run.D.T * run.outs[run.network.outputs]).round(9) < 1).tobytes()


def _flaws_at(site: LayerNumbers, unit: float) -> float:
    if site.layer.pool:
        leads = (site.net - site.inputs).round(9)
        return _short_of(_GAP, leads[leads > 0])
    excess = abs(site.net) - _LARGEST_NETS.get(site.layer.f.name, 4.0)
    # At a kink, the side that a learner takes would hang on how they round.
    weight = 1 if site.layer.f.slope_below_0 is None else 10
    near_0 = weight * _short_of(_GAP, site.net)
    return float(np.maximum(excess, 0).sum()) + near_0 + _faint(site.delta, unit)


def _faint(numbers: Array, unit: float) -> float:
    """How far these are from showing in the last decimal. Behind a relu, 0 is as it should be."""
    return _short_of(SMALLEST * unit, numbers[abs(numbers) > 1e-12])


def _short_of(least: float, numbers: Array) -> float:
    """Up to 1 for each number that is nearer to 0 than this."""
    return float(np.maximum(1 - abs(numbers) / least, 0).sum())
