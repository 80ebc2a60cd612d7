"""A mix-up is right work on another question: another loss, net or penalty, or the new weights.

No formula is rewritten here. Each function changes the problem, or fits a constant, and asks
whether the right answer to that is what the learner has.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .. import losses
from ..delta.output_rules import OUTPUT_RULES
from ..delta.problem import Problem
from ..delta.targets import LOSS_ON_PROBABILITIES
from ..delta.transfers import ACTIVATIONS
from ..losses import Loss
from ..nn import MLP
from ..sheet.writing.markup import number
from ..support.tables import Array
from .factors import fitted_factor, plainest_factor, to_digits
from .gradients import Gradients, right_gradients


def other_loss(gradients: Gradients) -> Loss | None:
    """Return another loss that the numbers are right for, or None."""
    if not gradients.nonzero:
        return None
    right_by_loss: dict[Loss, Array] = {}
    for name in OUTPUT_RULES:
        if name != gradients.problem.rule.name:
            loss = getattr(losses, name)
            with contextlib.suppress(ValueError):  # it does not fit these outputs or targets
                right_by_loss[loss] = right_gradients(gradients.problem.with_loss(loss))
    for tolerance in (gradients.half_unit, gradients.tolerance):
        for loss, right in right_by_loss.items():
            if gradients.agree(right, tolerance).all():
                return loss
    return None


def other_question(gradients: Gradients) -> str:
    """Return a sentence on another question that the numbers answer rightly, or ""."""
    return _new_weights(gradients) or _other_activations(gradients) or _other_penalty(gradients)


def common_factor(gradients: Gradients) -> float | None:
    """Return the constant by which every number is off, or None. Plain ones are tried first."""
    guesses = [-gradients.lr, gradients.lr] if gradients.lr else []
    guesses.append(to_digits(fitted_factor(gradients.numbers, gradients.right), 1))
    return _factor_along(gradients, 0.0, gradients.right, guesses)


def _factor_along(
    gradients: Gradients, start: Array | float, direction: Array, guesses: Iterable[float]
) -> float | None:
    """Return the c for which the learner's numbers are start + c·direction, or None."""
    for factor in (*guesses, fitted_factor(gradients.numbers - start, direction)):
        if factor and gradients.are_nearly(start + factor * direction):
            return factor
    return None


def _is_beyond_chance(gradients: Gradients) -> bool:
    """Tell whether the numbers have two sizes at least. One size would fit some guess by chance."""
    sizes = np.abs(gradients.numbers[gradients.is_given])
    return bool(gradients.nonzero and sizes[sizes > 0].min() < sizes.max())


# Homework often asks for the weights after the step, so those may be what a learner has.


def _new_weights(gradients: Gradients) -> str:
    rate = rate_of_new_weights(gradients)
    if rate is None:
        return ""
    return (
        f"Your numbers are the right new weights, at a learning rate of {number(rate, 3)}. "
        "diagnose takes the gradients: (old weight − new weight) / learning rate."
    )


def rate_of_new_weights(gradients: Gradients) -> float | None:
    """Return the learning rate if the learner's numbers are the weights after a step, or None."""
    old = gradients.problem.weights
    guesses = [-gradients.lr] if gradients.lr else []
    factor = _factor_along(gradients, old, gradients.right, guesses)
    if not factor or factor > 0 or not _is_beyond_chance(gradients) or gradients.are_nearly(old):
        return None
    return -factor


# The default activations of `nn.MLP` are easily overlooked, so the model may not be the exercise's.


class _Setup(NamedTuple):
    """These are an MLP's activations, and its loss."""

    hidden: str | None  # None if it has no hidden layer
    output: str
    loss: Loss

    def as_arguments(self) -> str:
        """Return the activations as `nn.MLP` takes them."""
        if self.hidden is None:
            return f'output="{self.output}"'
        return f'activation="{self.hidden}", output="{self.output}"'


def _other_activations(gradients: Gradients) -> str:
    problem = gradients.problem
    given = _setup_of(problem)
    if given is None or not _is_beyond_chance(gradients):
        return ""
    for guess in _setups_near(given):
        output = ACTIVATIONS[guess.output]
        hidden = output if guess.hidden is None else ACTIVATIONS[guess.hidden]
        try:
            with np.errstate(all="ignore"):
                other = problem.with_activations(hidden, output).with_loss(guess.loss)
                fits = gradients.are_nearly(right_gradients(other))
        except ValueError:  # the loss does not suit that output
            continue
        if fits:
            advice = "give them to nn.MLP"
            if guess.loss is not given.loss:
                advice += f", and pass loss=losses.{guess.loss.__name__}"
            return (
                f"Your gradients are right for {guess.as_arguments()}, but the model has "
                f"{given.as_arguments()}. If yours are the exercise's, {advice}."
            )
    return ""


def _setup_of(problem: Problem) -> _Setup | None:
    """Return the setup of a plain MLP, or None for any other model."""
    *hidden, output = (layer.f.name for layer in problem.network.layers)
    if type(problem.model) is not MLP or len(set(hidden)) > 1 or len(problem.network.fixed):
        return None
    return _Setup(hidden[0] if hidden else None, output, problem.loss)


def _setups_near(given: _Setup) -> list[_Setup]:
    """Return all the setups that are worth a try, with those that differ least first."""
    hiddens: list[str | None] = [None]
    if given.hidden is not None:
        hiddens = [name for name in ACTIVATIONS if name != "softmax"]
    setups = [_Setup(hidden, output, given.loss) for output in ACTIVATIONS for hidden in hiddens]
    for output, loss_name in LOSS_ON_PROBABILITIES.items():
        setups += [_Setup(hidden, output, getattr(losses, loss_name)) for hidden in hiddens]
    return sorted(setups, key=lambda setup: sum(a != b for a, b in zip(setup, given)))


def doubt_about_model(problem: Problem) -> list[str]:
    """Return a remark on an MLP, for when most numbers are wrong and nothing explains them."""
    setup = _setup_of(problem)
    if setup is None:
        return []
    return [f"Is the model as in your exercise? It has {setup.as_arguments()}."]


# Courses differ on a penalty's ½, its 1/m and the biases, and it is easily forgotten.


def _other_penalty(gradients: Gradients) -> str:
    problem = gradients.problem
    unpenalised = gradients.right - problem.decay
    if problem.l2 and _is_beyond_chance(gradients) and gradients.are_nearly(unpenalised):
        return "Your gradients are right but for the penalty: add l2·w to each weight's."
    without_biases = np.where(problem.network.is_bias, 0.0, problem.weights)
    for weights, where in ((without_biases, ""), (problem.weights, " on the biases too")):
        l2 = _factor_along(gradients, unpenalised, weights, [problem.l2])
        # One or two weights can be given a penalty that fits nearly anything.
        if l2 and l2 > 0 and np.count_nonzero(weights[gradients.is_given]) > 2:
            return (
                f"Your gradients are right for l2={number(l2, 3)}{where}. Here the error has "
                f"½·l2·Σw² over the weights alone, with l2={number(problem.l2, 3)}."
            )
    return ""


def penalty_by_array(gradients: Gradients) -> dict[str, float]:
    """Return each array's own l2 if the learner's numbers are right but for those, and else {}."""
    problem = gradients.problem
    their_penalty = gradients.numbers - (gradients.right - problem.decay)
    l2_by_key = {}
    for key in gradients.arrays:
        places = problem.network.keys[key]
        tolerance = gradients.tolerance[places]
        l2 = plainest_factor(their_penalty[places], problem.weights[places], tolerance)
        if l2 is None or (l2 and places.size <= 2):  # one or two numbers fit nearly anything
            return {}
        l2_by_key[key] = l2
    return l2_by_key
