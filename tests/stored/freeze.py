"""Write down what a release stores, so that every later one can be held to it.

Run it once, with that release installed: python tests/stored/freeze.py tests/stored/<version>
"""

import gzip
import itertools
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn, optim, tutor

ACTIVATIONS = ("linear", "sigmoid", "tanh", "relu", "leaky_relu", "softplus")
LOSSES = ("binary_cross_entropy", "cross_entropy", "hinge", "log_loss", "mse")
LOSSES += ("negative_log_likelihood", "squared_error")
NOTATIONS = ("article", "nielsen", "ng", "bishop", "cs231n")
SIZES = ([2, 2, 1], [2, 2, 2], [3, 2], [1, 1, 1], [2, 3, 2], [2, 2, 2, 2], [3, 2, 3])
RATES, DECIMALS = (0.5, 0.1, 1.0, 0.3), (4, 4, 3, 4, 5, 4, 2, 4, 6)
VARIANTS_PER_KIND = 3


def recipes():
    """Arguments for `Exercise.random`, over every activation, output, loss and notation."""
    kinds = itertools.product(ACTIVATIONS, (*ACTIVATIONS, "softmax"), LOSSES, NOTATIONS)
    for i, (activation, output, loss, notation) in enumerate([*kinds] * VARIANTS_PER_KIND):
        sizes = SIZES[(i + i // 1470) % len(SIZES)]
        yield {
            "sizes": sizes,
            "seed": (f"s{1000 + i}", i, f"Zoë {i}@school", f"{i:05}")[i // 5 % 4],
            "activation": activation,
            "output": output,
            "loss": loss,
            "notation": notation,
            "lr": RATES[i // 7 % len(RATES)],
            "decimals": DECIMALS[i % len(DECIMALS)],
        }
    for i in range(300):  # the defaults, which most teachers use
        yield {"sizes": SIZES[i % 2], "seed": f"s{1000 + i}", "loss": "squared_error"}


def variant_of(recipe):
    return tutor.Exercise.random(**recipe | {"loss": getattr(losses, recipe["loss"])}, inactive=0)


def record_of(exercise):
    """All that a teacher has handed out. One weighted sum stands for the answers."""
    return {
        "weights": {key: array.tolist() for key, array in exercise.model.state_dict().items()},
        "x": exercise.x,
        "d": exercise.d,
        "blanks": [[blank.name, blank.kind, list(blank.place)] for blank in exercise.blanks],
        "answers": sum(i * abs(blank.value) for i, blank in enumerate(exercise.blanks, 1)),
    }


def frozen_variants():
    for recipe in recipes():
        try:
            yield recipe, record_of(variant_of(recipe))
        except ValueError:  # the loss does not suit the output
            continue


def models():
    """(name, model, optimizer, X, D, loss): every kind of layer, optimizer and stored node."""
    numbers = np.random.default_rng(0)
    X, D = numbers.normal(size=(6, 3)), numbers.random((6, 2))
    classes = np.array([0, 1, 1, 0, 1, 0])

    model = nn.MLP(3, [4, 2], "tanh", seed=0)
    yield "adam", model, optim.Adam(model.parameters(), 0.01), X, D, "squared_error"

    model = nn.MLP(3, [4, 2], "relu", "softmax", seed=1)
    optimizer = optim.SGD(model.parameters(), 0.1, 0.9, nesterov=True, weight_decay=0.01)
    optimizer.spare([neuron.b for layer in model.layers for neuron in layer.neurons])
    frame = pd.DataFrame(X, columns=["a", "b", "größe"])
    yield "named columns", model, optimizer, frame, classes, "negative_log_likelihood"

    model = nn.MLP(3, [3, 2], tg.sin, Value.exp, seed=2, bias=False)
    yield "functions", model, optim.AdamW(model.parameters()), X, D, "mse"

    model = nn.Sequential(
        nn.Conv2d(1, 2, 2, seed=3), nn.MaxPool2d(2), nn.Flatten(), tg.softmax, nn.Layer(2, 2)
    )
    images = numbers.normal(size=(6, 1, 3, 3))
    yield "images", model, optim.Adam(model.parameters()), images, classes, "cross_entropy"

    model = nn.Sequential(nn.RNN(1, 2, seed=4), nn.Flatten(), nn.Neuron(6, "sigmoid", seed=4))
    yield "sequences", model, optim.SGD(model.parameters(), 0.1), X[..., None], classes, "log_loss"

    # A model may keep the nodes of its last pass, and a student may have tied two weights.
    model = nn.MLP(3, [2, 2], "sigmoid", seed=5)
    model.layers[0].neurons[1].w[0] = model.layers[0].neurons[0].w[0]
    model.kept = tg.maximum((2 * model([1.0, 2.0, Value(3.0, "x")])[0]).exp() ** 2 - 1, 0.5)
    model.extras = [tg.History([0.5]), tg.jit(tg.total), Value.detach, losses.hinge, tg.softmax]
    yield "kept nodes", model, optim.SGD(model.parameters(), 0.1, 0.5), X, D, "squared_error"


def resumed(model, optimizer, X, D, loss, **options):
    """The losses of three more epochs, and then every weight."""
    options |= {"loss": getattr(losses, loss), "epochs": 3, "batch_size": 4, "seed": 0}
    history = tg.fit(model, X, D, optimizer=optimizer, **options)
    return [*history.loss, *(parameter.data for parameter in model.parameters())]


def main(folder):
    with gzip.GzipFile(folder / "variants.jsonl.gz", "wb", mtime=0) as file:
        for pair in frozen_variants():
            file.write(json.dumps(pair).encode() + b"\n")
    expected = {}
    for name, model, optimizer, X, D, loss in models():
        resumed(model, optimizer, X, D, loss)
        (folder / f"{name.replace(' ', '-')}.pickle").write_bytes(pickle.dumps((model, optimizer)))
        if name == "named columns":
            model.save(folder / "model.json")
        expected[name] = {
            "X": np.asarray(X).tolist(),
            "D": D.tolist(),
            "loss": loss,
            "columns": model.column_names,
            "labels": [parameter.label for parameter in model.parameters()],
            "resumed": resumed(model, optimizer, X, D, loss),
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
