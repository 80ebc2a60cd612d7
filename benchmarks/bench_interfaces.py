"""Every public call at its usual size and at ten times that, beside a peer where there is one."""

import copy
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import micrograd.engine
import numpy as np
import torch
from measure import duration, peak_bytes, row, seconds, table, times
from programs import pendulum, rosenbrock

import tinygrad_edu as tg
from tinygrad_edu import Value, datasets, delta, estimators, losses, nn, optim, tutor
from tinygrad_edu.native.compiler.llvm import machine

FOLDER = Path(tempfile.mkdtemp())
OPERATORS = {
    "a + b": lambda a, b: a + b,
    "a - b": lambda a, b: a - b,
    "a * b": lambda a, b: a * b,
    "2 * a": lambda a, b: 2 * a,
    "a / b": lambda a, b: a / b,
    "a ** 2": lambda a, b: a**2,
    "-a": lambda a, b: -a,
    "relu": lambda a, b: a.relu(),
}
METHODS = [
    "exp",
    "log",
    "log1p",
    "sqrt",
    "sin",
    "cos",
    "tan",
    "arctan",
    "tanh",
    "sigmoid",
    "softplus",
    "leaky_relu",
    "erf",
]


def many_ops(f, kind, add_up, count=2000):
    def work():
        a, b = kind(0.7), kind(1.3)
        add_up([f(a, b) for _ in range(count)]).backward()

    return seconds(work, at_least=0.1) / count


def pairwise_sum(terms):
    """Shallow enough for micrograd's recursion."""
    while len(terms) > 1:
        terms = [a + b for a, b in zip(terms[::2], terms[1::2])] + terms[len(terms) // 2 * 2 :]
    return terms[0]


def single_ops():
    table(
        "One op and one addition, forward and backward",
        "Op",
        "Time",
        "against micrograd",
        "against PyTorch",
    )

    def tensor(x):
        return torch.tensor(x, dtype=torch.float64, requires_grad=True)

    others = {"a ** b": lambda a, b: a**b, "abs": lambda a, b: abs(a)}
    cases = [(name, f, f) for name, f in (OPERATORS | others).items()]
    for name in METHODS:
        method = getattr(Value, name)
        theirs = getattr(torch, name, None) or getattr(torch.nn.functional, name)
        cases.append((name, lambda a, b, f=method: f(a), lambda a, b, f=theirs: f(a)))
    cases += [
        ("tg.maximum", tg.maximum, torch.maximum),
        ("tg.sin", lambda a, b: tg.sin(a), lambda a, b: torch.sin(a)),
    ]
    cases.append(
        ("tg.where", lambda a, b: tg.where(a, a, b), lambda a, b: torch.where(a > 0, a, b))
    )
    for name, ours, theirs in cases:
        time = many_ops(ours, Value, pairwise_sum)
        micro = many_ops(ours, micrograd.engine.Value, pairwise_sum) if name in OPERATORS else None
        row(
            f"`{name}`",
            duration(time),
            times(micro / time) if micro else "",
            times(many_ops(theirs, tensor, pairwise_sum) / time),
        )


def leaves(count):
    return [Value(x) for x in np.linspace(-1, 1, count)]


def graph(nodes):
    return pendulum(leaves(3), tg.sin, nodes // 14)


def net(width, rows=1):
    """20-width-3, with patterns for it."""
    generator = np.random.default_rng(0)
    return (
        nn.MLP(20, [width, 3], "tanh", seed=0),
        generator.random((rows, 20)),
        generator.random((rows, 3)),
    )


def on_net(call, rows=1):
    def prepare(width):
        model, X, D = net(width, rows)
        return lambda: call(model, X, D)

    return prepare


def on_rows(call):
    def prepare(rows):
        model, X, D = net(10, rows)
        return lambda: call(model, X, D)

    return prepare


def on(make, call):
    def prepare(size):
        thing = make(size)
        return lambda: call(thing)

    return prepare


def swing(steps):
    return lambda x: pendulum(x, tg.sin, steps // 11)


def optimizer(kind):
    return on(lambda n: kind(leaves(n)), kind.step)


def torch_optimizer(kind):
    def make(count):
        tensor = torch.zeros(count, dtype=torch.float64, requires_grad=True)
        tensor.grad = torch.ones_like(tensor)
        return kind([tensor])

    return on(make, kind.step)


def torch_net(width):
    layers = torch.nn.Linear(20, width), torch.nn.Tanh(), torch.nn.Linear(width, 3)
    return torch.nn.Sequential(*layers).double().requires_grad_(False)


def torch_vector(call):
    return on(
        lambda n: torch.linspace(-1, 1, n, dtype=torch.float64, requires_grad=True),
        lambda x: call(x).backward(),
    )


def wrong_answer(model, X, D):
    layers = delta.backprop(model, X[0], D[0]).layers
    return delta.diagnose(
        model,
        X[0],
        D[0],
        dict(zip(model.state_dict(), [a for at in layers for a in (at.dw, at.db)])),
        0.5,
    )


def saved(width):
    net(width)[0].save(FOLDER / "saved.json")
    return FOLDER / "saved.json"


def moons(count):
    return datasets.moons(count)[0]


def first_call(f):
    machine.Code.cache_clear()
    tg.jit(f).value_and_grad(POINT)


def check_valley(x):
    assert tg.gradcheck(lambda x: rosenbrock(x, len(x)), x)


def backward(model, shape):
    return on(lambda n: np.ones(shape(n)), lambda x: tg.total(np.ravel(model(x))).backward())


def surprise(loss, scores):
    chances = tg.softmax(scores) if loss is NLL else list(map(tg.sigmoid, scores))
    loss(chances, [1] * len(scores)).backward()


def exercise(model, X, D):
    return tutor.Exercise(model, X[0], D[0]).sheet().to_html()


NLL, REGRESSOR = losses.negative_log_likelihood, estimators.Regressor((20,), max_iter=100)
SWISH = nn.MLP(2, [16, 16, 1], lambda net: net * net.sigmoid())
IMAGES = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.MaxPool2d(2))
POINT = [9.8, 0.2, 1.0]
# The name, what its size counts, the usual size, how to set it up, and PyTorch's way if it has one.
CALLS = [
    (
        "dot",
        "inputs",
        1000,
        on(leaves, lambda xs: tg.dot(xs, xs).backward()),
        torch_vector(lambda x: x @ x),
    ),
    (
        "total",
        "inputs",
        1000,
        on(leaves, lambda xs: tg.total(xs).backward()),
        torch_vector(torch.sum),
    ),
    (
        "mean",
        "inputs",
        1000,
        on(leaves, lambda xs: tg.mean(xs).backward()),
        torch_vector(torch.mean),
    ),
    (
        "take",
        "inputs",
        1000,
        on(leaves, lambda xs: tg.take(xs, 5).backward()),
        torch_vector(lambda x: x[5]),
    ),
    (
        "logsumexp",
        "inputs",
        1000,
        on(leaves, lambda xs: tg.logsumexp(xs).backward()),
        torch_vector(lambda x: x.logsumexp(0)),
    ),
    (
        "softmax",
        "inputs",
        1000,
        on(leaves, lambda xs: tg.softmax(xs)[0].backward()),
        torch_vector(lambda x: x.softmax(0)[0]),
    ),
    (
        "cross_entropy",
        "classes",
        100,
        on(leaves, lambda xs: losses.cross_entropy(xs, 1).backward()),
        torch_vector(lambda x: -x.log_softmax(0)[1]),
    ),
    (
        "np.tanh(W @ x)",
        "weights",
        1000,
        on(
            lambda n: np.reshape(leaves(n), (-1, 10)),
            lambda W: np.tanh(W @ np.ones(10)).sum().backward(),
        ),
        torch_vector(lambda W: (W.view(-1, 10) @ torch.ones(10).double()).tanh().sum()),
    ),
    ("grad", "ops", 1000, on(swing, lambda f: tg.grad(f)(POINT)), None),
    ("jvp", "ops", 1000, on(swing, lambda f: tg.jvp(f, POINT, POINT)), None),
    ("hessian", "ops", 1000, on(swing, lambda f: tg.hessian(f)(POINT)), None),
    (
        "jacobian",
        "outputs",
        100,
        on(range, lambda n: tg.jacobian(lambda x: [tg.sin(x[0] * i) * x[1] for i in n])(POINT)),
        None,
    ),
    ("gradcheck", "ops", 100, on(swing, lambda f: tg.gradcheck(f, POINT)), None),
    ("gradcheck", "inputs", 500, on(lambda n: np.linspace(-1, 1, n), check_valley), None),
    ("gradcheck, 10 rows", "hidden units", 100, on_net(tg.gradcheck, rows=10), None),
    ("gradcheck, 243 weights", "rows", 10, on_rows(tg.gradcheck), None),
    (
        "predict, own activation",
        "rows",
        4000,
        on(moons, SWISH.predict),
        None,
    ),
    ("RNN, and backward", "steps", 30, backward(nn.RNN(4, 16), lambda n: (n, 4)), None),
    ("Conv2d and pool", "pixels", 256, backward(IMAGES, lambda n: (1, n // 16, 16)), None),
    ("log_loss", "outputs", 100, on(leaves, lambda xs: surprise(losses.log_loss, xs)), None),
    ("negative_log_likelihood", "classes", 100, on(leaves, lambda xs: surprise(NLL, xs)), None),
    ("playground", "hidden units", 20, on_net(tg.playground, rows=100), None),
    ("playground", "rows", 2000, on_rows(tg.playground), None),
    ("Exercise and sheet", "hidden units", 2, on_net(exercise), None),
    ("Regressor.fit", "rows", 1000, on_rows(lambda _, X, D: REGRESSOR.fit(X, D)), None),
    ("Regressor.predict", "rows", 1000, on_rows(lambda _, X, D: REGRESSOR.predict(X)), None),
    (
        "gradients",
        "nodes",
        1000,
        on(graph, lambda y: tg.gradients(y, tg.graph.all_nodes(y)[:1])),
        None,
    ),
    ("find_nan", "nodes", 1000, on(graph, tg.find_nan), None),
    ("nn.MLP(…)", "hidden units", 100, on(int, net), on(int, torch_net)),
    (
        "predict",
        "rows",
        4000,
        on_rows(lambda m, X, D: m.predict(X)),
        on(lambda n: (torch_net(10), torch.rand(n, 20).double()), lambda pair: pair[0](pair[1])),
    ),
    (
        "predict, 2-16-16-1",
        "rows",
        4000,
        on(moons, nn.MLP(2, [16, 16, 1]).predict),
        None,
    ),
    ("SGD.step", "weights", 1000, optimizer(optim.SGD), torch_optimizer(torch.optim.SGD)),
    ("Adam.step", "weights", 1000, optimizer(optim.Adam), torch_optimizer(torch.optim.Adam)),
    (
        "fit, on-line",
        "rows",
        100,
        on_rows(lambda *data: tg.fit(*data, epochs=1, batch_size=1)),
        None,
    ),
    (
        "fit, mini-batch",
        "rows",
        100,
        on_rows(lambda *data: tg.fit(*data, epochs=1, batch_size=16)),
        None,
    ),
    ("fit, batch", "rows", 100, on_rows(lambda *data: tg.fit(*data, epochs=1)), None),
    (
        "fit(jit=True)",
        "rows",
        10_000,
        on_rows(lambda *data: tg.fit(*data, epochs=10, batch_size=16, jit=True)),
        None,
    ),
    (
        "fit(jit=True), validating",
        "rows",
        100,
        on_rows(lambda m, X, D: tg.fit(m, X, D, validation=(X, D), jit=True)),
        None,
    ),
    (
        "fit(jit=True), tracing only",
        "hidden units",
        100,
        on_net(lambda *data: tg.fit(*data, epochs=0, jit=True)),
        None,
    ),
    ("jit, first call", "ops", 1000, on(swing, first_call), None),
    (
        "jit, later calls",
        "ops",
        1000,
        on(lambda n: tg.jit(swing(n)), lambda f: f.value_and_grad(POINT)),
        None,
    ),
    (
        "jit, 100 ops",
        "rows",
        1000,
        on(lambda n: np.ones((n, 3)), tg.jit(swing(100)).value_and_grad),
        None,
    ),
    (
        "delta.backprop",
        "hidden units",
        10,
        on_net(lambda m, X, D: delta.backprop(m, X[0], D[0])),
        None,
    ),
    ("delta.check", "rows", 10, on_rows(delta.check), None),
    ("delta.diagnose", "hidden units", 10, on_net(wrong_answer), None),
    (
        "delta.worksheet",
        "hidden units",
        10,
        on_net(lambda m, X, D: delta.worksheet(m, X[0], D[0]).to_latex()),
        None,
    ),
    ("draw", "nodes", 100, on(graph, lambda y: tg.draw(y).svg), None),
    ("draw, folded", "nodes", 10_000, on(graph, lambda y: tg.draw(y).svg), None),
    (
        "draw_network",
        "hidden units",
        10,
        on_net(lambda m, X, D: tg.draw_network(m, X[0], D[0]).svg),
        None,
    ),
    ("explain, as text", "nodes", 200, on(graph, lambda y: tg.explain(y).to_text()), None),
    ("explain, as a page", "nodes", 20, on(graph, lambda y: tg.explain(y).to_html()), None),
    (
        "explain_network",
        "hidden units",
        10,
        on_net(lambda m, X, D: tg.explain_network(m, X[0], D[0]).to_html()),
        None,
    ),
    (
        "save",
        "hidden units",
        100,
        on_net(lambda m, X, D: m.save(FOLDER / "m.json")),
        on(torch_net, lambda m: torch.save(m.state_dict(), FOLDER / "m.pt")),
    ),
    ("load", "hidden units", 100, on(saved, nn.load), None),
    (
        "pickle a model, and back",
        "hidden units",
        100,
        on_net(lambda m, X, D: pickle.loads(pickle.dumps(m))),
        on(torch_net, lambda m: pickle.loads(pickle.dumps(m))),
    ),
    (
        "pickle a graph, and back",
        "nodes",
        10_000,
        on(graph, lambda y: pickle.loads(pickle.dumps(y))),
        None,
    ),
    ("deepcopy a graph", "nodes", 1000, on(graph, copy.deepcopy), None),
]


def main():
    single_ops()
    table(
        "Each call at two sizes",
        "Call",
        "Size",
        "Time",
        "At 10× the size",
        "Peak memory",
        "At 10× the size",
        "PyTorch's tensors",
    )
    for name, unit, size, prepare, peer in CALLS:
        figures = []
        for scale in (1, 10):
            work = prepare(size * scale)
            work()
            figures.append((seconds(work, at_least=0.1), peak_bytes(work)))
        (time, memory), (later, larger) = figures
        theirs = duration(seconds(peer(size), at_least=0.1)) if peer else ""
        row(
            name,
            f"{size:,} {unit}",
            duration(time),
            times(later / time),
            f"{memory / 1000:,.0f} kB",
            times(larger / memory),
            theirs,
        )

    table("A new process that only imports", "Package", "Time")
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(FOLDER)}
    for package in ("numpy", "tinygrad_edu", "torch"):
        command = [sys.executable, "-c", f"import {package}"]
        row(
            package,
            duration(
                seconds(lambda command=command: subprocess.run(command, check=True, env=cached))
            ),
        )
