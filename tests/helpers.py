"""Random programs, random nets and awkward labels, for several test files."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import nn

ROOT = Path(__file__).parents[1]
ACTIVATIONS = ("linear", "sigmoid", "tanh", "relu", "leaky_relu", "softplus")
LABELS = [
    *("w_{ji}", "a<b", "x|y", r"\N", "δ₁", '"', "<script>alert(1)</script>", "&amp;", "a]]>b"),
    *("$x$", "*a*", "[a](b)", r"\input{x}", "100%", "#1", "`c`", "^~", "é ß 中 😀", "@SVG@", "\\"),
]

# Each is smooth and bounded enough to be composed at random. `m` is the library.
SMOOTH = [
    lambda m, a, b, c: a + b,
    lambda m, a, b, c: a - 2 * b,
    lambda m, a, b, c: m.tanh(a * b),
    lambda m, a, b, c: a * m.sin(b),
    lambda m, a, b, c: a / (1.5 + m.cos(b)),
    lambda m, a, b, c: m.sigmoid(a) ** (2 + m.tanh(b)),
    lambda m, a, b, c: m.log(1 + a**2) - m.erf(c),
    lambda m, a, b, c: m.sqrt(1 + a * a),
    lambda m, a, b, c: m.exp(-m.arctan(a)),
    lambda m, a, b, c: m.logsumexp([a, b, c]),
    lambda m, a, b, c: m.log1p(m.sigmoid(m.dot([a, b], [b, c]))),
    lambda m, a, b, c: m.mean([a, a, c]),
]
programs = st.lists(
    st.tuples(st.integers(0, len(SMOOTH) - 1), *[st.integers(0, 30)] * 3), min_size=1, max_size=20
)
points = st.lists(st.integers(-200, 200).map(lambda n: n / 100), min_size=3, max_size=3)


def run_program(program, x, library=tg):
    """Each step picks earlier nodes, so that many are shared."""
    nodes = list(x)
    for which, *picks in program:
        nodes.append(SMOOTH[which](library, *(nodes[-1 - pick % len(nodes)] for pick in picks)))
    return nodes[-1] + nodes[len(nodes) // 2]


def random_net(seed, activation=None, sizes=None):
    """An MLP with biases that are not 0, and a few patterns for it."""
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    sizes = sizes or [choose.randint(1, 6) for _ in range(choose.randint(2, 5))]
    hidden, output = (activation or choose.choice(ACTIVATIONS) for _ in range(2))
    model = nn.MLP(sizes[0], sizes[1:], hidden, output, seed=seed)
    for layer in model.layers:
        for neuron in layer.neurons:
            neuron.b.data = choose.uniform(-0.5, 0.5)
    return model, numbers.normal(size=(5, sizes[0])), numbers.random((5, sizes[-1]))


def weights(model):
    return [p.data for p in model.parameters()]


def everything(model):
    return [(p.data, p.grad) for p in model.parameters()]


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip("the shared folder of published data is not beside this checkout")
    return path
