"""`fit(jit=True)` against JAX, PyTorch and the lean baseline. Ours includes tracing."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import peers
from lean import Lean
from measure import duration, row, seconds, table, times
from programs import Transformer

import tinygrad_edu as tg
from tinygrad_edu import losses, nn, optim
from tinygrad_edu.native.compiler.llvm import machine

LR, SECONDS = 0.01, 1.0
# Sizes, activation, batch size, and whether the loss is cross-entropy.
NETS = [
    ((2, 2, 1), "sigmoid", 1, False),
    ((17, 4, 1), "sigmoid", 1, False),
    ((4, 8, 3), "tanh", 5, True),
    ((2, 16, 16, 1), "relu", 100, False),
    ((13, 50, 50, 1), "relu", 20, False),
    ((64, 32, 10), "tanh", 32, True),
    ((30, 100, 7), "sigmoid", 250, True),
    ((100, 64, 64, 64, 5), "tanh", 16, True),
    ((784, 30, 10), "sigmoid", 1, False),
    ((784, 30, 10), "sigmoid", 10, False),
    ((300, 200, 20), "relu", 128, True),
    ((784, 128, 10), "relu", 64, True),
]


def native_trainer(sizes, activation, batch, is_classifier, X, D):
    output = "sigmoid" if activation == "sigmoid" and not is_classifier else "linear"
    model = nn.MLP(sizes[0], sizes[1:], activation, output, seed=0)
    loss = losses.cross_entropy if is_classifier else losses.squared_error
    return trainer_of(model, X, D, loss, batch)


def trainer_of(model, X, D, loss, batch):
    start = model.state_dict()

    def train(epochs):
        model.load_state_dict(start)
        machine.Code.cache_clear()  # so that compiling counts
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
    epochs, setup = 1, train(0)[0]
    while (taken := train(epochs)[0] - setup) < SECONDS / 8:
        epochs *= 4
    epochs = max(1, round(epochs * max(SECONDS - setup, setup) / taken))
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
    makers = peers.jax_trainer, peers.torch_trainer
    others = [timed(make(weights, activation, is_classifier, batches, LR)) for make in makers]
    return step_times(ours, others, steps)


def step_times(ours, others, steps):
    for peer in others:
        for theirs, mine in zip(peer(1)[1], ours(1)[1], strict=True):
            np.testing.assert_allclose(theirs, mine, atol=1e-10)
    return [epoch_time(train) / steps for train in (ours, *others)]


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
        machine.Code.cache_clear()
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


def sequences_and_images():
    """On-line SGD on a recurrent net of 30 steps, and on a net like LeCun's of 1989."""
    numbers = np.random.default_rng(0)
    recurrent = nn.Sequential(nn.RNN(4, 24, seed=0), last, nn.Layer(24, 1, "linear", seed=0))
    convolutional = nn.Sequential(
        *(nn.Conv2d(channels, 12, 5, 2, 2, "tanh", seed=0) for channels in (1, 12)),
        nn.Flatten(),
        *(nn.Layer(*sizes, "tanh", seed=0) for sizes in ((192, 30), (30, 10))),
    )
    for name, model, shape, outputs, forward in (
        ("a recurrent net of 30 steps", recurrent, (30, 4), 1, peers.recurrent),
        (
            "a convolutional net of 10,000 weights",
            convolutional,
            (1, 16, 16),
            10,
            peers.convolutional,
        ),
    ):
        X, D = numbers.random((100, *shape)), numbers.random((100, outputs))
        weights, ours = trainer_of(model, X, D, losses.squared_error, 1)
        theirs = [
            timed(make(weights, forward, X, D, LR))
            for make in (peers.jax_online, peers.torch_online)
        ]
        yield name, step_times(ours, theirs, len(X))


def last(states):
    return states[-1]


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
    ratios = []
    for net in NETS:
        ours, *theirs = compare(*net)
        ratios.append(min(theirs) / ours)
        name = f"{'-'.join(map(str, net[0]))} {net[1]}{', cross-entropy' * net[3]}, {net[2]}"
        row(name, *map(duration, (ours, *theirs)), times(ratios[-1]))
    row("**Geometric mean**", "", "", "", f"**{times(statistics.geometric_mean(ratios))}**")
    for name, (ours, *theirs) in sequences_and_images():
        row(f"{name}, 1", *map(duration, (ours, *theirs)), times(min(theirs) / ours))

    table("Other native work", "Work", "Ours", "Peer", "Theirs", "Ratio")
    for work, peer, (ours, theirs) in (
        ("a step of a transformer of 4,064 weights", "lean", transformer()),
        ("a new process, from import to the first epoch", "JAX", first_epoch()),
    ):
        row(work, duration(ours), peer, duration(theirs), times(theirs / ours))
