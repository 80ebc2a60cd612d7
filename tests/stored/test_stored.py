"""What users stored with a release opens, whole, in this one. freeze.py wrote the folders here."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from freeze import record_of, resumed, variant_of
from helpers import weights

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn, optim

FIRST, SECOND = (Path(__file__).with_name(version) for version in ("0.1.0", "0.2.0"))
EXPECTED = json.loads((SECOND / "expected.json").read_text("utf-8"))
PARTS = 12


def unpickled(name):
    return pickle.loads((SECOND / f"{name.replace(' ', '-')}.pickle").read_bytes())


@pytest.mark.parametrize(("folder", "columns"), [(FIRST, None), (SECOND, ("a", "b", "größe"))])
def test_a_saved_model_opens_whole(folder, columns):
    path = folder / "model.json"
    model, layers = nn.load(path), json.loads(path.read_text("utf-8"))["layers"]
    stored = [layer[name] for layer in layers for name in ("weight", "bias")]
    assert [array.tolist() for array in model.state_dict().values()] == stored
    assert [layer.neurons[0].activation for layer in model.layers] == [
        layer["activation"] for layer in layers
    ]
    assert model.column_names == columns


def test_a_pickle_of_the_first_release_resumes_training():
    model, optimizer = pickle.loads((FIRST / "model.pickle").read_bytes())
    fresh = nn.MLP(2, [3, 1], tg.sin, seed=0)
    tg.fit(fresh, [[1, 2]], [1], optimizer=optim.Adam(fresh.parameters()), epochs=5)
    tg.fit(model, [[1, 2]], [1], optimizer=optimizer, epochs=2)
    assert weights(model) == pytest.approx(weights(fresh), rel=1e-14)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickle_of_the_second_release_resumes_training_as_it_would_have_there(name, jit):
    (model, optimizer), then = unpickled(name), EXPECTED[name]
    assert [parameter.label for parameter in model.parameters()] == then["labels"]
    assert list(model.column_names or ()) == (then["columns"] or [])
    found = resumed(model, optimizer, np.array(then["X"]), then["D"], then["loss"], jit=jit)
    assert found == pytest.approx(then["resumed"], rel=1e-9 if jit else 1e-13)


def test_the_nodes_and_functions_that_a_pickled_model_holds():
    model, _ = unpickled("kept nodes")
    history, fast, *functions = model.extras
    assert (history.loss, fast([1, 2])) == ([0.5], 3)
    assert functions == [Value.detach, losses.hinge, tg.softmax]
    model.zero_grad()
    model.kept.inputs[0].backward()
    assert model.kept.op is tg.maximum and any(p.grad for p in model.parameters())


@pytest.mark.parametrize("part", range(PARTS))
def test_every_released_variant_stays_as_it_is(part):
    lines = gzip.decompress((SECOND / "variants.jsonl.gz").read_bytes()).splitlines()
    assert len(lines) > 3000
    for recipe, then in map(json.loads, lines[part::PARTS]):
        now = record_of(variant_of(recipe))
        assert now.pop("answers") == pytest.approx(then.pop("answers"), rel=1e-10), recipe
        assert now == then, recipe
