"""`jit` against JAX, PyTorch, CasADi, micrograd and the lean baseline. Ours includes tracing."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import casadi
import micrograd.nn
import numpy as np
from bench_eager import with_mlp
from lean import Lean
from measure import duration, row, seconds, table, times
from peers import jax_trainer, torch_trainer
from programs import Transformer, pendulum

import tinygrad_edu as tg
from tinygrad_edu import losses, nn, optim

LR, SECONDS = 0.01, 2.0
# Sizes, activation, batch size, and whether the loss is cross-entropy.
DESIGN_NETS = [
    ((2, 2, 1), "sigmoid", 1, False),
    ((17, 4, 1), "sigmoid", 1, False),
    ((2, 16, 16, 1), "relu", 100, False),
    ((64, 32, 10), "relu", 32, False),
    ((784, 30, 10), "sigmoid", 1, False),
    ((784, 30, 10), "sigmoid", 10, False),
    ((784, 128, 10), "relu", 64, False),
]
VARIANTS = [
    ((2, 16, 16, 1), "tanh", 100, False),
    ((64, 32, 10), "tanh", 32, True),
    ((784, 30, 10), "tanh", 10, True),
    ((784, 128, 10), "relu", 64, True),
]
OTHER_SHAPES = [
    ((4, 8, 3), "tanh", 5, True),
    ((13, 50, 50, 1), "relu", 20, False),
    ((30, 100, 7), "sigmoid", 250, True),
    ((100, 64, 64, 64, 5), "tanh", 16, True),
    ((300, 200, 20), "relu", 128, True),
]


def native_trainer(sizes, activation, batch, is_classifier, X, D):
    output = "sigmoid" if activation == "sigmoid" and not is_classifier else "linear"
    model = nn.MLP(sizes[0], sizes[1:], activation, output, seed=0)
    start = model.state_dict()
    loss = losses.cross_entropy if is_classifier else losses.squared_error

    def train(epochs):
        model.load_state_dict(start)
        began = time.perf_counter()
        optimizer = optim.SGD(model.parameters(), LR)
        options = {"epochs": epochs, "batch_size": batch, "shuffle": False, "progress": False}
        tg.fit(model, X, D, loss=loss, optimizer=optimizer, jit=True, **options)
        return time.perf_counter() - began, list(model.state_dict().values())

    return list(start.values()), train


def timed(train):
    def timed_train(epochs):
        began = time.perf_counter()
        weights = train(epochs)
        return time.perf_counter() - began, weights

    return timed_train


def epoch_time(train):
    """The best of two runs of about SECONDS each, after the peers have compiled."""
    epochs = 1
    while (taken := train(epochs)[0]) < SECONDS / 4:
        epochs *= 4
    epochs = max(1, round(epochs * SECONDS / taken))
    return min(train(epochs)[0] for _ in range(2)) / epochs


def compare(sizes, activation, batch, is_classifier):
    generator, steps = np.random.default_rng(0), max(20, 1000 // batch)
    X = generator.random((steps * batch, sizes[0]))
    D = (
        generator.integers(0, sizes[-1], len(X))
        if is_classifier
        else generator.random((len(X), sizes[-1]))
    )
    weights, ours = native_trainer(sizes, activation, batch, is_classifier, X, D)
    batches = [array.reshape(steps, batch, *array.shape[1:]) for array in (X, D)]
    peers = [
        timed(make(weights, activation, is_classifier, batches, LR))
        for make in (jax_trainer, torch_trainer)
    ]
    for peer in peers:
        for theirs, mine in zip(peer(1)[1], ours(1)[1], strict=True):
            np.testing.assert_allclose(theirs, mine, atol=1e-10)
    return [epoch_time(train) / steps for train in (ours, *peers)]


def transformer():
    words = np.random.default_rng(0).integers(0, 27, (500, Transformer.LENGTH + 1))
    lean = Transformer(Lean, lambda a, b: sum(x * y for x, y in zip(a, b)), lambda xs, i: xs[i])

    def lean_step():
        loss = lean(words[0].tolist())
        loss.backward()
        for weight in lean.parameters():
            weight.data, weight.grad = weight.data - LR * weight.grad, 0.0

    def fit(rows, epochs):
        model = Transformer(tg.Value, tg.dot, tg.take)
        options = {
            "optimizer": optim.SGD(model.parameters(), LR),
            "batch_size": 1,
            "progress": False,
        }
        tg.fit(
            model,
            rows,
            [0] * len(rows),
            loss=lambda out, d: out,
            epochs=epochs,
            jit=True,
            **options,
        )
        return [weight.data for weight in model.parameters()]

    lean_step()
    np.testing.assert_allclose(fit(words[:1], 1), [w.data for w in lean.parameters()], atol=1e-12)
    return seconds(lambda: fit(words, 100), rounds=2) / (100 * len(words)), seconds(
        lean_step, at_least=1
    )


def simulation():
    x, symbols, steps = np.array([9.8, 0.2, 1.0]), casadi.SX.sym("x", 3), 16_000 // 11
    miss = pendulum(symbols, casadi.sin, steps)
    theirs = casadi.Function("f", [symbols], [miss, casadi.gradient(miss, symbols)])
    buffer, call = theirs.buffer()  # CasADi's quickest way in
    results = np.zeros(1), np.zeros(3)
    buffer.set_arg(0, memoryview(x))
    for i, result in enumerate(results):
        buffer.set_res(i, memoryview(result))
    fast = tg.jit(lambda x: pendulum(x, tg.sin, steps))
    call()
    np.testing.assert_allclose(np.hstack(fast.value_and_grad(x)), np.hstack(results), rtol=1e-9)
    return seconds(lambda: fast.value_and_grad(x), rounds=5), seconds(call, rounds=5)


def first_epoch():
    data = "import numpy as np; X = np.random.rand(1280, 64); D = np.random.rand(1280, 10)\n"
    ours = """import tinygrad_edu as tg
tg.fit(tg.nn.MLP(64, [32, 10]), X, D, epochs=1, batch_size=32, jit=True)"""
    theirs = """import peers
weights = [np.random.rand(*shape) for shape in ((32, 64), (32,), (10, 32), (10,))]
peers.jax_trainer(weights, 'relu', False, (X.reshape(40, 32, 64), D.reshape(40, 32, 10)), 0.01)(1)
"""
    commands = ([sys.executable, "-c", data + code] for code in (ours, theirs))
    return [
        seconds(lambda c=c: subprocess.run(c, cwd=Path(__file__).parent, check=True))
        for c in commands
    ]


def first_compile():
    with tempfile.TemporaryDirectory() as empty_cache:
        command = [sys.executable, "-c", "import tinygrad_edu as tg; tg.jit(sum)([1])"]
        began, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": empty_cache}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return time.perf_counter() - began


def main():
    sys.setrecursionlimit(20_000)  # for the peers
    table(
        "`fit(jit=True)`, per step of SGD",
        "Net, batch",
        "Ours",
        "JAX `scan`",
        "PyTorch",
        "Against the faster",
    )
    step_times = {}
    for title, nets in (
        ("the first seven", DESIGN_NETS),
        ("their variants", VARIANTS),
        ("other shapes", OTHER_SHAPES),
    ):
        for net in nets:
            ours, *peers = step_times[net] = compare(*net)
            name = f"{'-'.join(map(str, net[0]))} {net[1]}{', cross-entropy' * net[3]}, {net[2]}"
            row(name, *map(duration, (ours, *peers)), times(min(peers) / ours))
        mean = statistics.geometric_mean(min(step_times[n][1:]) / step_times[n][0] for n in nets)
        row(f"**Geometric mean of {title}**", "", "", "", f"**{times(mean)}**")

    table("Other native work", "Work", "Ours", "Peer", "Theirs", "Ratio")
    micrograd_step = seconds(with_mlp(micrograd.nn, (2, 16, 16, 1), 100), at_least=1)
    for work, peer, (ours, theirs) in (
        (
            "a 2-16-16-1 step on 100 rows",
            "micrograd",
            (step_times[DESIGN_NETS[2]][0], micrograd_step),
        ),
        ("value and gradient of a 16,000-node simulation, once traced", "CasADi SX", simulation()),
        ("a step of a transformer of 4,064 weights", "lean", transformer()),
        ("a new process, from import to the first epoch", "JAX", first_epoch()),
    ):
        row(work, duration(ours), peer, duration(theirs), times(theirs / ours))
    row("a new process, with the first compile ever", duration(first_compile()), "", "", "")
