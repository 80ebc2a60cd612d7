"""Long loops are found, differentiated once, and give what eager mode gives."""

import math
import random

import numpy as np
import pytest
from test_jit import OPTIMIZERS, assert_same, assert_same_path

import tinygrad_edu as tg
from tinygrad_edu import Value, nn

MOVES = [
    lambda a, b: tg.tanh(a * b),
    lambda a, b: 0.5 * a - b / 4,
    lambda a, b: tg.maximum(a, b) * 0.9,
    lambda a, b: tg.sin(a) + 0.1 * b,
    lambda a, b: tg.where(a, b, a * 0.3),
    lambda a, b: tg.mean([a, b, a]),
    lambda a, b: tg.dot([a, 0.5], [tg.cos(b), b]) / 2,
    lambda a, b: tg.sigmoid(a) ** 2 - tg.relu(b) * 0.2,
    lambda a, b: (a + Value(0)).detach() * 0.3 + b * 0.5,
    lambda a, b: tg.log(1 + a * a) * 0.5,
]


def random_loop(seed, x, outside):
    """Each operand is an earlier number of the loop, a fixed one, or one for this turn."""
    choose, numbers = random.Random(seed), [x[0], x[1] * 2, 0.3] * 8
    kinds = ["earlier"] * 4 + ["input", "outside", "constant", "each constant", "each node"]
    turns, period = choose.randint(70, 90), choose.randint(1, 5)
    given = [tg.sin(x[2] * turn) for turn in range(turns)]
    for _ in range(choose.randint(1, 2)):
        body = [
            (choose.choice(MOVES), choose.randint(1, 3 * period), choose.choice(kinds))
            for _ in range(period)
        ]
        start = len(numbers)
        for turn in range(turns):
            for move, back, kind in body:
                others = {
                    **{"earlier": numbers[-1], "input": x[2], "outside": outside, "constant": 0.7},
                    **{"each constant": math.cos(turn), "each node": given[turn]},
                }
                numbers.append(move(numbers[-back], others[kind]))
        given = numbers[start::period]
    return tg.total([*numbers[:: choose.choice([1, 7, 1000])], numbers[-1], x[0]])


@pytest.mark.parametrize("seed", range(24))
def test_random_loops(seed, no_replay):
    outside, rows = Value(0.4), np.random.default_rng(seed).normal(size=(19, 3))
    assert_same(lambda x: random_loop(seed, x, outside), rows)


def test_most_of_those_are_scans():
    tapes = (tg.jit(lambda x, s=s: random_loop(s, x, 0.4)).tape([1, 2, 3]) for s in range(12))
    assert sum(any("scan" in line for line in tape.lines()) for tape in tapes) > 8


class Filter(nn.Module):
    def __init__(self):
        self.decay, self.taps = Value(0.5), [Value(math.sin(i)) for i in range(80)]
        self.head = nn.MLP(2, [12, 1], "tanh", seed=0)

    def forward(self, x):
        state = 0.0
        for tap, item in zip(self.taps, x):
            state = tg.tanh(self.decay * state + tap * item)
        return self.head([state, x[0]])


@pytest.mark.parametrize("batch", [1, 5, 20])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_loop_trains_along_eager_modes_path(optimizer, batch):
    X = np.random.default_rng(0).normal(size=(23, 80))
    assert "scan" in str(tg.jit(Filter()).tape(X[0]))
    assert_same_path(Filter(), X, X[:, -1], optimizer, batch_size=batch)


def verlet(x, steps):
    before = now = x[0]
    for _ in range(steps):
        before, now = now, 2 * now - before - 0.001 * x[1] * tg.sin(now)
    return now


def test_the_graph_of_a_simulation_does_not_grow_with_its_steps(no_replay):
    assert_same(lambda x: verlet(x, 500), [[1, 9.8], [0.5, 2], [2, 1]])
    sizes = [
        len(tg.jit(lambda x, n=n: verlet(x, n)).tape([1, 1], True).graph.nodes) for n in (99, 999)
    ]
    assert sizes[0] == sizes[1] < 150


def test_an_error_inside_a_loop_is_eager_modes_even_if_nothing_uses_it():
    def f(x):
        y = x[0]
        for _ in range(100):
            y = y - 1
            tg.log(y)
        return x[0]

    fast = tg.jit(f)
    assert fast([101.0]) == 101
    for x in ([50.0], [[101.0]] * 20 + [[50.0]]):
        with pytest.raises(ValueError, match=r"log\(0.0\)"):
            fast(x)
