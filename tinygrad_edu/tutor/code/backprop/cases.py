"""The small nets on which a learner's backpropagation is tried, and the right answer on each."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....delta.problem import Problem, output_rule
from ....delta.transfers import ACTIVATIONS
from ....judge.mix_ups import Loss
from ....nn import MLP
from ....sheet.notation import Notation
from ....support.tables import Array

DEPTHS = (1, 2, 3, 4)
_MOST_DRAWS = 200


class Task(NamedTuple):
    """What the learner's function is meant to compute."""

    activation: str
    output: str
    loss: Loss
    course: Notation
    layers: int | None
    batch: bool
    reduction: str | None  # None for the course's own
    lr: float | None
    one_output: bool = False  # the code has said that it takes no more

    @property
    def batch_reduction(self) -> str:
        """Whether a batch's error is the "sum" or the "mean" of its patterns'."""
        return self.course.reduction if self.reduction is None else self.reduction

    @property
    def has_classes(self) -> bool:
        """Whether each pattern belongs to one of several outputs."""
        return self.output == "softmax" or output_rule(self.loss).takes_index


class Case:
    """A net with its patterns. `sizes` starts with the inputs; `right` is keyed like a state."""

    def __init__(self, task: Task, sizes: tuple[int, ...], rows: int) -> None:
        self.task, self.sizes, self.rows, self.depth = task, sizes, rows, len(sizes) - 1
        self.is_square = len(set(sizes)) == 1
        model = MLP(sizes[0], sizes[1:], task.activation, task.output, seed=0)
        random = np.random.default_rng([rows, *sizes])
        X = out = _numbers(random, rows, sizes[0])
        self.state: dict[str, Array] = {}
        for at, size in enumerate(sizes[1:]):
            weight, bias = _lively_layer(random, out, size)
            self.state |= {f"layers.{at}.weight": weight, f"layers.{at}.bias": bias}
            out = ACTIVATIONS[task.activation].f(out @ weight.T + bias)
        model.load_state_dict(self.state)
        D = _targets(task, random, rows, sizes[-1])
        self.problem = Problem(model, X, D, task.loss, 0, task.batch_reduction)
        run = self.problem.run()
        self.right = self.problem.network.by_key(-self.problem.changes(run.backward()))
        # What float32 or an epsilon changes goes by the size of δ, even where its terms cancel.
        deltas = [self.problem.scale * np.abs(site.delta).max() for site in run.sites]
        self.noise = {key: 5e-4 * deltas[n // 2] + 1e-12 for n, key in enumerate(self.state)}

    def __str__(self) -> str:
        net = f"a {'-'.join(map(str, self.sizes))} net"
        if not self.task.batch:
            return net
        return f"{net} with 1 pattern" if self.rows == 1 else f"{net} with {self.rows} patterns"


def cases(task: Task) -> Iterator[Case]:
    """From the smallest upward."""
    depths = DEPTHS if task.layers is None else (task.layers,)
    shapes = {shape for depth in depths for shape in _shapes(task, depth)}
    for sizes, rows in sorted(shapes, key=_size):
        yield _case(task, sizes, rows)


_case = functools.lru_cache(maxsize=64)(Case)  # a whole class's code is tried on the same nets


def _size(shape: tuple[tuple[int, ...], int]) -> tuple[int, int, tuple[int, ...]]:
    sizes, rows = shape
    return sum((below + 1) * above for below, above in itertools.pairwise(sizes)), rows, sizes


def _shapes(task: Task, depth: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """Thin nets make short examples. Square ones let wrong axes run, and uneven ones stop them."""

    def cycled(*widths: int) -> tuple[int, ...]:
        return tuple(itertools.islice(itertools.cycle(widths), depth + 1))

    shapes = [(cycled(1), 1), (cycled(3), 3), (cycled(4, 5, 3), 7)]
    if depth < 4 or task.layers:
        shapes += [(cycled(1), 2), (cycled(2), 1), (cycled(2), 3), (cycled(2, 3, 4), 5)]
        shapes += [((*cycled(3, 4, 2)[:-1], 1), 5)]
        shapes += [(tuple(1 + (i == at) for i in range(depth + 1)), 1) for at in range(depth + 1)]
    for sizes, rows in shapes:
        outputs = max(1 if task.one_output else sizes[-1], 1 + task.has_classes)
        yield (*sizes[:-1], outputs), rows if task.batch else 1


def _numbers(random: np.random.Generator, *shape: int) -> Array:
    """Two decimals, for a pocket calculator, and never near 0, which would hide a factor."""
    hundredths = random.integers(30, 130, shape)
    hundredths -= 7 * (hundredths == 100)  # and so would 1
    return np.asarray(hundredths * (2 * random.integers(0, 2, shape) - 1) / 100)


def _lively_layer(random: np.random.Generator, inputs: Array, size: int) -> tuple[Array, Array]:
    """The best of many draws: no net is at a kink or saturates, and some relus are on, some off."""
    weights, biases = (_numbers(random, _MOST_DRAWS, size, n) for n in (inputs.shape[1], 1))
    spread = float(inputs.shape[1] ** 0.5 * np.abs(inputs).mean())
    weights = (weights / max(1.0, spread)).round(2)
    nets = weights @ inputs.T + biases
    anywhere = functools.partial(np.any, axis=(1, 2))
    faults = (
        8 * anywhere((np.abs(nets) < 0.03) | (np.abs(np.abs(nets) - 1) < 0.01))  # relu, hinge
        + 4 * (nets.max(axis=1) < 0.2).any(axis=1)
        + 2 * anywhere(np.abs(nets) > 1.8)
        + (size > 1) * ~anywhere(nets < 0)
    )
    return weights[faults.argmin()], biases[faults.argmin(), :, 0]


def _targets(task: Task, random: np.random.Generator, rows: int, outputs: int) -> Array:
    name = output_rule(task.loss).name
    if task.has_classes:
        classes = (random.integers(outputs) + np.arange(rows)) % outputs
        takes_index = output_rule(task.loss).takes_index
        return classes[:, None].astype(float) if takes_index else np.eye(outputs)[classes]
    bits: Array = random.integers(0, 2, (rows, outputs)).astype(float)
    if name in ("squared_error", "mse"):  # far from a sigmoid's ½, so that the miss is large
        return (0.8 * bits + random.uniform(0.02, 0.18, bits.shape)).round(2)
    return 2 * bits - 1 if name == "hinge" else bits
