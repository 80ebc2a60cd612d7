"""tutor.check_backprop: try a learner's own backpropagation, and say what is wrong with it."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator

from .... import losses
from ....delta.transfers import ACTIVATIONS
from ....judge.mix_ups import Loss
from ....sheet.network import Training
from ....sheet.notation import ARTICLE, CS231N, NIELSEN, Notation, notation_named
from ....support.arguments import as_count
from ..report import CodeReport
from ..running import is_on_purpose
from . import words
from .cases import Task, cases
from .causes import Theory, common_factor, other_loss, theories
from .trials import Trial, forms, trials


class BackpropReport(CodeReport):
    """`right_for` is another loss under which the code is right, or None."""

    right_for: Loss | None = None


def check_backprop(
    f: Callable[..., object],
    activation: str = "sigmoid",
    output: str = "sigmoid",
    loss: Loss = losses.squared_error,
    notation: str | Notation = "article",
    layers: int | None = None,
    batch: bool = False,
    reduction: str | None = None,
    lr: float | None = None,
) -> BackpropReport:
    """Check `f(weights, biases, x, d)`, which returns `(weight_gradients, bias_gradients)`.

    Each is a list with an array of ∂E/∂w per layer. For m patterns (1 unless `batch`):

        notation          weights      biases   x and d
        article, bishop   [to][from]   (n,)     (n,), or (m, n) in a batch
        nielsen, ng       [to][from]   (n, 1)   (n, m)
        cs231n            [from][to]   (n,)     (m, n)

    "mitchell" is as "article", and so is "han", but with weights [from][to]. `reduction` is the
    course's own unless you give one. Where the loss takes a class, `d` is tried both one-hot and as
    indices. Nets have 1 to 4 layers of weights, or just `layers`. If `f` also updates copies of the
    weights, give its learning rate `lr`, to test for "updated_weights" too.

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
    rate = Training.checked(lr, 0, None, 1).lr
    course = notation_named(notation)
    task = Task(activation, output, loss, course, depth, bool(batch), reduction, rate)
    return _check(f, task)


def _check(f: Callable[..., object], task: Task) -> BackpropReport:
    nets, attempts = list(cases(task)), []
    for form in forms(task):
        attempts.append(tried := list(trials(f, nets, form)))
        if all(trial.ok for trial in tried):
            return BackpropReport(True, _praise(tried))
        if _is_endless(tried):
            break
        if _insists_on_one_output(tried):
            return _check(f, task._replace(one_output=True))
    # The form that the code was written for is the one on which it gets furthest.
    most = max(map(_progress, attempts))
    judged = [(tried, theories(tried)) for tried in attempts if _progress(tried) == most]
    return _findings(f, *max(judged, key=lambda pair: bool(pair[1])))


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


def _progress(tried: list[Trial]) -> tuple[int, int]:
    return sum(not trial.fault for trial in tried), sum(trial.ok for trial in tried)


def _is_endless(tried: list[Trial]) -> bool:
    return any(trial.crash and trial.crash.is_endless for trial in tried)


def _insists_on_one_output(tried: list[Trial]) -> bool:
    """As a course's binary classifier does with `assert`. That is its design, and no mistake."""
    refused = [t for t in tried if t.crash and is_on_purpose(t.crash.__cause__)]
    return 0 < len(refused) < len(tried) and refused == [t for t in tried if t.case.sizes[-1] > 1]


def _praise(tried: list[Trial]) -> str:
    first, last = tried[0], tried[-1]
    targets = ", with d as class indices" if first.form.as_index else ""
    praise = (
        f"Your gradients are right on {len(tried)} nets, from {first.case} to {last.case}{targets}."
    )
    if first.case.task.one_output:
        praise += " Your code refuses nets with more than one output."
    return praise


def _findings(f: Callable[..., object], tried: list[Trial], found: list[Theory]) -> BackpropReport:
    task = tried[0].case.task
    failed = [trial for trial in tried if not trial.ok]
    wrong = [trial for trial in failed if not trial.fault]
    crashed = [trial for trial in failed if trial.crash]
    misshapen = [trial for trial in failed if trial.fault and not trial.crash]
    causes = list(dict.fromkeys(cause for theory in found for cause in theory.causes))

    lines, right_for = [], other_loss(tried)
    if right_for:
        name = f"losses.{right_for.__name__}"
        lines.append(
            f"Your gradients are right for {name}. If that is your loss, pass loss={name}."
        )
    elif not found and not _is_endless(tried) and (other := _other_task(f, task)):
        lines.append(f"Your code is right for {other[0]}. If that is what you meant, pass it.")
        if other[1].course.weights_to_from != task.course.weights_to_from:
            causes.append("transposed")
    is_settled = bool(lines)
    if found and not right_for:  # early, since pytest shortens a long message
        lines.append(f"Likely cause: {', or '.join(' and '.join(t.causes) for t in found)}.")
    if crashed:
        lines.append(f"Your code crashes on {crashed[0].case}. {crashed[0].fault}")
    if misshapen:  # the largest net shows best which axis is which
        lines.append(f"On {misshapen[-1].case}: {misshapen[-1].fault}")
    if right_for:
        lines.append(f"The rest holds only if your loss is losses.{task.loss.__name__}.")
    if found or (wrong and not misshapen):
        lines += [words.first_difference(wrong[0]), *words.advice(found)]
    if wrong == failed and not found and not is_settled:
        lines += _unknown(tried)
    if "transposed" not in causes or any(trial.case.is_square for trial in crashed):
        if crashed:
            causes.append("crash")
    elif crashed or misshapen:
        lines.append("A transposed matrix fits only where the layers are equally wide.")
    lines += words.scope(tried) if len(tried) > 1 else []

    # Numbers mean little until they have the right shapes.
    smallest = misshapen[0] if misshapen and not found else failed[0]
    report = BackpropReport(False, "\n".join(lines), causes, words.example(smallest))
    report.right_for = right_for
    return report


def _unknown(tried: list[Trial]) -> Iterator[str]:
    yield "The cause is unknown: no known mistake, or pair of them, gives your numbers on all nets."
    if factor := common_factor(tried):
        yield f"Every number is {factor:.3g} times the right one. A gradient has no learning rate."
    elif factor := common_factor(tried[-1:]):  # as from dividing by the length of a wrong axis
        yield f"On {tried[-1].case}, every number is {factor:.3g} times the right one."
    else:
        yield from words.where_to_look(next(trial for trial in tried if not trial.ok))


def _other_task(f: Callable[..., object], task: Task) -> tuple[str, Task] | None:
    """Other arguments under which the code is right, since defaults are easily overlooked.

    Several may be, so it keeps taking the change with which the code passes most nets in a row.
    """
    best, most = task, 0
    while True:
        start = best
        for other in _neighbours(start):
            for form in forms(other):
                try:
                    tried = enumerate(trials(f, cases(other), form))
                    passed, failed = next((pair for pair in tried if not pair[1].ok), (0, None))
                except ValueError:  # the loss does not fit this output
                    break
                if failed is None:
                    return _as_arguments(other, task), other
                if _is_endless([failed]):
                    return None
                if passed > most:
                    best, most = other, passed
        if best is start:
            return None


def _neighbours(task: Task) -> list[Task]:
    others = [task._replace(course=course) for course in (ARTICLE, NIELSEN, CS231N)]
    if task.batch:  # another course's layout need not come with its reduction
        others += [other._replace(reduction=task.batch_reduction) for other in others]
    for name in ACTIVATIONS:
        others += [task._replace(activation=name), task._replace(output=name)]
        others.append(task._replace(activation=name, output=name))
    heads = [
        task._replace(output="softmax", loss=losses.negative_log_likelihood),
        task._replace(output="sigmoid", loss=losses.log_loss),
        task._replace(output="linear"),
    ]
    others += [*heads, task._replace(batch=True)]  # never False, which would hide a bug
    if task.batch:
        others.append(task._replace(reduction="sum" if task.batch_reduction == "mean" else "mean"))
    if (task.layers or 0) > 1:  # no net is shallow enough to show the output layer alone
        others += [t._replace(activation=a) for t, a in itertools.product(heads, ACTIVATIONS)]
    return [other for other in dict.fromkeys(others) if other != task]


def _as_arguments(task: Task, given: Task) -> str:
    """Those of `task` that are not as given."""

    def written(task: Task) -> list[str]:
        return [
            f'activation="{task.activation}"',
            f'output="{task.output}"',
            f"loss=losses.{task.loss.__name__}",
            f'notation="{task.course.name}"',
            f"batch={task.batch}",
            f'reduction="{task.reduction}"',
        ]

    # Where no reduction was given, another notation brings its own along.
    if task.batch_reduction == given._replace(course=task.course).batch_reduction:
        task = task._replace(reduction=given.reduction)
    return ", ".join(text for text in written(task) if text not in written(given))
