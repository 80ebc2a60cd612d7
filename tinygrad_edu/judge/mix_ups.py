"""Numbers that answer another question: for another loss, net or penalty, or the new weights."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable

import numpy as np

from .. import losses
from ..delta.output_rules import OUTPUT_RULES
from ..delta.problem import Problem
from ..delta.transfers import ACTIVATIONS
from ..losses import Loss
from ..nn import MLP
from ..sheet.writing.markup import number
from ..support.tables import Array
from .factors import fitted_factor, plainest_factor
from .gradients import Gradients, right_gradients


def other_loss(gradients: Gradients) -> Loss | None:
    """Another loss that the numbers are right for, or None."""
    if not gradients.nonzero:
        return None
    others: dict[Loss, Array] = {}
    for name in OUTPUT_RULES:
        with contextlib.suppress(ValueError):  # it does not fit these outputs or targets
            if name != gradients.problem.rule.name:
                loss = getattr(losses, name)
                others[loss] = right_gradients(gradients.problem.with_loss(loss))
    for tolerance in (gradients.half_unit, gradients.tolerance):
        for loss, right in others.items():
            if gradients.agree(right, tolerance).all():
                return loss
    return None


def other_question(gradients: Gradients) -> str:
    """Another question that the numbers answer rightly, if there is one."""
    return _new_weights(gradients) or _other_net(gradients) or _other_penalty(gradients)


def doubt_about_model(problem: Problem) -> list[str]:
    """A remark for when most numbers are wrong, and nothing explains them."""
    names = _activations(problem)
    return [f"Is the model as in your exercise? It has {_as_arguments(*names)}."] if names else []


def _activations(problem: Problem) -> tuple[str | None, str] | None:
    """An MLP's hidden activation, if it has hidden layers, and its output's."""
    *hidden, output = (layer.f.name for layer in problem.network.layers)
    if type(problem.model) is not MLP or len(set(hidden)) > 1 or len(problem.network.fixed):
        return None
    return hidden[0] if hidden else None, output


def _as_arguments(hidden: str | None, output: str) -> str:
    return f'activation="{hidden}", output="{output}"' if hidden else f'output="{output}"'


def _is_telling(gradients: Gradients) -> bool:
    """Whether there are enough numbers for a fit among many guesses to be more than chance."""
    sizes = np.abs(gradients.numbers[gradients.is_given])
    return bool(gradients.nonzero and sizes[sizes > 0].min() < sizes.max())


def _other_net(gradients: Gradients) -> str:
    """Other activations under which the numbers are right, since a default is easily overlooked."""
    problem, own = gradients.problem, _activations(gradients.problem)
    if own is None or not _is_telling(gradients):
        return ""
    hiddens = [name for name in ACTIVATIONS if name != "softmax"] if own[0] else [None]
    paired = {"sigmoid": losses.log_loss, "softmax": losses.negative_log_likelihood}
    heads = [(name, problem.loss) for name in ACTIVATIONS] + list(paired.items())
    guesses = [(hidden, f, loss) for (f, loss), hidden in itertools.product(heads, hiddens)]
    guesses.sort(key=lambda guess: sum(a != b for a, b in zip(guess, (*own, problem.loss))))
    for hidden, output, loss in guesses:
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):  # the loss does not fit
            other = problem.with_activations(ACTIVATIONS[hidden or output], ACTIVATIONS[output])
            if gradients.are_nearly(right_gradients(other.with_loss(loss))):
                also = "" if loss is problem.loss else f", and pass loss=losses.{loss.__name__}"
                return (
                    f"Your gradients are right for {_as_arguments(hidden, output)}, but the model "
                    f"has {_as_arguments(*own)}. If yours are the exercise's, give them to "
                    f"nn.MLP{also}."
                )
    return ""


def _multiple(
    gradients: Gradients, start: Array | float, direction: Array, guesses: Iterable[float]
) -> float | None:
    """The factor by which the learner's numbers are `start` + factor · `direction`, or None."""
    for factor in (*guesses, fitted_factor(gradients.numbers - start, direction)):
        if factor and gradients.are_nearly(start + factor * direction):
            return factor
    return None


def rate_of_new_weights(gradients: Gradients) -> float | None:
    """The learning rate, if the learner's numbers are the right weights after a step."""
    old, lr = gradients.problem.weights, gradients.lr
    factor = _multiple(gradients, old, gradients.right, [-lr] if lr else [])
    if not factor or factor > 0 or not _is_telling(gradients) or gradients.are_nearly(old):
        return None
    return -factor


def _new_weights(gradients: Gradients) -> str:
    """Homework often asks for the weights after the step, so those are what a learner has."""
    rate = rate_of_new_weights(gradients)
    if rate is None:
        return ""
    return (
        f"Your numbers are the right new weights, at a learning rate of {number(rate, 3)}. "
        "diagnose takes the gradients: (old weight − new weight) / learning rate."
    )


def _other_penalty(gradients: Gradients) -> str:
    """Courses differ on the ½, the 1/m and the biases, and the penalty is easily forgotten."""
    problem = gradients.problem
    plain = gradients.right - problem.decay
    if problem.l2 and _is_telling(gradients) and gradients.are_nearly(plain):
        return "Your gradients are right but for the penalty: add l2·w to each weight's."
    for spared, words in ((problem.network.is_bias, ""), (False, " on the biases too")):
        weights = np.where(spared, 0.0, problem.weights)
        l2 = _multiple(gradients, plain, weights, [problem.l2])
        # One or two weights can be given a penalty that fits nearly anything.
        if l2 and l2 > 0 and np.count_nonzero(weights[gradients.is_given]) > 2:
            return (
                f"Your gradients are right for l2={number(l2, 3)}{words}. Here the error has "
                f"½·l2·Σw² over the weights alone, with l2={number(problem.l2, 3)}."
            )
    return ""


def penalty_by_array(gradients: Gradients) -> dict[str, float]:
    """Each array's own l2, if the learner's numbers are right but for those. Else it is empty."""
    problem, found = gradients.problem, {}
    extra = gradients.numbers - (gradients.right - problem.decay)
    for key in gradients.arrays:
        own = problem.network.keys[key]
        l2 = plainest_factor(extra[own], problem.weights[own], gradients.tolerance[own])
        if l2 is None or (l2 and own.size <= 2):  # one or two numbers fit nearly anything
            return {}
        found[key] = l2
    return found


def common_factor(gradients: Gradients) -> float | None:
    """The constant by which every number is off, if there is one. Plain ones are tried first."""
    lr, fitted = gradients.lr, fitted_factor(gradients.numbers, gradients.right)
    guesses = [-lr, lr] if lr else []
    return _multiple(gradients, 0.0, gradients.right, [*guesses, float(f"{fitted:.1g}")])
