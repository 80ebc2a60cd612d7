"""This file finds other numbers for a teacher's own exercise on a network, for `Exercise.vary`.

The variant must take the same branches: the same relus are off, and the same input wins each
maximum. Numbers that are drawn all at once seldom do that in every pattern and every step. So they
are replaced one at a time, and a replacement that would take another branch is passed over.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....delta.closed_form import LayerNumbers, Run
from ....delta.problem import Problem
from ....sheet.network import NetworkSheet
from ....support.columns import Labels, is_pandas
from ....support.tables import Array
from .dice import BIASES, INPUTS, SMALLEST_ANSWER, WEIGHTS, Dice, NetworkVariant, round_targets

_FEWEST_ROUNDS = 2  # a round goes over all the givens
_MOST_ROUNDS = 6
_TRIES = 6  # for one given in one round
_NUDGES = (-0.1, -0.05, -0.02, 0.0, 0.02, 0.05, 0.1)  # for a given that no round number suits
_PROBABILITIES = (0.1, 0.2, 0.3, 0.7, 0.8, 0.9)
_LEAST_GAP = 0.1  # from a kink, from a tie, and between an output and its target
_LARGEST_NETS = {"sigmoid": 2.5, "tanh": 1.5, "softmax": 2.5}  # beyond these, f′ is nearly 0
_LARGEST_NET_OTHERWISE = 4.0


class _Givens(NamedTuple):
    parameters: Array  # in the network's order
    X: Array  # (patterns, inputs)
    D: Array  # (patterns, outputs)


@dataclass
class _Changeable:
    """This is one given that may change. It stands at `numbers[at]`, in one of the `_Givens`."""

    numbers: Array
    at: int
    options: Sequence[float]
    is_original: bool = True  # it still has the teacher's number


class _Outcome(NamedTuple):
    """This is how training goes on some givens."""

    branches: list[bytes]  # the side that each kink and each maximum takes
    penalty: float  # 0 if all the numbers suit a calculator, and inf if training fails


def varied_network(
    sheet: NetworkSheet, x: ArrayLike, d: ArrayLike, seed: str, decimals: int
) -> NetworkVariant:
    """Return a model, an x and a d that have other numbers, in the forms of the teacher's own."""
    problem = sheet.problem
    givens = _other_givens(sheet, Dice(seed), unit=10.0**-decimals)
    model = copy.deepcopy(problem.model)
    model.load_state_dict(problem.network.by_key(givens.parameters))
    rows = (len(givens.X),) if problem.has_rows else ()
    if not np.array_equal(givens.X, problem.X):
        x = _in_form_of(x, givens.X.reshape(*rows, *problem.shape), problem.labels)
    if not np.array_equal(givens.D, problem.D):
        output_shape = problem.network.output_shape or (-1,)
        d = givens.D.reshape(*rows, *output_shape).tolist()
    return NetworkVariant(model, x, d)


def _in_form_of(original: ArrayLike, X: Array, labels: Labels | None) -> ArrayLike:
    """Return inputs as lists. But a DataFrame or a Series stays one, as a model may go by names."""
    if labels is None:
        return list(X.tolist())
    table: Callable[..., ArrayLike] = type(original)
    if X.ndim == 1:
        return table(X, index=labels)
    if is_pandas(original):
        return table(X, columns=labels)
    return table(dict(zip(labels, X.T)))  # Polars takes its columns by name


def _other_givens(sheet: NetworkSheet, dice: Dice, unit: float) -> _Givens:
    """Replace the givens one by one, until none is the teacher's and all suit a calculator."""
    problem = sheet.problem
    givens = _Givens(problem.weights.copy(), problem.X.copy(), problem.D.copy())
    changeables = list(_changeables(problem, givens))

    def train() -> _Outcome:
        return _train(sheet, givens, unit)

    outcome = train()
    for rounds in range(1, _MOST_ROUNDS + 1):
        for given in changeables:
            outcome = _try_to_replace(given, outcome, train, dice)
        all_changed = not any(given.is_original for given in changeables)
        if rounds >= _FEWEST_ROUNDS and all_changed and outcome.penalty == 0:
            break
    if all(given.is_original for given in changeables):
        raise ValueError("no other numbers were found on which this exercise goes the same way")
    return givens


def _changeables(problem: Problem, givens: _Givens) -> Iterator[_Changeable]:
    """Yield the givens that may change. A truth table's inputs and class labels may not."""
    if not np.isin(givens.X, (0, 1)).all():
        for x in givens.X:
            yield from (_Changeable(x, at, INPUTS) for at in range(len(x)))
    for at, is_bias in enumerate(problem.network.is_bias.tolist()):
        yield _Changeable(givens.parameters, at, BIASES if is_bias else WEIGHTS)

    rule = problem.rule
    activation = problem.network.layers[-1].f.name
    are_labels = np.isin(givens.D, (-1, 0, 1)).all() or rule.takes_index or activation == "softmax"
    if not are_labels:
        are_probabilities = activation == "sigmoid" or rule.partner or rule.squash_name
        options = _PROBABILITIES if are_probabilities else round_targets(activation)
        for d in givens.D:
            yield from (_Changeable(d, at, options) for at in range(len(d)))


def _try_to_replace(
    given: _Changeable, before: _Outcome, train: Callable[[], _Outcome], dice: Dice
) -> _Outcome:
    """Put in the first new number that does no harm, if there is one. Return how training goes."""
    old = float(given.numbers[given.at])
    tries = [dice.pick(given.options) for _ in range(_TRIES)]
    if given.is_original:
        tries += [round(old + dice.pick(_NUDGES), 2) for _ in range(_TRIES)]
    for number in tries:
        if number in (old, 0):
            continue
        given.numbers[given.at] = number
        after = train()
        # The teacher's number must go, even at the price of a penalty that a later round mends.
        is_better = given.is_original or after.penalty <= before.penalty
        if after.branches == before.branches and math.isfinite(after.penalty) and is_better:
            given.is_original = False
            return after
    given.numbers[given.at] = old
    return before


@np.errstate(all="ignore")
def _train(sheet: NetworkSheet, givens: _Givens, unit: float) -> _Outcome:
    """Take the exercise's steps from these givens. `unit` is that of the last decimal."""
    problem = copy.copy(sheet.problem)
    problem.weights, problem.X, problem.D = givens
    training = sheet.training
    branches: list[bytes] = []
    repeated_patterns = len(givens.X) - len({x.tobytes() for x in givens.X})
    penalty = float(repeated_patterns)
    move = np.zeros(len(givens.parameters))
    for step, rows in enumerate(sheet.batches):
        change = np.zeros(len(move))
        for each in sheet.passes_of(step):
            try:
                network = each.network
                if not sheet.problem.ignores_numbers:  # the model may have an `if` of its own
                    with problem.at_weights(problem.weights):
                        network = problem.network_for(each.rows.start)
                run = problem.run_on(network, each.rows)
            except (ValueError, ArithmeticError):  # outside the domain of the model or the loss
                return _Outcome([], math.inf)
            change += run.backward()
            branches += _branches(run)
            penalty += sum(_penalty_for_layer(numbers, unit) for numbers in run.layers)
            penalty += _penalty_below(_LEAST_GAP, run.outs[network.outputs] - run.D.T)
        if problem.is_mean:
            change /= len(rows)
        change -= problem.decay
        move = (training.lr or 0.0) * change + training.momentum * move
        penalty += _penalty_if_faint(change, unit) + _penalty_if_faint(move, unit)
        problem.weights = problem.weights + move
    if not np.isfinite(problem.weights).all():
        return _Outcome(branches, math.inf)
    return _Outcome(branches, round(penalty, 6))  # the last digits differ between machines


def _branches(run: Run) -> Iterator[bytes]:
    """Yield each choice that this pass has made, as bytes that are easy to compare."""
    for numbers in run.layers:
        layer = numbers.layer
        yield layer.sources.tobytes() + layer.places.tobytes()  # a model's `if` may rewire it
        if layer.pool:
            yield (numbers.inputs.round(9) == numbers.net.round(9)).tobytes()
        elif layer.f.slope_below_0 is not None:  # it has a kink at 0, as a relu has
            yield (numbers.net.round(9) > 0).tobytes()
    if run.loss.name == "hinge":
        yield ((run.D.T * run.outs[run.network.outputs]).round(9) < 1).tobytes()


def _penalty_for_layer(numbers: LayerNumbers, unit: float) -> float:
    """Punish a near tie in a pool, a unit that is saturated or near 0, and a δ that is faint."""
    layer = numbers.layer
    if layer.pool:
        leads = (numbers.net - numbers.inputs).round(9)
        return _penalty_below(_LEAST_GAP, leads[leads > 0])
    excess = abs(numbers.net) - _LARGEST_NETS.get(layer.f.name, _LARGEST_NET_OTHERWISE)
    saturated = float(np.maximum(excess, 0).sum())
    near_0 = _penalty_below(_LEAST_GAP, numbers.net)
    if layer.f.slope_below_0 is not None:
        near_0 *= 10  # at a kink, the side that a student takes would hang on how they round
    return saturated + near_0 + _penalty_if_faint(numbers.delta, unit)


def _penalty_if_faint(numbers: Array, unit: float) -> float:
    """Punish numbers that hardly show in the last decimal. An exact 0, behind a relu, is fine."""
    return _penalty_below(SMALLEST_ANSWER * unit, numbers[abs(numbers) > 1e-12])


def _penalty_below(least: float, numbers: Array) -> float:
    """Add up a penalty for each number, which falls from 1 at 0 to nothing at ±`least`."""
    return float(np.maximum(1 - abs(numbers) / least, 0).sum())
