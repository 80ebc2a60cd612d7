import json
import math
import os
import random

import numpy as np
import pandas as pd
import pytest
from helpers import ACTIVATIONS, ROOT, everything, random_net, weights

import tinygrad_edu as tg
from tinygrad_edu import Value, nn


def test_shapes_of_outputs():
    assert len(nn.MLP(2, [1, 2])([1, 2])) == 2
    assert isinstance(nn.MLP(2, (3, 1))(pd.Series([1, 2], index=[9, 0])), Value)
    assert isinstance(nn.MLP(1, np.array([2, 1]))(0.5), Value)


def test_a_net_is_one_dot():
    neuron = nn.Neuron(3, "tanh")
    net = neuron([1, 2, 3]).inputs[0]
    assert net.op.name == "dot" and net.inputs[:4] == (*neuron.w, neuron.b)


@pytest.mark.parametrize("model", [nn.Neuron(3), nn.Layer(3, 2), nn.MLP(3, [2, 1])])
def test_a_wrong_length_names_both_sizes(model):
    for count in (0, 2, 4):
        with pytest.raises(ValueError, match=f"3 inputs, but got {count}"):
            model([1.0] * count)
    for batch in (np.ones((3, 3)), [[1, 2, 3]] * 3, pd.DataFrame(np.ones((3, 3)))):
        with pytest.raises(ValueError, match=r"3 inputs.*batch of 3 rows"):
            model(batch)
    with pytest.raises(ValueError, match=r"3 inputs.* 2"):
        model.predict([[1, 2]])


@pytest.mark.parametrize(
    ("options", "reach"),
    [
        ({"activation": "relu"}, math.sqrt(6 / 40)),
        ({"activation": "tanh"}, math.sqrt(6 / 90)),
        ({"init": 0.3}, 0.3),
    ],
)
def test_initial_weights(options, reach):
    state = nn.MLP(40, [50, 1], seed=0, **options).state_dict()
    assert 0.99 * reach < np.abs(state["layers.0.weight"]).max() <= reach
    assert not state["layers.0.bias"].any()


def test_seeds():
    def drawn(seed):
        random.seed(seed)
        return weights(nn.MLP(2, [2]))

    assert drawn(1) == drawn(1) != drawn(2)
    assert weights(nn.MLP(2, [2], seed=3)) == weights(nn.MLP(2, [2], seed=np.int64(3)))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: nn.MLP(2, []),
        lambda: nn.MLP(0, [1]),
        lambda: nn.MLP(2, [2.5]),
        lambda: nn.MLP(2, [1], activation="swish"),
        lambda: nn.MLP(2, [1], init=-1),
    ],
)
def test_bad_architectures_are_refused(attempt):
    with pytest.raises((TypeError, ValueError), match=r"must|unknown activation"):
        attempt()


class Assorted(nn.Module):
    def __init__(self):
        self.gain = Value(2)
        self.table = [[Value(1), Value(2)], [Value(3), Value(4)]]
        self.parts = {"head": nn.Layer(2, 1, seed=0), "array": np.array([Value(5)])}
        self.ragged = [[Value(6)], [Value(7), self.gain]]
        self.parts["head"].owner = self
        self.cached, self.name = self.gain * 2, "text"


def test_a_module_finds_each_parameter_once_and_names_it():
    model = Assorted()
    assert len(model.parameters()) == len(set(model.parameters())) == 11
    assert {name: array.shape for name, array in model.state_dict().items()} == {
        "gain": (),
        "table": (2, 2),
        "parts.head.weight": (1, 2),
        "parts.head.bias": (1,),
        "parts.array": (1,),
        "ragged.0": (1,),
        "ragged.1": (2,),
    }
    before = weights(model)
    model.load_state_dict({name: 2 * array for name, array in model.state_dict().items()})
    assert weights(model) == [2 * w for w in before]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"layers.1.bias": [0, 0, 0]}, r"\(3,\), but expected \(2,\)"),
        ({"layers.1.bias": [0, math.nan]}, "NaN"),
        ({"layers.1.bias": ["a", "b"]}, "real number"),
        ({"extra": [0]}, "unknown keys"),
    ],
)
def test_a_bad_state_changes_nothing(mazur, change, words):
    model, before = mazur[0], everything(mazur[0])
    with pytest.raises(ValueError, match=words):
        model.load_state_dict({k: v + 1 for k, v in model.state_dict().items()} | change)
    assert everything(model) == before


@pytest.mark.parametrize("activation", [*ACTIVATIONS, lambda v: v * v.sigmoid()])
def test_predict_equals_the_graph(activation):
    model, X, _ = random_net(1, activation, [3, 4, 2])
    np.testing.assert_allclose(model.predict(X), [[o.data for o in model(x)] for x in X], 1e-13)
    assert model.predict(np.empty((0, 3))).shape == (0, 2)


def test_predict_builds_no_graph_and_follows_a_subclass():
    class Doubled(nn.MLP):
        def __call__(self, x):
            return 2 * super().__call__(x)

    plain, doubled = (kind(2, [3, 1], seed=0) for kind in (nn.MLP, Doubled))
    before = next(tg.engine.clock)
    outputs = plain.predict([[1, 2]])
    assert next(tg.engine.clock) == before + 1
    assert doubled.predict([[1, 2]]) == pytest.approx(2 * outputs)


def test_saving_keeps_every_bit(tmp_path):
    model, X, _ = random_net(3)
    model.parameters()[0].data = 5e-324
    model.save(tmp_path / "new folder" / "model.json")
    loaded = nn.load(tmp_path / "new folder" / "model.json")
    assert weights(loaded) == weights(model) and repr(loaded) == repr(model)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


FIXTURE = ROOT / "tests" / "stored" / "0.1.0" / "model.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_file_opens(mazur, tmp_path, encoding):
    (tmp_path / "m.json").write_text(FIXTURE.read_text(), encoding=encoding)
    loaded = nn.load(tmp_path / "m.json")
    assert weights(loaded) == weights(mazur[0])
    assert loaded([0.05, 0.1])[0].data == pytest.approx(0.7513650695523157)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:100], "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "[1]", "not a saved model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer"),
        (lambda text: text.replace('"inputs": 2', '"inputs": 1000000000'), "declared size"),
        (lambda text: text.replace('"units": 2', '"units": 3'), "declared size"),
        (lambda text: text.replace("0.15", "NaN"), "NaN"),
        (lambda text: text.replace("0.15", '"0.15"'), "real number"),
        (lambda text: text.replace("0.15", "1" + "0" * 400), "too large"),
        (lambda text: text.replace("0.15, ", ""), "columns"),
        (lambda text: text.replace("sigmoid", "os.system"), "unknown activation"),
        (lambda text: text.replace('"bias"', '"b"'), '"bias" is missing'),
    ],
)
def test_a_damaged_file_names_the_cause(tmp_path, damage, words):
    (tmp_path / "m.json").write_text(damage(FIXTURE.read_text()))
    with pytest.raises(ValueError, match=words):
        nn.load(tmp_path / "m.json")


def test_what_cannot_be_stored_exactly_is_refused_with_a_way_out(tmp_path):
    tied = nn.MLP(2, [2])
    tied.layers[0].neurons[1].w[0] = tied.layers[0].neurons[0].w[0]
    for model in (nn.MLP(2, [2, 1], lambda v: v * v), tied, Assorted()):
        with pytest.raises(ValueError, match="state_dict"):
            model.save(tmp_path / "m.json")
        assert not list(tmp_path.glob("*.json"))
        np.savez(tmp_path / "m.npz", **model.state_dict())
        model.load_state_dict(np.load(tmp_path / "m.npz"))


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    nn.MLP(2, [1]).save(tmp_path / "m.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        nn.MLP(5, [1]).save(tmp_path / "m.json")
    assert [json.loads(path.read_text())["inputs"] for path in tmp_path.iterdir()] == [2]


SHIFT = Value(0.3)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * x.sigmoid() + SHIFT.exp(),
        lambda x: tg.where(x, x, tg.erf(x.detach())) ** 2,
        lambda x: x if x > 0 else 0.1 * x,
        lambda x: 1.5,
        *("sigmoid", "tanh", "relu", "softplus", "leaky_relu"),
    ],
)
def test_predict_on_many_rows_gives_what_each_row_gives(f):
    model, X = nn.MLP(2, [9, 1], f, init=9, seed=0), np.random.default_rng(0).normal(size=(99, 2))
    np.testing.assert_allclose(model.predict(X)[:, 0], [model(x).data for x in X], atol=1e-11)


def test_predict_on_many_rows_keeps_an_activations_errors_and_its_draws():
    X = np.linspace(1, -0.01, 999)[:, None]
    with pytest.raises(ValueError, match="log"):
        nn.MLP(1, [1], output=lambda x: x.log(), seed=0).predict(X)
    noisy = nn.MLP(1, [1], output=lambda x: 0 * x + random.random())
    assert len(np.unique(noisy.predict(X))) == 999
