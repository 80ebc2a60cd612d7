"""Scalar programs, written once for every library that runs them."""

import random


def pendulum(x, sin, steps):
    """The squared miss of a damped pendulum's swing, in 11 ops a step."""
    pull, damping, angle = x[0], x[1], x[2]
    speed = miss = 0.0
    for step in range(steps):
        speed = speed - 0.01 * (pull * sin(angle) + damping * speed)
        angle = angle + 0.01 * speed
        gap = angle - 0.5 / (1 + step)
        miss = miss + gap * gap
    return miss


def rosenbrock(x, size):
    """8 ops for each input but the last."""
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(size - 1))


class Transformer:
    """One layer with four heads, over 27 letters. It has 4,064 weights."""

    WIDTH, LETTERS, LENGTH = 16, 27, 8

    def __init__(self, kind, dot, take):
        generator, width = random.Random(0), self.WIDTH
        shapes = [(width, self.LETTERS), (self.LENGTH, width), *[(width, width)] * 4]
        shapes += [(4 * width, width), (width, 4 * width), (self.LETTERS, width)]
        self.tables = [
            [[kind(generator.gauss(0, 0.1)) for _ in range(n)] for _ in range(m)] for m, n in shapes
        ]
        self.dot, self.take = dot, take

    def parameters(self):
        return [w for matrix in self.tables for line in matrix for w in line]

    def __call__(self, letters):
        """The loss of predicting each letter from those before it."""
        embedding, places, *matrices = self.tables
        dot, keys, values, loss = self.dot, [], [], 0.0
        query_of, key_of, value_of, mix, up, down, head = (
            lambda x, matrix=matrix: [dot(line, x) for line in matrix] for matrix in matrices
        )
        for place, letter, following in zip(places, letters, letters[1:]):
            x = [self.take(line, letter) + p for line, p in zip(embedding, place)]
            normal = self._normal(x)
            query, attended = query_of(normal), []
            keys.append(key_of(normal))
            values.append(value_of(normal))
            for h in range(0, self.WIDTH, 4):
                shares = _softmax([dot(query[h : h + 4], key[h : h + 4]) * 0.5 for key in keys])
                attended += [dot(shares, [value[i] for value in values]) for i in range(h, h + 4)]
            x = [a + b for a, b in zip(x, mix(attended))]
            x = [a + b for a, b in zip(x, down([net.relu() for net in up(self._normal(x))]))]
            loss = self.take(_softmax(head(x)), following).log() * -1.0 + loss
        return loss

    def _normal(self, x):
        scale = (self.dot(x, x) * (1 / len(x)) + 1e-5) ** -0.5
        return [item * scale for item in x]


def _softmax(scores):
    shares = [score.exp() for score in scores]
    scale = sum(shares) ** -1
    return [share * scale for share in shares]
