"""Eager Values against micrograd and the lean baseline: forward, backward and update."""

import itertools
import math
import random
import sys

import micrograd.engine
import micrograd.nn
from lean import Lean
from measure import duration, peak_bytes, row, seconds, table, times

from tinygrad_edu import Value, nn

SHAPES = [
    ((2, 16, 16, 1), 100),
    ((17, 4, 1), 124),
    ((64, 32, 10), 10),
    ((8, 8, 8, 8, 2), 50),
    ((2, 2, 1), 4),
]


def training_step(forward, parameters, sizes, rows):
    """One step of batch gradient descent, in the calls that micrograd has too."""
    generator = random.Random(0)
    X = [[generator.uniform(-1, 1) for _ in range(sizes[0])] for _ in range(rows)]
    for parameter in parameters:
        parameter.data = generator.uniform(-0.5, 0.5)

    def step():
        outputs = [forward(x) for x in X]
        misses = [o - 1.0 for out in outputs for o in (out if isinstance(out, list) else [out])]
        loss = sum(miss * miss for miss in misses)
        for parameter in parameters:
            parameter.grad = 0.0
        loss.backward()
        for parameter in parameters:
            parameter.data -= 1e-4 * parameter.grad
        return loss.data

    return step


def with_mlp(module, sizes, rows):
    model = module.MLP(sizes[0], list(sizes[1:]))
    return training_step(model, model.parameters(), sizes, rows)


def op_by_op(kind, sizes, rows):
    layers = [
        [[kind(0.0) for _ in range(n + 1)] for _ in range(m)] for n, m in itertools.pairwise(sizes)
    ]

    def forward(x):
        for layer in layers:
            x = [sum((w * xi for w, xi in zip(unit, x)), unit[-1]) for unit in layer]
            x = x if layer is layers[-1] else [net.relu() for net in x]
        return x

    return training_step(
        forward, [w for layer in layers for unit in layer for w in unit], sizes, rows
    )


def chain(kind, length):
    y = x = kind(1.0)
    for _ in range(length):
        y = y * x
    y.backward()


def main():
    sys.setrecursionlimit(20_000)  # for the peers
    table(
        "Eager training step",
        "Net, rows",
        "`nn.MLP`",
        "against micrograd",
        "Op by op",
        "against micrograd",
        "against lean",
    )
    for sizes, rows in SHAPES:
        steps = [with_mlp(module, sizes, rows) for module in (nn, micrograd.nn)]
        steps += [op_by_op(kind, sizes, rows) for kind in (Value, micrograd.engine.Value, Lean)]
        second_losses = [(step(), step())[1] for step in steps]
        assert all(math.isclose(loss, second_losses[0]) for loss in second_losses)
        mlp, their_mlp, ours, theirs, lean = (seconds(step, at_least=0.6) for step in steps)
        name = f"{'-'.join(map(str, sizes))}, {rows}"
        row(
            name,
            duration(mlp),
            times(their_mlp / mlp),
            duration(ours),
            times(theirs / ours),
            times(lean / ours),
        )

    table(
        "A chain of multiplications, forward and backward",
        "Ops",
        "Time per op",
        "Peak bytes per node",
        "micrograd's",
    )
    for length in (900, 10**4, 10**5, 10**6):
        ours, theirs = (
            lambda k=kind, n=length: chain(k, n) for kind in (Value, micrograd.engine.Value)
        )
        their_bytes = peak_bytes(theirs) // length if length < 998 else "too deep"
        row(
            f"{length:,}", duration(seconds(ours) / length), peak_bytes(ours) // length, their_bytes
        )
