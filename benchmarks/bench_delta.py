"""The closed form against hand-written NumPy, and each of its calls at two sizes."""

import numpy as np
from measure import duration, row, seconds, table, times

import tinygrad_edu as tg
from tinygrad_edu import delta, nn

NUMBERS = np.random.default_rng(0)


def by_hand(w1, b1, w2, b2, X, D):
    hidden = 1 / (1 + np.exp(-(X @ w1.T + b1)))
    out = 1 / (1 + np.exp(-(hidden @ w2.T + b2)))
    above = (D - out) * out * (1 - out)
    below = above @ w2 * hidden * (1 - hidden)
    return below.T @ X, below.sum(axis=0), above.T @ hidden, above.sum(axis=0)


def problem(model, shape):
    x = NUMBERS.normal(size=shape)
    d = NUMBERS.random(np.shape(model(x)))
    flipped = delta.backprop(model, x, d).changes
    return model, x, d, flipped


# Each has ten times the connections at scale 10.
NETS = {
    "MLP 10-20-5": lambda scale: problem(nn.MLP(10, [20 * scale, 5], "tanh", seed=0), 10),
    "RNN 2-5, 8 steps": lambda scale: problem(nn.RNN(2, 5, seed=0), (8 * scale, 2)),
    "Conv2d 1-2, 6×6": lambda scale: problem(
        nn.Sequential(nn.Conv2d(1, 2, 3, padding=1, seed=0), nn.MaxPool2d(2)), (1, 6, 6 * scale)
    ),
}
CALLS = {
    "backprop": lambda model, x, d, _: delta.backprop(model, x, d),
    "batch, 10 rows": lambda model, x, d, _: delta.batch(model, [x] * 10, [d] * 10),
    "check": lambda model, x, d, _: delta.check(model, [x], [d]),
    "diagnose": lambda model, x, d, answer: delta.diagnose(model, x, d, answer),
    "worksheet": lambda model, x, d, _: delta.worksheet(model, x, d).to_text(),
    "worksheet, matrices": lambda m, x, d, _: delta.worksheet(m, x, d, form="matrix").to_text(),
    "explain_network": lambda model, x, d, _: tg.explain_network(model, x, d).to_text(),
    "draw_network, no layout": lambda model, x, d, _: tg.draw_network(model, x, d),
}


def main():
    table("`delta.batch` on 1,000 rows", "Net", "First call", "Later calls", "NumPy", "Ratio")
    for sizes in ((784, 30, 10), (64, 100, 10)):
        model = nn.MLP(sizes[0], sizes[1:], "sigmoid", "sigmoid", seed=0)
        X, D = NUMBERS.random((1000, sizes[0])), NUMBERS.random((1000, sizes[-1]))
        arrays = [*model.state_dict().values(), X, D]
        first = seconds(lambda m=model, X=X, D=D: delta.batch(m, X, D), rounds=1, at_least=0)
        assert all(map(np.allclose, delta.batch(model, X, D).changes.values(), by_hand(*arrays)))
        ours = seconds(lambda m=model, X=X, D=D: delta.batch(m, X, D))
        theirs = seconds(lambda arrays=arrays: by_hand(*arrays))
        name = "-".join(map(str, sizes))
        row(name, duration(first), duration(ours), duration(theirs), times(ours / theirs))

    table("The delta rules: time, and its growth at 10× the connections", "Call", *NETS)
    problems = [(make(1), make(10)) for make in NETS.values()]
    for name, call in CALLS.items():
        pairs = [[seconds(lambda p=p, f=call: f(*p), 2, 0.05) for p in pair] for pair in problems]
        row(name, *(f"{duration(small)}, {times(large / small)}" for small, large in pairs))
