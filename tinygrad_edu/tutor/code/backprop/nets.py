"""This file makes the small nets on which a learner's backpropagation is tried."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....delta.output_rules import output_rule
from ....delta.problem import Problem
from ....delta.transfers import ACTIVATIONS, Transfer
from ....losses import Loss
from ....nn import MLP
from ....sheet.notation import Notation
from ....support.tables import Array

DEPTHS = (1, 2, 3, 4)
MOST_LAYERS = 100  # each further layer adds a net to try, and makes all of them deeper

# Each layer is the best of so many random draws. These numbers judge its weighted sums.
_DRAWS = 200
_NEAR_RELU_KINK = 0.03  # from 0
_NEAR_HINGE_KINK = 0.01  # from ±1
_CLEARLY_ON = 0.2
_UNSATURATED = 1.8  # up to here, even tanh has a slope above 0.1

LayerSizes = tuple[int, ...]  # of the inputs, and then of each layer


class BackpropTask(NamedTuple):
    """This is what the function is meant to compute. We find the last three fields by calls."""

    activation: str
    output: str
    loss: Loss
    course: Notation
    layers: int | None
    batch: bool
    reduction: str | None  # None for the course's own
    lr: float | None
    l2: float
    divides_l2: bool = False  # by the number of patterns
    leak: float | None = None  # a leaky relu's slope below 0, if it is not the usual one
    one_output: bool = False  # the code has said that it takes no more

    @property
    def batch_reduction(self) -> str:
        """Whether a batch's error is the "sum" or the "mean" of its patterns'."""
        return self.course.reduction if self.reduction is None else self.reduction

    @property
    def has_classes(self) -> bool:
        """Whether each pattern belongs to one of several outputs."""
        return self.output == "softmax" or output_rule(self.loss).takes_index

    @property
    def has_own_leak(self) -> bool:
        """Whether the `leak` plays a part."""
        return self.leak is not None and "leaky_relu" in (self.activation, self.output)

    def transfer(self, name: str) -> Transfer:
        """Return the activation of this name, with the learner's own leak."""
        leak = self.leak
        if name != "leaky_relu" or leak is None:
            return ACTIVATIONS[name]
        return Transfer(
            name,
            f=lambda net: np.where(net > 0, net, leak * net),
            f_prime=lambda net: np.where(net > 0, 1.0, leak),
            slope_below_0=leak,
        )


class OwnBiases(NamedTuple):
    """This lists the layers that have no bias in the code, and those whose units share one."""

    absent: tuple[int, ...] = ()
    shared: tuple[int, ...] = ()


_ONE_FOR_EACH_UNIT = OwnBiases()


class SmallNet:
    """This is a net with its patterns. `weights` are [to][from], and a pattern is a row of X."""

    def __init__(
        self,
        task: BackpropTask,
        weights: list[Array],
        biases: list[Array],
        X: Array,
        D: Array,
        own_biases: OwnBiases,
    ) -> None:
        self.task = task
        self.weights = weights
        self.biases = biases
        self.X = X
        self.D = D
        self.own_biases = own_biases
        self.sizes = (X.shape[1], *map(len, biases))
        self.rows = len(X)
        self.depth = len(weights)
        self.is_square = len(set(self.sizes)) == 1

        model = MLP(self.sizes[0], self.sizes[1:], task.activation, task.output, seed=0)
        state = {key_of("weight", at): array for at, array in enumerate(weights)}
        state |= {key_of("bias", at): array for at, array in enumerate(biases)}
        model.load_state_dict(state)
        problem = Problem(model, X, D, task.loss, 0, task.batch_reduction)
        if task.has_own_leak:
            hidden = task.transfer(task.activation)
            output = task.transfer(task.output)
            problem = problem.with_activations(hidden, output)
        if own_biases.shared:
            problem = _sharing_biases(problem, own_biases.shared)
        self.problem = problem.with_penalty(task.l2 / self.rows if task.divides_l2 else task.l2)

    def with_numbers(self, weights: list[Array], biases: list[Array], X: Array) -> SmallNet:
        """Return a net with these numbers, and the same sizes and targets."""
        return SmallNet(self.task, weights, biases, X, self.D, self.own_biases)

    def __str__(self) -> str:
        net = f"a {'-'.join(map(str, self.sizes))} net"
        if not self.task.batch:
            return net
        return f"{net} with 1 pattern" if self.rows == 1 else f"{net} with {self.rows} patterns"


def key_of(kind: str, at: int) -> str:
    """Return the key in `state_dict` of a layer's "weight" or "bias"."""
    return f"layers.{at}.{kind}"


class KeyParts(NamedTuple):
    """This is a key of `state_dict`, taken apart."""

    kind: str  # "weight" or "bias"
    layer: int


def kind_and_layer(key: str) -> KeyParts:
    """Undo `key_of`."""
    _, layer, kind = key.split(".")
    return KeyParts(kind, int(layer))


def small_nets(task: BackpropTask) -> Iterator[SmallNet]:
    """Yield the nets for a task, from the smallest upward."""
    depths = DEPTHS if task.layers is None else (task.layers,)
    shapes = {shape for depth in depths for shape in _shapes(task, depth)}
    for sizes, rows in sorted(shapes, key=_size):
        yield drawn_net(task, sizes, rows)


@functools.lru_cache(maxsize=128)  # a whole class's code is tried on the same nets
def drawn_net(
    task: BackpropTask, sizes: LayerSizes, rows: int, own_biases: OwnBiases = _ONE_FOR_EACH_UNIT
) -> SmallNet:
    """Return a net with random numbers, which are the same on every run."""
    random = np.random.default_rng([rows, *sizes])
    X = out = _numbers(random, rows, sizes[0])
    weights, biases = [], []
    for at, size in enumerate(sizes[1:]):
        weight, bias = _revealing_layer(random, out, size, _bias_count(own_biases, at, size))
        weights.append(weight)
        biases.append(bias)
        out = task.transfer(task.activation).f(out @ weight.T + bias)
    return SmallNet(task, weights, biases, X, _targets(task, random, rows, sizes[-1]), own_biases)


def _bias_count(own: OwnBiases, at: int, units: int) -> int:
    if at in own.absent:
        return 0
    return 1 if at in own.shared else units


def _sharing_biases(problem: Problem, shared: tuple[int, ...]) -> Problem:
    """Return the problem in which all units of each `shared` layer use the first one's bias."""
    layers = list(problem.network.layers)
    keys = dict(problem.network.keys)
    for at in shared:
        first = keys[key_of("bias", at)] = keys[key_of("bias", at)][:1]
        layers[at] = dataclasses.replace(layers[at], bias=first.repeat(layers[at].size))
    other = copy.copy(problem)
    other.network = dataclasses.replace(problem.network, layers=layers, keys=keys)
    return other


def _size(shape: tuple[LayerSizes, int]) -> tuple[int, int, LayerSizes]:
    """Return what the nets are sorted by: first the number of weights, and then of patterns."""
    sizes, rows = shape
    return sum((below + 1) * above for below, above in itertools.pairwise(sizes)), rows, sizes


def _shapes(task: BackpropTask, depth: int) -> Iterator[tuple[LayerSizes, int]]:
    """Yield the layer sizes and the number of patterns of each net of this depth.

    Thin nets make short examples. In square ones, code with a wrong axis runs and gives numbers
    to explain. In uneven ones it crashes, so it cannot pass by luck.
    """

    def cycled(*widths: int) -> LayerSizes:
        return tuple(itertools.islice(itertools.cycle(widths), depth + 1))

    shapes = [(cycled(1), 1), (cycled(3), 3), (cycled(4, 5, 3), 7)]
    if depth < 4 or task.layers:
        shapes += [(cycled(1), 2), (cycled(2), 1), (cycled(2), 3), (cycled(2, 3, 4), 5)]
        shapes += [((*cycled(3, 4, 2)[:-1], 1), 5)]  # a single output
        for wide in range(depth + 1):  # one layer of two units, in a net of single ones
            shapes.append((tuple(2 if at == wide else 1 for at in range(depth + 1)), 1))
    for sizes, rows in shapes:
        outputs = 1 if task.one_output else sizes[-1]
        if task.has_classes:
            outputs = max(outputs, 2)
            rows = max(rows, outputs)  # code may count the classes in its labels, so all must occur
        yield (*sizes[:-1], outputs), rows if task.batch else 1


def _numbers(random: np.random.Generator, *shape: int) -> Array:
    """Draw numbers with two decimals, for a calculator. None is near 0, which hides a factor."""
    hundredths = random.integers(30, 130, shape)
    hundredths[hundredths == 100] = 93  # and so would 1
    return np.asarray(hundredths * (2 * random.integers(0, 2, shape) - 1) / 100)


def _revealing_layer(
    random: np.random.Generator, inputs: Array, size: int, bias_count: int
) -> tuple[Array, Array]:
    """Return the weights and biases, out of many draws, with which mistakes show best.

    No unit should be at a kink or saturated, and some relus should be on while others are off.
    """
    weights = _numbers(random, _DRAWS, size, inputs.shape[1])  # (draws, units, inputs)
    biases = _numbers(random, _DRAWS, size, 1)  # (draws, units, 1)
    if bias_count == 0:
        biases[:] = 0
    elif bias_count == 1:
        biases[:] = biases[:, :1]
    spread = float(inputs.shape[1] ** 0.5 * np.abs(inputs).mean())
    weights = (weights / max(1.0, spread)).round(2)
    sums = weights @ inputs.T + biases  # (draws, units, patterns)

    is_at_kink = (np.abs(sums) < _NEAR_RELU_KINK) | (np.abs(np.abs(sums) - 1) < _NEAR_HINGE_KINK)
    flaws = [  # of each draw, from the worst to the mildest
        is_at_kink.any(axis=(1, 2)),
        (sums.max(axis=1) < _CLEARLY_ON).any(axis=1),  # some pattern turns no unit on
        np.abs(sums).max(axis=(1, 2)).clip(min=_UNSATURATED),
        (sums >= 0).all(axis=(1, 2)) & (size > 1),  # no unit is ever off
    ]
    best = np.lexsort(flaws[::-1])[0]  # lexsort sorts by its last key first
    return weights[best], biases[best, :, 0]


def _targets(task: BackpropTask, random: np.random.Generator, rows: int, outputs: int) -> Array:
    """Draw targets of the kind that the task's loss takes."""
    name = output_rule(task.loss).name
    if task.has_classes:
        classes = (random.integers(outputs) + np.arange(rows)) % outputs
        takes_index = output_rule(task.loss).takes_index
        return classes[:, None].astype(float) if takes_index else np.eye(outputs)[classes]
    bits: Array = random.integers(0, 2, (rows, outputs)).astype(float)
    if name in ("squared_error", "mse"):  # far from a sigmoid's ½, so that the miss is large
        return (0.8 * bits + random.uniform(0.02, 0.18, bits.shape)).round(2)
    return 2 * bits - 1 if name == "hinge" else bits
