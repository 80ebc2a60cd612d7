"""Numbers that answer another question: for another loss, net or penalty, or the new weights."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import losses
from ..nn import MLP
from ..sheet.writing.markup import number
from .answers import NEARLY, ON_PAPER, ROUNDED, Answer
from .network import Array
from .output_rules import OUTPUT_RULES
from .problem import Problem
from .transfers import ACTIVATIONS


def right_gradients(problem: Problem) -> dict[str, Array]:
    """∂E/∂w, by key."""
    return problem.network.by_key(-problem.changes(problem.run().backward()))


def other_loss(answer: Answer) -> Any:
    """Another loss that the numbers are right for, or None."""
    if not any(array.any() for array in answer.arrays.values()):
        return None
    others = {}
    for name in OUTPUT_RULES:
        with contextlib.suppress(ValueError):  # it does not fit these outputs or targets
            if name != answer.problem.rule.name:
                others[getattr(losses, name)] = right_gradients(
                    answer.problem.with_loss(getattr(losses, name))
                )
    for rounding in (ROUNDED, ON_PAPER):
        for loss, gradients in others.items():
            if answer.is_all(rounding, gradients):
                return loss
    return None


def other_question(answer: Answer, right: dict[str, Array], lr: float | None) -> str:
    """Another question that the numbers answer rightly, if there is one."""
    return _new_weights(answer, right, lr) or _other_net(answer) or _other_penalty(answer, right)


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
    return f'activation="{hidden}", ' * bool(hidden) + f'output="{output}"'


def _is_telling(answer: Answer) -> bool:
    """Whether there are enough numbers for a fit among many guesses to be more than chance."""
    numbers = np.abs(np.hstack([array.ravel() for array in answer.arrays.values()]))
    return len(np.unique(numbers[numbers > 0])) > 1


def _other_net(answer: Answer) -> str:
    """Other activations under which the numbers are right, since a default is easily overlooked."""
    problem, own = answer.problem, _activations(answer.problem)
    if own is None or not _is_telling(answer):
        return ""
    hiddens = [name for name in ACTIVATIONS if name != "softmax"] if own[0] else [None]
    paired = {"sigmoid": losses.log_loss, "softmax": losses.negative_log_likelihood}
    heads = [(name, problem.loss) for name in ACTIVATIONS] + list(paired.items())
    guesses = [(hidden, f, loss) for (f, loss), hidden in itertools.product(heads, hiddens)]
    guesses.sort(key=lambda guess: sum(a != b for a, b in zip(guess, (*own, problem.loss))))
    for hidden, output, loss in guesses:
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):  # the loss does not fit
            other = problem.with_activations(hidden or output, output).with_loss(loss)
            if answer.is_all(NEARLY, right_gradients(other)):
                also = f", and pass loss=losses.{loss.__name__}" * (loss is not problem.loss)
                return (
                    f"Your gradients are right for {_as_arguments(hidden, output)}, but the model "
                    f"has {_as_arguments(*own)}. If yours are the exercise's, give them to "
                    f"nn.MLP{also}."
                )
    return ""


def _multiple(
    answer: Answer, right: dict[str, Array], start: Mapping[str, Any], guesses: list[float]
) -> float | None:
    """The factor by which the learner's numbers are `start` + factor · `right`, or None."""
    size = sum(np.sum(right[key] ** 2) for key in answer.arrays)
    along = sum(np.sum((array - start[key]) * right[key]) for key, array in answer.arrays.items())
    for factor in (*guesses, float(along / size) if size else 0.0):
        if factor and answer.is_all(NEARLY, {k: start[k] + factor * right[k] for k in right}):
            return factor
    return None


def _new_weights(answer: Answer, right: dict[str, Array], lr: float | None) -> str:
    """Homework often asks for the weights after the step, so those are what a learner has."""
    old = answer.problem.network.by_key(answer.problem.weights)
    factor = _multiple(answer, right, old, [-lr] if lr else [])
    if not factor or factor > 0 or not _is_telling(answer) or answer.is_all(NEARLY, old):
        return ""
    return (
        f"Your numbers are the right new weights, at a learning rate of {number(-factor, 3)}. "
        "diagnose takes the gradients: (old weight − new weight) / learning rate."
    )


def _other_penalty(answer: Answer, right: dict[str, Array]) -> str:
    """Courses differ on the ½, the 1/m and the biases, and the penalty is easily forgotten."""
    problem, network = answer.problem, answer.problem.network
    decay = network.by_key(problem.decay + 0 * problem.weights)
    plain = {key: right[key] - decay[key] for key in right}
    if problem.l2 and _is_telling(answer) and answer.is_all(NEARLY, plain):
        return "Your gradients are right but for the penalty: add l2·w to each weight's."
    for spared, words in ((network.is_bias, ""), (False, " on the biases too")):
        weights = network.by_key(np.where(spared, 0.0, problem.weights))
        l2 = _multiple(answer, weights, plain, [problem.l2])
        # One or two weights can be given a penalty that fits nearly anything.
        if l2 and l2 > 0 and sum(np.count_nonzero(weights[key]) for key in answer.arrays) > 2:
            return (
                f"Your gradients are right for l2={number(l2, 3)}{words}. Here the error has "
                f"½·l2·Σw² over the weights alone, with l2={number(problem.l2, 3)}."
            )
    return ""


def common_factor(answer: Answer, right: dict[str, Array], lr: float | None) -> list[str]:
    """A remark if every number is the same multiple of the right one."""
    factor = _multiple(answer, right, dict.fromkeys(right, 0.0), [-lr, lr] if lr else [])
    count = sum(map(np.count_nonzero, answer.arrays.values()))
    if not factor or count < 3 or number(factor, 3) == "1":
        return []
    is_rate = lr is not None and abs(factor) == abs(lr) != 1
    rate = " That is the size of the learning rate, which a gradient leaves out." * is_rate
    return [f"Every number is {number(factor, 3)} times the right one.{rate}"]
