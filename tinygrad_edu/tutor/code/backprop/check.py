"""`check_backprop` tries a learner's own backpropagation, and says what is wrong with it."""

from __future__ import annotations

import inspect
import math

import numpy as np

from .... import losses
from ....delta.transfers import ACTIVATIONS
from ....losses import Loss
from ....sheet.network import TrainingSettings
from ....sheet.notation import Notation, notation_named
from ....support.arguments import as_count, as_float
from ..report import CodeReport
from . import words
from .calling import Backprop, data_formats
from .conclusions import Conclusion, conclusion_from
from .example import example
from .nets import MOST_LAYERS, BackpropTask
from .other_tasks import task_that_fits
from .surveys import Survey


class BackpropReport(CodeReport):
    """This is what `check_backprop` has found. `right_for` is a loss that fits, or None."""

    right_for: Loss | None = None


def check_backprop(
    f: Backprop,
    activation: str = "sigmoid",
    output: str = "sigmoid",
    loss: Loss = losses.squared_error,
    notation: str | Notation = "article",
    layers: int | None = None,
    batch: bool = False,
    reduction: str | None = None,
    lr: float | None = None,
    l2: float = 0,
) -> BackpropReport:
    """Check `f(weights, biases, x, d)`, which returns `(weight_gradients, bias_gradients)`.

    Each is a list with an array of ∂E/∂w per layer. For m patterns (1 unless `batch`):

        notation          weights      biases   x and d
        article, bishop   [to][from]   (n,)     (n,), or (m, n) in a batch
        nielsen, ng       [to][from]   (n, 1)   (n, m)
        cs231n            [from][to]   (n,)     (m, n)

    "mitchell" is as "article", and so is "han", but with weights [from][to]. `reduction` is the
    course's own unless you give one. Where the loss takes a class, `d` is tried both one-hot and as
    indices. Nets have 1 to 4 layers of weights, or just `layers` (up to 100). `l2` adds ½·l2·Σw²
    to the error, and so l2·w to each weight's gradient. A hidden "leaky_relu" may have any leak.

    For a net without biases, `f` gives None for their gradients, and is tried with biases of 0.
    Given its learning rate `lr`, `f` may instead update `weights` and `biases` in place, and return
    nothing. Give `lr` too if `f` updates copies of the weights, to test for "updated_weights".

    `activation` names the hidden units' activation, and `output` the last layer's. `loss` is one of
    `losses`. In the report, `ok` says whether the code is right, `causes` names the mistakes, and
    `right_for` is another loss under which the code is right, or None. Print it for the advice.

    >>> def mine(weights, biases, x, d):
    ...     delta = d - (weights[0] @ x + biases[0])
    ...     return [delta[:, None] * x], [delta]
    >>> check_backprop(mine, output="linear", layers=1).causes
    ['sign']
    """
    _require_function(f)
    for name in (activation, output):
        if not isinstance(name, str) or name not in ACTIVATIONS:
            raise ValueError(f"unknown activation {name!r}: choose from {', '.join(ACTIVATIONS)}")
    depth = None if layers is None else as_count(layers, "layers")
    if depth is not None and depth > MOST_LAYERS:
        raise ValueError(
            f"check_backprop tries nets of up to {MOST_LAYERS} layers, not {depth:,}. "
            "Leave out `layers` if your code works for any depth"
        )
    rate = TrainingSettings.checked(lr, 0, None, 1).lr  # the same rates are allowed as on a sheet
    penalty = as_float(l2, "l2")
    if not 0 <= penalty < math.inf:
        raise ValueError(f"l2 must be 0 or more, not {l2}")
    course = notation_named(notation)
    task = BackpropTask(
        activation, output, loss, course, depth, bool(batch), reduction, rate, penalty
    )

    with np.errstate(all="ignore"):  # the learner's numbers may be inf or NaN
        return _report(_conclusion(f, task))


def _report(conclusion: Conclusion) -> BackpropReport:
    if conclusion.ok:
        return BackpropReport(True, words.praise(conclusion.survey))
    summary = "\n".join(words.summary(conclusion))
    report = BackpropReport(False, summary, conclusion.causes, example(conclusion))
    report.right_for = conclusion.right_for
    return report


def _conclusion(f: Backprop, task: BackpropTask) -> Conclusion:
    """Survey the code with each format of the data, and explain the survey that got furthest."""
    surveys = []
    for data_format in data_formats(task):
        survey = Survey(f, task, data_format)
        if survey.is_right(is_exact=True):
            return Conclusion(task, survey)
        if survey.insists_on_one_output:
            return _conclusion(f, task._replace(one_output=True))
        surveys.append(survey)
        if survey.is_right() or survey.is_endless:
            break
    # The format that the code was written for is the one with which it gets furthest.
    furthest = max(survey.progress for survey in surveys)
    conclusions = [conclusion_from(each) for each in surveys if each.progress == furthest]
    best = max(conclusions, key=lambda each: (each.ok, each.is_explained))
    has_answer = best.account.causes or best.is_mix_up or best.survey.is_right()
    if not has_answer and not surveys[-1].is_endless:
        best.other_task = task_that_fits(f, best.survey.task)
    return best


def _require_function(f: object) -> None:
    wanted = "check_backprop needs a function f(weights, biases, x, d)"
    if not callable(f):
        raise TypeError(f"{wanted}, not {type(f).__name__}: pass it without calling it")
    try:
        inspect.signature(f, follow_wrapped=False).bind(1, 2, 3, 4)
    except TypeError as error:
        raise TypeError(f"{wanted} ({error}): wrap yours in one that takes these four") from None
    except ValueError:  # compiled code may have no signature
        pass
