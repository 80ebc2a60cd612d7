"""Networks with unusual wirings, for several test files."""

import random

import numpy as np
from helpers import ACTIVATIONS

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn


class Tangle(nn.Module):
    """A random program of layers, which may be used again, joined by sums, pools and skips."""

    def __init__(self, seed, output):
        choose = random.Random(seed)
        self.names = [choose.choice(ACTIVATIONS) for _ in range(3)] + [output]
        self.layers = [
            nn.Layer(nin, 3, name, seed=seed + i, bias=choose.random() < 0.8)
            for i, (nin, name) in enumerate(zip((3, 3, 6, 6), self.names))
        ]
        self.start, self.gain = [Value(0.3), Value(-0.2), Value(0.1)], Value(0.7)
        for parameter in self.parameters():
            parameter.data += choose.uniform(-0.3, 0.3)
        self.program = [[choose.randrange(n) for n in (9, 99, 99)] for _ in range(6)]

    def run(self, x, layer, start, gain, largest, tanh):
        made = [list(x), list(start)]
        for kind, *picks in self.program:
            a, b = (made[-1 - pick % len(made)] for pick in picks)
            options = [
                lambda a=a: layer(0, a),
                lambda a=a: layer(1, a),
                lambda a=a, b=b: layer(2, a + b[::-1]),
                lambda a=a, b=b: [p + q for p, q in zip(a, b)],
                lambda a=a, b=b: [(p - 2 * q) / 4 + 1 for p, q in zip(a, b)],
                lambda a=a, b=b: [largest(p, q + 0.01) for p, q in zip(a, b[::-1])],
                lambda a=a, b=b: [tanh(gain * p + q + start[0]) for p, q in zip(a, b)],
                lambda a=a: [-(gain * p) for p in layer(0, a)],
                lambda a=a, b=b: layer(1, [a[0], a[0], b[1]]),
            ]
            made.append(options[kind]())
        return layer(3, made[-1] + made[len(made) // 2])

    def forward(self, x):
        return self.run(
            x, lambda i, a: self.layers[i](a), self.start, self.gain, tg.maximum, tg.tanh
        )


OUTPUTS = {
    **dict.fromkeys(("squared_error", "sum_of_squares", "mse"), ("tanh", "sigmoid", "softmax")),
    **dict.fromkeys(("cross_entropy", "binary_cross_entropy", "hinge"), ("linear", "tanh")),
    **dict.fromkeys(("log_loss", "negative_log_likelihood"), ("sigmoid", "softmax")),
}


def last(states):
    return states[-1]


def tied(seed, output):
    model = nn.MLP(3, [3, 3], "tanh", output, seed=seed)
    for j, neuron in enumerate(model.layers[1].neurons[:2]):
        neuron.w = [below.w[j] for below in model.layers[0].neurons]
    model.layers[0].neurons[0].w[1] = model.layers[0].neurons[2].b
    return model


def random_case(seed):
    """A model, its patterns and targets, and a loss that suits it."""
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    loss = sorted(OUTPUTS)[seed % len(OUTPUTS)]
    output = choose.choice(OUTPUTS[loss])
    convolution = nn.Conv2d(1, 2, 2, padding=choose.randrange(2), activation="tanh", seed=seed)
    pooled = 2 * (3 + 2 * convolution.padding[0]) ** 2
    model, shape = choose.choice(
        [
            *[(Tangle(seed, output), (3,))] * 3,
            (nn.MLP(2, [4, 3, 3], "relu", output, seed=seed, bias=seed % 3 > 0), (2,)),
            (tied(seed, output), (3,)),
            (nn.Sequential(nn.RNN(2, 2, seed=seed), last, nn.Layer(2, 3, output, seed=1)), (3, 2)),
            (
                nn.Sequential(
                    convolution,
                    nn.MaxPool2d(2, 1),
                    nn.Flatten(),
                    nn.Layer(pooled, 3, output, seed=1),
                ),
                (1, 5, 5),
            ),
        ]
    )
    rows = choose.randint(1, 4)
    D = numbers.random((rows, 3))
    if loss == "cross_entropy" or (loss == "negative_log_likelihood" and seed % 3):
        D = D.argmax(axis=1)
    D = np.sign(D - 0.5) if loss == "hinge" else D
    return model, numbers.normal(size=(rows, *shape)), D, getattr(losses, loss)
