"""Every eager case, beside the last release."""

from functools import partial

import numpy as np
from bench_eager import SHAPES, chain, op_by_op, with_mlp
from programs import pendulum, rosenbrock
from release import beside_the_release

ONE_OP = {
    "a + b": lambda tg, a, b: a + b,
    "2 * a": lambda tg, a, b: 2 * a,
    "np.float64 * a": lambda tg, a, b, two=np.float64(2): two * a,  # noqa: B008
    "a / b": lambda tg, a, b: a / b,
    "a ** 2": lambda tg, a, b: a**2,
    "a.relu()": lambda tg, a, b: a.relu(),
    "a.tanh()": lambda tg, a, b: a.tanh(),
    "tg.sin(a)": lambda tg, a, b: tg.sin(a),
    "tg.maximum(a, b)": lambda tg, a, b: tg.maximum(a, b),
    "Value(x)": lambda tg, a, b: tg.Value(0.5),
}


def one_op(f, tg):
    a, b = tg.Value(0.7), tg.Value(1.3)
    return lambda: sum([f(tg, a, b) for _ in range(2000)]).backward()


def wide_op(name, tg):
    xs = [tg.Value(x) for x in np.linspace(-1, 1, 100)]
    return lambda: tg.total([getattr(tg, name)(*[xs] * (1 + (name == "dot")))]).backward()


def fitting(sizes, loss, tg):
    model, X = tg.nn.MLP(sizes[0], sizes[1:], "tanh", seed=0), np.eye(32, sizes[0])
    D = np.arange(32) % 2 if loss == "cross_entropy" else np.eye(32, sizes[-1])
    return lambda: tg.fit(model, X, D, loss=getattr(tg.losses, loss), epochs=1, batch_size=8)


def image_net(tg):
    nn, image = tg.nn, np.ones((1, 8, 8))
    model = nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Layer(36, 1, "tanh")
    )
    return lambda: model(image).backward()


def recurrent_net(tg):
    model, steps = tg.nn.RNN(4, 24), np.ones((30, 4))
    return lambda: model(steps).sum().backward()


def transformed(name, program, inputs, tg):
    f = getattr(tg, name)(lambda x: program(tg, x))
    return partial(f, np.linspace(0.9, 0.3, inputs))


def cases():
    for sizes, rows in SHAPES:
        name = f"{'-'.join(map(str, sizes))}, {rows} rows"
        yield f"`nn.MLP` {name}", lambda tg, s=sizes, n=rows: with_mlp(tg.nn, s, n)
        yield f"op by op {name}", lambda tg, s=sizes, n=rows: op_by_op(tg.Value, s, n)
    for length in (900, 10**5):
        yield f"a chain of {length:,}", lambda tg, n=length: partial(chain, tg.Value, n)
    yield from ((f"`{name}`", partial(one_op, f)) for name, f in ONE_OP.items())
    yield from ((f"`{name}` of 100", partial(wide_op, name)) for name in ("dot", "logsumexp"))
    yield "`fit` 2-2-1", partial(fitting, (2, 2, 1), "squared_error")
    yield "`fit` 40-25-6", partial(fitting, (40, 25, 6), "cross_entropy")
    yield "`fit` 300-60-10", partial(fitting, (300, 60, 10), "mse")
    yield "a convolutional net", image_net
    yield "a recurrent net", recurrent_net
    for name, what, program, inputs in (
        ("grad", "11 ops", lambda tg, x: pendulum(x, tg.sin, 1), 3),
        ("grad", "11,000 ops", lambda tg, x: pendulum(x, tg.sin, 1000), 3),
        ("grad", "NumPy code", lambda tg, x: np.sum(np.tanh(x[1:] - x[:-1] ** 2) * x[1:]), 30),
        ("hessian", "Rosenbrock in 30", lambda tg, x: rosenbrock(x, 30), 30),
        ("jacobian", "softmax of 30", lambda tg, x: tg.softmax(x), 30),
    ):
        yield f"`{name}`, {what}", partial(transformed, name, program, inputs)


def main():
    beside_the_release("Eager work, forward and backward", cases())
