"""Networks with unusual wirings, for several test files."""

import random

from helpers import ACTIVATIONS

import tinygrad_edu as tg
from tinygrad_edu import Value, nn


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
