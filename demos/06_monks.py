"""The MONK's problems (Thrun et al., 1991), with weight decay chosen by cross-validation.

This trains 135 networks, so it passes jit=True; lesson 16 is about that.
"""

import argparse
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import datasets, losses, nn, optim

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, help="where monks-1.train and the others are")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
folder, generator = options.folder, np.random.default_rng(options.seed)

FOLDS, RESTARTS = 5, 5
GRID = [(decay, rate) for decay in (0.0, 0.001, 0.01, 0.03) for rate in (0.1, 0.5)]
PUBLISHED = {1: 100, 2: 100, 3: 97.2}


def training_set(problem):
    if folder:
        return datasets.read_monks(folder / f"monks-{problem}.train")
    X, D = datasets.monks(problem)
    rows = generator.permutation(432)[: {1: 124, 2: 169, 3: 122}[problem]]
    X, D = X[rows], D[rows]
    if problem == 3:  # as in the official set, six labels are wrong on purpose
        D[:6] = 1 - D[:6]
    return X, D


def train(X, D, decay, rate):
    """A net from new random weights, and the loss that it ends with."""
    model = nn.MLP(17, [4, 1], "tanh", seed=generator.integers(2**32))
    optimizer = optim.SGD(model.parameters(), rate, momentum=0.9, weight_decay=decay)
    loss = losses.binary_cross_entropy
    history = tg.fit(model, X, D, loss=loss, optimizer=optimizer, epochs=1000, jit=True)
    return model, history.loss[-1]


def accuracy(model, X, D):
    return 100 * np.mean((model.predict(X)[:, 0] > 0) == D)


def cross_validate(X, D, settings):
    """The accuracy on each fold in turn, held out. The test set plays no part in the choice."""
    fold = np.arange(len(X)) % FOLDS
    models = [train(X[fold != k], D[fold != k], *settings)[0] for k in range(FOLDS)]
    return np.array([accuracy(net, X[fold == k], D[fold == k]) for k, net in enumerate(models)])


source = "the official training sets" if folder else "random training sets of the official sizes"
print(f"A 17-4-1 tanh net on {source}, from seed {options.seed}.")
print(f"Each final net is the one of {RESTARTS} restarts with the lowest training loss.\n")
for problem, published in PUBLISHED.items():
    X, D = training_set(problem)
    scores = {settings: cross_validate(X, D, settings) for settings in GRID}
    # The usual rule: of all within one standard error of the best, take the strongest decay.
    best = max(scores.values(), key=np.mean)
    bar = best.mean() - best.std(ddof=1) / FOLDS**0.5
    decay, rate = chosen = max(settings for settings in GRID if scores[settings].mean() >= bar)
    model, _ = min((train(X, D, *chosen) for _ in range(RESTARTS)), key=lambda run: run[1])
    print(
        f"MONK-{problem}: decay {decay:<5} rate {rate}, validation {scores[chosen].mean():5.1f}%, "
        f"all 432 cases {accuracy(model, *datasets.monks(problem)):5.1f}% (published: {published}%)"
    )
print("\nNotice that MONK-3 wants the most decay: without it, the net learns the wrong labels too.")
