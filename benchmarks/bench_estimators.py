"""`estimators.Classifier` against MLPClassifier on the digits, compiling included."""

import warnings
from functools import partial

import numpy as np
from measure import duration, row, seconds, table, times
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from tinygrad_edu.estimators import Classifier
from tinygrad_edu.native.compiler.llvm import machine

SETTINGS = [
    {},
    {"batch_size": 16},
    {"hidden_layer_sizes": (32,), "batch_size": 32},
    {"hidden_layer_sizes": (32, 16), "activation": "tanh", "batch_size": 8, "max_iter": 100},
    {"hidden_layer_sizes": (30,), "solver": "sgd", "batch_size": 10},
    {"hidden_layer_sizes": (30,), "solver": "sgd", "batch_size": 1, "max_iter": 30},
]


def fit_anew(net, X, y):
    machine.Code.cache_clear()  # so that compiling counts
    net.fit(X, y)


def main():
    warnings.simplefilter("ignore")
    images, digits = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(images / 16, digits, random_state=0)
    columns = ("Ours", "Score", "scikit-learn", "Score", "Ratio", "If it may stop early")
    table("`Classifier.fit` on the digits, over three seeds", "Settings", *columns)
    for settings in SETTINGS:
        found = []
        for kind in (Classifier, partial(MLPClassifier, n_iter_no_change=10**6), MLPClassifier):
            nets = [kind(**settings, random_state=seed) for seed in range(3)]
            time = np.mean([seconds(partial(fit_anew, net, X, y), 1, 0) for net in nets])
            found.append((time, f"{np.mean([net.score(X_test, y_test) for net in nets]):.1%}"))
        (ours, score), (theirs, their_score), (early, _) = found
        ratios = times(theirs / ours), times(early / ours)
        row(settings or "defaults", duration(ours), score, duration(theirs), their_score, *ratios)
