"""This file finds other arguments of `check_backprop` under which the code is right.

Learners overlook the defaults: code for tanh units is easily checked as if they were sigmoids.
"""

from __future__ import annotations

from collections.abc import Iterable

from .... import losses
from ....delta.transfers import ACTIVATIONS
from ....sheet.notation import ARTICLE, CS231N, NIELSEN
from .calling import Backprop, NetResult, data_formats
from .nets import BackpropTask
from .surveys import results_of


def task_that_fits(f: Backprop, task: BackpropTask) -> BackpropTask | None:
    """Return a task for which the code is right, or None.

    Several arguments may be overlooked. So we climb: each round makes the one change that lets
    the code pass the most nets in a row, until it passes all or no change helps.
    """
    best, most_passed = task, 0
    while True:
        start = best
        for other in _neighbours(start):
            for data_format in data_formats(other):
                try:
                    passed, failed = _first_failure(results_of(f, other, data_format))
                except ValueError:  # the loss does not fit this output
                    break
                if failed is None:
                    return other
                if failed.crash and failed.crash.is_endless:
                    return None
                if passed > most_passed:
                    best, most_passed = other, passed
        if best is start:
            return None


def _first_failure(tried: Iterable[NetResult]) -> tuple[int, NetResult | None]:
    """Return how many results are right before the first that is not, and that one."""
    passed = 0
    for result in tried:
        if not result.is_right():
            return passed, result
        passed += 1
    return passed, None


def _neighbours(task: BackpropTask) -> list[BackpropTask]:
    """Return the tasks that differ from this one in an argument, or in two that go together."""
    others = [task._replace(course=course) for course in (ARTICLE, NIELSEN, CS231N)]
    if task.batch:  # another course's layout need not come with its reduction
        others += [other._replace(reduction=task.batch_reduction) for other in others]
    for name in ACTIVATIONS:
        others += [task._replace(activation=name), task._replace(output=name)]
        others.append(task._replace(activation=name, output=name))
    output_layers = [
        task._replace(output="softmax", loss=losses.negative_log_likelihood),
        task._replace(output="sigmoid", loss=losses.log_loss),
        task._replace(output="linear"),
    ]
    others += [*output_layers, task._replace(batch=True)]  # never False, which would hide a bug
    if task.batch:
        others.append(task._replace(reduction="sum" if task.batch_reduction == "mean" else "mean"))
    if (task.layers or 0) > 1:  # no net is shallow enough to show the output layer alone
        for other in output_layers:
            others += [other._replace(activation=name) for name in ACTIVATIONS]
    return [other for other in dict.fromkeys(others) if other != task]


def as_arguments(task: BackpropTask, given: BackpropTask) -> str:
    """Return the arguments of `task` that are not as `given`, as a learner would type them."""

    def written(task: BackpropTask) -> list[str]:
        return [
            f'activation="{task.activation}"',
            f'output="{task.output}"',
            f"loss=losses.{task.loss.__name__}",
            f'notation="{task.course.name}"',
            f"batch={task.batch}",
            f'reduction="{task.reduction}"',
            f"lr={task.lr or 0:.4g}",
        ]

    # Where no reduction was given, another notation brings its own along.
    if task.batch_reduction == given._replace(course=task.course).batch_reduction:
        task = task._replace(reduction=given.reduction)
    return ", ".join(text for text in written(task) if text not in written(given))
